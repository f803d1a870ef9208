"""Getting tensors to a GPU, back from it, and to another process."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

Record = TypeVar("Record")


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from ordinary memory would wait until the GPU has done all that it was given."""
    if device.type != "cuda" or not tensor.is_cpu:
        return tensor.to(device)
    # An expanded tensor cannot be pinned.
    return tensor.contiguous().pin_memory().to(device, non_blocking=True)


def with_tensors(record: Record, change: Callable[[Tensor], Any]) -> Record:
    """A copy of nested dataclasses, with each tensor changed."""
    if isinstance(record, Tensor):
        return change(record)
    if not is_dataclass(record) or isinstance(record, type):
        return record
    parts = {it.name: with_tensors(getattr(record, it.name), change) for it in fields(record)}
    return replace(record, **parts)


@dataclass(frozen=True)
class Parcel(Generic[Record]):
    """A record whose tensors, all on the CPU, are pickled as NumPy arrays.

    PyTorch would send each through a file in shared memory, of which a container has little.
    """

    content: Record

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (with_tensors(self.content, _AsArray),)


class _AsArray:
    def __init__(self, tensor: Tensor) -> None:
        self.array = tensor.numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return torch.from_numpy, (self.array,)
