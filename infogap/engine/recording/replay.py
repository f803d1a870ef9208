"""Record a training step once, then replay it without Python, ``vmap`` or autograd."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch._guards import TracingContext, tracing
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from infogap.engine.recording.cpu_calls import use_quick_calls
from infogap.engine.recording.cuda_graph import GraphSteps, NoGraphError
from infogap.engine.recording.fusion import fuse
from infogap.engine.recording.rounded_weights import RoundedWeights
from infogap.engine.recording.tidy import tidy
from infogap.errors import is_out_of_memory

Step = Callable[..., None]
"""Takes tensors, and updates others in place."""


class UnrecordableError(RuntimeError):
    """The step failed on a GPU as it was recorded, and nothing has changed."""


@dataclass(frozen=True)
class Recording:
    run: Step
    """Takes each argument with a leading axis of steps, and makes those steps in turn."""
    why_no_graph: str | None = None
    """On a GPU, why each kernel is launched by itself."""

    def __call__(self, *arguments: Tensor) -> None:
        self.run(*(argument[None] for argument in arguments))


def record(
    step: Step,
    example: Iterable[Tensor],
    state: Sequence[Tensor],
    rounded: RoundedWeights | None = None,
    steps: int = 1,
    *,
    fuses: bool = False,
) -> Recording:
    """A step for arguments shaped like `example`: a CUDA graph, or on a CPU a flat list of kernels.

    Recording runs the step, so `state` must list all that it updates, to be put back. ``steps`` is
    the usual length of a run. ``rounded`` and ``fuses`` ask for the passes that compile, on a CPU.
    """
    arguments = [argument.clone(memory_format=torch.contiguous_format) for argument in example]
    with _restored(state):
        try:
            # Or make_fx builds a fake mode for each node's shapes, which takes 40% of its time.
            with tracing(TracingContext(FakeTensorMode(allow_fallback_kernels=True))):
                module = make_fx(lambda *values: step(*values))(*arguments)
        except RuntimeError as error:
            if arguments[0].is_cpu or is_out_of_memory(error):
                raise
            raise UnrecordableError(error) from error
        tidy(module.graph, state)
        if rounded:
            rounded.rewrite(module.graph)
        if fuses:
            fuse(module.graph)
        if arguments[0].is_cpu:
            use_quick_calls(module.graph)
        module.recompile()
        if arguments[0].is_cpu:
            return Recording(partial(_in_turn, module.forward))
        try:
            return Recording(GraphSteps(module, arguments, steps))
        except NoGraphError as reason:
            return Recording(partial(_in_turn, module.forward), str(reason))


@torch.no_grad()
def _in_turn(flat: Step, *runs: Tensor) -> None:
    for arguments in zip(*runs, strict=True):
        flat(*map(Tensor.contiguous, arguments))


@contextmanager
def _restored(state: Iterable[Tensor]) -> Iterator[None]:
    saved = [(tensor, tensor.clone()) for tensor in state]
    try:
        yield
    finally:
        for tensor, before in saved:
            tensor.copy_(before)
