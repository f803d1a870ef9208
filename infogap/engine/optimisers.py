"""Optimiser steps whose whole state is tensors, so that a graph can replay them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import torch
from torch import Tensor


class Optimiser(ABC):
    def __init__(self, parameters: Mapping[str, Tensor], lr: float) -> None:
        self.parameters = dict(parameters)
        self.lr = lr
        self.state: dict[str, Tensor] = {}

    @abstractmethod
    def step(self, gradients: list[Tensor]) -> None:
        """Update `parameters` in place, from contiguous gradients in the same order."""

    def _zeros(self, kind: str) -> list[Tensor]:
        zeros = {f"{kind}/{name}": torch.zeros_like(p) for name, p in self.parameters.items()}
        self.state |= zeros
        return list(zeros.values())


class Adam(Optimiser):
    """``torch.optim.Adam(fused=True)`` at its defaults, without its Python."""

    def __init__(self, parameters: Mapping[str, Tensor], lr: float) -> None:
        super().__init__(parameters, lr)
        self._means, self._squares = self._zeros("mean"), self._zeros("square")
        self.state["steps"] = self._means[0].new_zeros((), dtype=torch.float32)

    def step(self, gradients: list[Tensor]) -> None:
        steps = self.state["steps"].add_(1)
        torch._fused_adam_(
            list(self.parameters.values()),
            gradients,
            self._means,
            self._squares,
            [],
            [steps] * len(gradients),
            lr=self.lr,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class MomentumSGD(Optimiser):
    """``torch.optim.SGD``, with the momentum in a tensor so that a schedule reaches a graph."""

    def __init__(self, parameters: Mapping[str, Tensor], lr: float) -> None:
        super().__init__(parameters, lr)
        self._velocities = self._zeros("velocity")
        self.momentum = self.state["momentum"] = self._velocities[0].new_zeros(())

    def step(self, gradients: list[Tensor]) -> None:
        for gradient, velocity in zip(gradients, self._velocities, strict=True):
            torch.addcmul(gradient, velocity, self.momentum, out=velocity)
        torch._foreach_add_(list(self.parameters.values()), self._velocities, alpha=-self.lr)
