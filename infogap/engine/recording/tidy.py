"""Takes out of a recorded step what need not run at each replay. No value changes."""

from collections.abc import Iterable

import torch
from torch import Tensor, fx

from infogap.engine.recording.nodes import (
    address,
    aten,
    changed_by,
    held,
    hold,
    is_view,
    owner,
    tags,
    value_of,
)

_ALIASES = {aten.detach.default, aten.alias.default}
_RESHAPES = {aten.view.default, aten._unsafe_view.default, aten.expand.default}
_FILLS = {aten.new_zeros.default: 0, aten.zeros_like.default: 0, aten.ones_like.default: 1}
# What a model makes on the CPU at each call must become a constant, or a GPU has no graph.
_MAKERS = ("lift_fresh_copy", "scalar_tensor", "zeros", "ones", "full", "eye", "arange")
_PLAIN = {aten._to_copy, *(getattr(aten, name) for name in _MAKERS)}


def tidy(graph: fx.Graph, state: Iterable[Tensor]) -> None:
    """Drop idle views, work out constants now, and do each repeated operation once.

    `state` lists the tensors that may change, within a replay or between two.
    """
    changing = changed_by(graph.nodes) | {address(tensor) for tensor in state}
    reshaped = changed_by(node for node in graph.nodes if torch.Tag.inplace_view in tags(node))
    first_calls: dict[str, fx.Node] = {}
    for node in graph.nodes:
        inputs, value = node.all_input_nodes, value_of(node)
        if value is None or not reshaped.isdisjoint(map(owner, [node, *inputs])):
            continue
        are_held = all(held(it) is not None for it in inputs)
        if _changes_nothing(node, value):
            node.replace_all_uses_with(inputs[0])
        elif is_view(node) and are_held:
            hold(node, _evaluate(node))
        elif node.target in _FILLS and node not in changing:
            blank = torch.empty(0, dtype=value.dtype, device=value.device)
            blank = blank.new_empty_strided(value.shape, value.stride())
            hold(node, blank.fill_(_FILLS[node.target]))
        elif _is_arithmetic(node) and changing.isdisjoint(map(owner, [node, *inputs])):
            if are_held:
                hold(node, _evaluate(node))
            elif (first := first_calls.setdefault(_call_as_text(node), node)) is not node:
                node.replace_all_uses_with(first)
    graph.eliminate_dead_code()


def _changes_nothing(node: fx.Node, value: Tensor) -> bool:
    """``vmap`` and autograd leave many such views, and each costs microseconds."""
    before = value_of(node.args[0]) if node.target in _RESHAPES else None
    return node.target in _ALIASES or (before is not None and before.shape == value.shape)


def _is_arithmetic(node: fx.Node) -> bool:
    own = tags(node)
    is_elementwise = torch.Tag.pointwise in own and torch.Tag.nondeterministic_seeded not in own
    return is_elementwise or getattr(node.target, "overloadpacket", None) in _PLAIN


def _call_as_text(node: fx.Node) -> str:
    return str((node.target, node.args, node.kwargs))


@torch.no_grad()
def _evaluate(node: fx.Node) -> Tensor:
    assert callable(node.target)
    args, kwargs = fx.map_arg((node.args, node.kwargs), held)
    return node.target(*args, **kwargs)
