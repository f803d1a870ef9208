"""Questions about the nodes of a recorded step."""

from collections.abc import Iterable

import torch
from torch import Tensor, fx
from torch._ops import OpOverload

aten = torch.ops.aten

# These return views, though their schemas do not say so.
_UNMARKED_VIEWS = {
    aten._unsafe_view.default,
    aten.unsafe_split.Tensor,
    aten.unsafe_split_with_sizes.default,
}


def value_of(node: object) -> Tensor | None:
    """A stand-in with the shape, strides and type of the node's value, if that is one tensor."""
    value = node.meta.get("val") if isinstance(node, fx.Node) else None
    return value if isinstance(value, Tensor) else None


def held(node: fx.Node) -> Tensor | None:
    """The tensor itself, if it outlives a replay."""
    value = getattr(node.graph.owning_module, str(node.target)) if node.op == "get_attr" else None
    return value if isinstance(value, Tensor) else None


def hold(node: fx.Node, tensor: Tensor) -> None:
    """Make `node` stand for `tensor`."""
    setattr(node.graph.owning_module, name := f"held_{node.name}", tensor)
    node.op, node.target, node.args, node.kwargs = "get_attr", name, (), {}


def address(tensor: Tensor) -> int:
    """The same for a tensor and all of its views."""
    return tensor.untyped_storage().data_ptr()


def tags(node: fx.Node) -> list[torch.Tag]:
    return getattr(node.target, "tags", [])


def is_view(node: fx.Node) -> bool:
    target = node.target
    return isinstance(target, OpOverload) and (target.is_view or target in _UNMARKED_VIEWS)


def is_cast(node: fx.Node) -> bool:
    """A copy that changes the type alone."""
    if node.target is not aten._to_copy.default or "memory_format" in node.kwargs:
        return False
    before, after = value_of(node.args[0]), value_of(node)
    if before is None or after is None:
        return False
    return before.device == after.device and before.dtype != after.dtype


def _written_by(node: fx.Node) -> list[fx.Node]:
    written: list[fx.Node] = []
    if isinstance(node.target, OpOverload):
        for position, parameter in enumerate(node.target._schema.arguments):
            is_statistic = parameter.name.startswith("running_")  # which batch norm leaves unmarked
            if is_statistic or (parameter.alias_info and parameter.alias_info.is_write):
                given = node.args[position : position + 1] or node.kwargs.get(parameter.name)
                fx.map_arg(given, written.append)
    return written


def changed_by(nodes: Iterable[fx.Node]) -> set[fx.Node | int]:
    """The `owner` of all that these calls change in place."""
    return {owner(written) for node in nodes for written in _written_by(node)}


def owner(node: fx.Node) -> fx.Node | int:
    """The node that made the memory in which a value lies, or that memory's `address`."""
    while (tensor := held(node)) is None:
        is_a_part = not isinstance(node.target, OpOverload)  # of a call with several results
        sources = node.all_input_nodes if is_a_part or is_view(node) else _written_by(node)
        if not sources:
            return node
        node = sources[0]
    return address(tensor)
