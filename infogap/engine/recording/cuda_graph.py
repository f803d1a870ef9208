"""A flat step as a CUDA graph, which finds its own arguments, so a step is a single launch."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, fx

from infogap.engine.recording.nodes import value_of
from infogap.errors import is_out_of_memory


class NoGraphError(Exception):
    """The step can run on the GPU, but not as a graph. The message says why."""


class GraphSteps:
    """``example`` is one step's arguments. Those of ``steps`` steps are handed over at a time."""

    failed_captures = 0
    """After one, PyTorch 2.11 never again gives this process's cached memory back."""

    def __init__(self, module: fx.GraphModule, example: Sequence[Tensor], steps: int) -> None:
        if any(map(_is_on_the_host, module.graph.nodes)):
            raise NoGraphError("it computes with tensors on the CPU")
        self._module = module  # owns constants whose addresses the graph reads
        self._queues = [torch.stack([argument] * steps) for argument in example]
        self._next = example[0].new_zeros(1, dtype=torch.int64)
        with torch.no_grad(), _side_stream(self._next.device) as stream:
            self._warm_up()
            self._graph = _captured(self._step, stream)

    def __call__(self, *runs: Tensor) -> None:
        for parts in zip(*(run.split(len(self._queues[0])) for run in runs), strict=True):
            for queue, part in zip(self._queues, parts, strict=True):
                queue[: len(part)] = part
            self._next.zero_()
            for _ in range(len(parts[0])):
                self._graph.replay()

    def _step(self) -> None:
        self._module.forward(*(queue.index_select(0, self._next)[0] for queue in self._queues))
        self._next += 1

    def _warm_up(self) -> None:
        """Libraries allocate and wait on their first calls. A later wait would spoil a capture."""
        for is_last in (False, False, True):
            with _as_reason("it waits for the GPU"), _waits_refused(is_last):
                self._step()
            self._next.zero_()


def _is_on_the_host(node: fx.Node) -> bool:
    """A constant number is no such thing: a kernel takes it by value."""
    value = value_of(node)
    if value is None or value.device.type != "cpu":
        return False
    return node.op != "get_attr" or value.ndim > 0


def _captured(step: Callable[[], None], stream: torch.cuda.Stream) -> torch.cuda.CUDAGraph:
    graph, collects = torch.cuda.CUDAGraph(), gc.isenabled()
    gc.disable()  # freeing an earlier graph would spoil the capture
    try:
        with _as_reason("CUDA could not capture it"), torch.cuda.graph(graph, stream=stream):
            step()
    except NoGraphError:
        GraphSteps.failed_captures += 1
        # PyTorch 2.11 refuses every random draw until a capture has ended well.
        with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream):
            torch.zeros(1, device=stream.device)
        raise
    finally:
        if collects:
            gc.enable()
    return graph


@contextmanager
def _side_stream(device: torch.device) -> Iterator[torch.cuda.Stream]:
    """The default stream cannot be captured. Graphs must not share one either, since freeing a
    graph frees the workspace that cuBLAS has for its stream."""
    side, main = torch.cuda.Stream(device), torch.cuda.current_stream(device)
    side.wait_stream(main)
    try:
        with torch.cuda.device(device), torch.cuda.stream(side):
            yield side
    finally:
        main.wait_stream(side)


@contextmanager
def _waits_refused(refused: bool) -> Iterator[None]:
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error" if refused else before)
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)


@contextmanager
def _as_reason(reason: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        raise NoGraphError(reason) from error
