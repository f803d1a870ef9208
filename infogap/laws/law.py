"""What every law offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Law(ABC):
    """Parameters are ``[samples, units]``, or ``[units]`` for a prior.

    Nothing here checks values or draws noise of its own, so a law works under ``vmap``.
    """

    @staticmethod
    @abstractmethod
    def fill_noise(out: Tensor, generator: torch.Generator) -> Tensor:
        """Fill ``out`` with the noise that `draw` takes, and return it."""

    @abstractmethod
    def draw(self, noise: Tensor) -> Tensor:
        """The code u for the given noise, which may have more leading axes."""

    @abstractmethod
    def log_density(self, u: Tensor) -> Tensor:
        """log q(u), summed over units."""

    @abstractmethod
    def kl(self, prior: Self) -> Tensor:
        """KL(q ‖ prior) in nats, summed over units."""

    @abstractmethod
    def best_prior(self) -> Self:
        """The factorised prior of this family with the least mean KL over the samples."""

    @classmethod
    def standard(cls, zeros: Tensor) -> Self:
        """N(0, I), its exponential, or fair coins. ``zeros`` gives the units, type and device."""
        return cls(*(zeros for _ in fields(cls)))

    @property
    def parameters(self) -> tuple[Tensor, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    @property
    def shape(self) -> torch.Size:
        return common_shape(*(parameter.shape for parameter in self.parameters))

    def expand(self, shape: Sequence[int]) -> Self:
        """The same law, with every parameter broadcast for codes of this shape."""
        return self.map(lambda parameter: parameter.expand(*shape))

    def flat(self) -> Self:
        """``[samples, units]``, whatever the shape of a sample's code."""
        return self.expand(self.shape).map(lambda parameter: parameter.flatten(1))

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        """The same family with each parameter changed, as in ``law.map(Tensor.double)``."""
        return type(self)(*(change(parameter) for parameter in self.parameters))


def common_shape(*shapes: Sequence[int]) -> torch.Size:
    """`torch.broadcast_shapes` would import SymPy, which takes a third of a second."""
    return torch.Size(np.broadcast_shapes(*shapes))


def concatenated(laws: Sequence[Law]) -> Law:
    """The samples of several laws of one family, one after the other."""
    columns = zip(*(law.parameters for law in laws), strict=True)
    return type(laws[0])(*map(torch.cat, columns))
