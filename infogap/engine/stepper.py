"""A pack's training step: gather a batch, apply one model's rule to every member, update."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor

from infogap.engine.batches import Batches
from infogap.engine.optimisers import MovingAverage, Optimiser
from infogap.engine.pack import Pack
from infogap.engine.recording.kernels import FastKernels
from infogap.engine.recording.replay import Recording, record
from infogap.engine.recording.rounded_weights import RoundedWeights
from infogap.seeding import global_state_kept, seed_torch

# Compiled loops save about half a nanosecond for each weight and step. Compiling them takes one or
# two seconds, and twice that for several threads.
FEWEST_UPDATES = 4e9

Outcome = tuple[Tensor | dict[str, Tensor], Tensor]
"""A loss to differentiate, or gradients by parameter name; and a vector of values to average."""

Rule = Callable[..., Outcome]
"""``rule(model, λ, x, y, noise)``, written for one model and one batch."""


def repays_compiling(weights: Collection[Tensor], steps: float) -> bool:
    updates = steps * sum(map(Tensor.numel, weights))
    on_cpu = all(weight.is_cpu for weight in weights)
    return on_cpu and updates >= FEWEST_UPDATES * min(torch.get_num_threads(), 2)


class Stepper:
    """``betas`` holds each member's λ, and may change between epochs.

    ``steps`` is the length of the whole training, which decides what is worth compiling.
    """

    def __init__(
        self,
        pack: Pack,
        rule: Rule,
        betas: Tensor,
        batches: Batches,
        optimiser: Optimiser,
        average: MovingAverage | None,
        totals: Tensor,
        *,
        steps: int,
        bfloat16: bool,
    ) -> None:
        self._pack, self._rule, self._betas, self._batches = pack, rule, betas, batches
        self._optimiser, self._average = optimiser, average
        self._totals, self._bfloat16 = totals, bfloat16
        self._compiles = repays_compiling(optimiser.parameters.values(), steps)
        self._rounded = RoundedWeights() if self._compiles and bfloat16 else None
        self._recorded: dict[int, Recording] = {}

    def run(self, epoch: int, block: int) -> None:
        """Train on one block, and add the rule's values, summed over samples, to ``totals``."""
        seed_torch(self._batches.layer_seed(epoch, block), self._pack.device)
        for run in self._batches.runs(epoch, block):
            size = run[1].shape[2]
            if size not in self._recorded:
                self._recorded[size] = self._record(run)
            self._recorded[size].run(*run)
            if self._rounded:
                self._rounded.catch_up()

    @property
    def why_no_graph(self) -> str | None:
        return next(filter(None, (it.why_no_graph for it in self._recorded.values())), None)

    def _record(self, run: tuple[Tensor, ...]) -> Recording:
        changing = self._optimiser.state | self._optimiser.moving
        changing |= self._average.state if self._average else {}
        state = [*self._pack.tensors.values(), *changing.values(), self._betas, self._totals]
        first, steps = [it[0] for it in run], len(run[0])
        with global_state_kept(self._pack.device):
            step = record(self._step, first, state, self._rounded, steps, fuses=self._compiles)
        if self._rounded:
            self._rounded.refresh()
        return step

    def _step(self, *given: Tensor) -> None:
        x, y, noise = self._batches.gather(*given)
        leaves = {
            name: parameter.detach().requires_grad_()
            for name, parameter in self._optimiser.parameters.items()
        }
        with torch.enable_grad(), FastKernels(self._pack.device, bfloat16=self._bfloat16):
            tensors, batch = self._pack.tensors | leaves, (self._betas, x, y, noise)
            (outcome, values), assigned = self._pack.map(self._rule, tensors, *batch)
        if isinstance(outcome, Tensor):
            ones = torch.ones_like(outcome)
            found = torch.autograd.grad(outcome, [*leaves.values()], ones, allow_unused=True)
            outcome = {name: it for name, it in zip(leaves, found, strict=True) if it is not None}
        with torch.no_grad():
            self._optimiser.step({name: it.contiguous() for name, it in outcome.items()})
            if self._average:
                self._average.step()
            for name, buffer in assigned.items():
                self._pack.tensors[name].copy_(buffer)
            self._totals.add_(values, alpha=y.shape[1])
