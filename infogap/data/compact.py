"""A training set of many categories, whose one-hot rows are made a batch at a time."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

LARGEST_DENSE = 2**26  # values: 256 MiB


@dataclass(frozen=True)
class CompactRows:
    """Stands in for a tensor ``[samples, width]`` that is zero but for ``values`` at ``places``.

    It has the part of a tensor's interface that training uses.
    """

    places: Tensor
    values: Tensor
    width: int

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Tensor:
        places, values = self.places[rows], self.values[rows]
        return values.new_zeros(*values.shape[:-1], self.width).scatter_add(-1, places, values)

    def index_select(self, dim: int, rows: Tensor) -> Tensor:
        assert dim == 0
        return self[rows]

    def to(self, device: torch.device) -> "CompactRows":
        return replace(self, places=self.places.to(device), values=self.values.to(device))

    @property
    def nbytes(self) -> int:
        return self.places.nbytes + self.values.nbytes

    def __getattr__(self, name: str) -> Any:
        if name in ("dtype", "device", "is_cuda") or name.startswith("new_"):
            return getattr(self.values, name)
        raise AttributeError(name)
