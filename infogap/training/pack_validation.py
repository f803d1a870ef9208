"""Validating every member of a pack after an epoch, and keeping each one's best weights."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from infogap.engine.pack import Pack
from infogap.engine.recording.kernels import FastKernels
from infogap.engine.recording.replay import Recording, record
from infogap.engine.stepper import repays_compiling
from infogap.seeding import seed_torch
from infogap.training.recipe import Table
from infogap.training.validation import NAMES, validation_noise, validation_scores


class PackValidation:
    """``pack`` is in eval mode, and training goes on changing its tensors."""

    def __init__(
        self, pack: Pack[Any], batches: Sequence[tuple[Tensor, Tensor]], epochs: int, bfloat16: bool
    ) -> None:
        self._pack, self._batches, self._bfloat16 = pack, batches, bfloat16
        # Fusing saves about as much on 100 of these samples as in a step of training.
        steps = epochs * sum(len(y) for _, y in batches) / 100
        self._fuses = repays_compiling(pack.tensors.values(), steps)
        self._recorded: dict[int, Recording] = {}
        self._totals = batches[0][0].new_zeros(len(pack), len(NAMES))
        wide: dict[str, Any] = {"dtype": torch.float64, "device": pack.device}
        self._history = torch.full((epochs, *self._totals.shape), math.nan, **wide)
        self._least = torch.full((len(pack),), math.inf, **wide)
        self.best = pack.evaluating({name: it.clone() for name, it in pack.tensors.items()})
        self.state = {f"best/{name}": tensor for name, tensor in self.best.tensors.items()}
        self.state |= {"validation": self._history, "least_val_risk": self._least}

    def run(self, epoch: int, may_keep: bool) -> None:
        self._totals.zero_()
        for x, y in self._batches:
            if len(y) not in self._recorded:
                self._recorded[len(y)] = self._record(x, y)
            seed_torch(0, x.device)  # for a model that draws in eval mode too
            self._recorded[len(y)](x.clone(), y)
        self._history[epoch] = self._totals / sum(len(y) for _, y in self._batches)
        if may_keep:  # chosen on the device, so that the host need not wait for the risks
            risks = self._history[epoch, :, 0]
            better, now = risks < self._least, self._pack.tensors
            pairs = [(best, now[name]) for name, best in self.best.tensors.items()]
            for best, new in [(self._least, risks), *pairs]:
                torch.where(better.view(-1, *[1] * (best.ndim - 1)), new, best, out=best)

    def curves(self, member: int, epochs: int) -> Table:
        return dict(zip(NAMES, self._history[:epochs, member].T.tolist(), strict=True))

    @torch.no_grad()
    def _record(self, x: Tensor, y: Tensor) -> Recording:
        noise = validation_noise(self._pack.member(0).code(x.clone()))[None]

        def step(x: Tensor, y: Tensor) -> None:
            with FastKernels(x.device, bfloat16=self._bfloat16):
                scores, _ = self._pack.map(
                    validation_scores, self._pack.tensors, x[None], y[None], noise
                )
            self._totals.add_(scores, alpha=len(y))

        return record(step, (x, y), [*self._pack.tensors.values(), self._totals], fuses=self._fuses)
