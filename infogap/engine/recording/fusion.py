"""Turns each run of elementwise calls in a recorded step into one compiled loop, on a CPU.

A call costs microseconds and a pass over memory, whatever it computes. A loop makes the same
float32 operations in the same order, and only its exponential and logarithm round otherwise.
"""

from itertools import takewhile
from operator import getitem
from string import Formatter
from typing import Any

import torch
from torch import fx

from infogap.engine.recording.nodes import aten, changed_by, is_cast, tags, value_of

# In terms of a call's arguments, and of the functions in elements.py.
_FORMULAS: dict[Any, str] = {
    aten.add: "{0} + {1}",
    aten.sub: "{0} - {1}",
    aten.rsub: "{1} - {0}",
    aten.mul: "{0} * {1}",
    aten.div: "{0} / {1}",
    aten.neg: "-{0}",
    aten.abs: "abs({0})",
    aten.exp: "exp({0})",
    aten.log: "log({0})",
    aten.gt: "{0} > {1}",
    aten.ge: "{0} >= {1}",
    aten.where: "{1} if {0} else {2}",
    aten.clamp: "{1} if {0} < {1} or {1} != {1} else {0}",
    aten.relu: "f32(0) if {0} < 0 else {0}",
    aten.threshold_backward: "f32(0) if {1} <= {2} else {0}",
    aten.sigmoid: "f32(1) / (f32(1) + exp(-{0}))",
    aten.sigmoid_backward: "{0} * (f32(1) - {1}) * {1}",
}
_CASTS = {
    (torch.float32, torch.bfloat16): "narrow({0})",
    (torch.bfloat16, torch.float32): "widen({0})",
}
# Less than this does not repay compiling, and a short last axis does not fill a vector.
SHORTEST_RUN, SHORTEST_ROW = 3, 32
# A loop has one thread, and PyTorch would share a larger tensor among all of its own.
LARGEST_BESIDE_THREADS = 2**17


def fuse(graph: fx.Graph) -> None:
    """Only the calls before the first write in place, since those may change their order."""
    nodes = [*takewhile(_is_movable, graph.nodes)]
    formulas = {node: formula for node in nodes if (formula := _formula(node))}
    start = max(graph.find_nodes(op="placeholder"))
    for node in nodes:
        # Each goes as early as it can, which brings those of one run together.
        if node.op == "get_attr" or node in formulas:
            max([start, *node.all_input_nodes]).append(node)
    runs: dict[torch.Size, list[fx.Node]] = {}
    for node in sorted(nodes):
        own = node.meta["val"].shape if node in formulas else None
        for shape in [it for it in runs if it != own]:
            if any(source in runs[shape] for source in node.all_input_nodes):
                _replace(runs.pop(shape), formulas)
        if own is not None:
            runs.setdefault(own, []).append(node)
    for run in runs.values():
        _replace(run, formulas)


def _is_movable(node: fx.Node) -> bool:
    """After a shape that depends on the data, the recorded shapes no longer hold."""
    return not changed_by([node]) and torch.Tag.dynamic_output_shape not in tags(node)


def _formula(node: fx.Node) -> str | None:
    result = value_of(node)
    if result is None or result.dim() < 2 or not result.is_contiguous():
        return None
    is_shared = torch.get_num_threads() > 1 and result.numel() > LARGEST_BESIDE_THREADS
    if is_shared or result.shape[-1] < SHORTEST_ROW:
        return None
    types = [getattr(value_of(it), "dtype", None) for it in node.all_input_nodes]
    if is_cast(node):
        return _CASTS.get((node.all_input_nodes[0].meta["val"].dtype, result.dtype))
    kind = getattr(node.target, "overloadpacket", None)
    formula = _FORMULAS.get(kind, "")
    places = {place for _, place, *_ in Formatter().parse(formula) if place}
    is_plain = len(node.args) == len(places) and None not in node.args and not node.kwargs
    numbers = types[1:] if kind is aten.where and types[0] == torch.bool else types
    is_float32 = set(numbers) == {torch.float32} and not result.is_complex()
    return formula if is_plain and is_float32 else None


def _replace(run: list[fx.Node], formulas: dict[fx.Node, str]) -> None:
    """Nothing outside the run may use any of its values before the last is made."""
    if len(run) < SHORTEST_RUN:
        return
    from infogap.engine.recording.loop import loop_over  # only a long fit waits for Numba

    inputs = [*dict.fromkeys(it for node in run for it in node.all_input_nodes if it not in run)]
    outputs = [node for node in run if any(user not in run for user in node.users)]
    numbers = {node: number for number, node in enumerate(inputs + run)}

    def operand(it: Any) -> str:
        return f"v{numbers[it]}" if isinstance(it, fx.Node) else f"f32({it!r})"

    lines = [formulas[node].format(*map(operand, node.args)) for node in run]
    results = {numbers[node]: node.meta["val"].dtype for node in outputs}
    graph, loop = run[0].graph, loop_over(run[0].meta["val"].shape, lines, results)
    with graph.inserting_before(run[-1]):
        call = graph.call_function(loop, tuple(inputs))
        for position, node in enumerate(outputs):
            result = graph.call_function(getitem, (call, position))
            node.replace_all_uses_with(result, propagate_meta=True)
    for node in reversed(run):
        graph.erase_node(node)
