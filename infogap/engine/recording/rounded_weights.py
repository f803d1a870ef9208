"""Adam on a CPU in one pass over memory, for weights whose products are in bfloat16.

Plainly, a step rounds each weight, widens its gradient, updates it, and perhaps adds it to a moving
average: four passes, and memory is what they wait for. Here the update reads the narrow gradient,
moves the average, and leaves the rounded weight behind for the next step.
"""

from typing import Any

import torch
from torch import Tensor, fx

from infogap.engine.recording.nodes import (
    address,
    aten,
    changed_by,
    held,
    hold,
    is_cast,
    is_view,
    owner,
    value_of,
)

_ADAMS = (aten._fused_adam_, aten._fused_adamw_)


class RoundedWeights:
    """The bfloat16 copies, which all recordings of one step share."""

    def __init__(self) -> None:
        self._pairs: dict[int, tuple[Tensor, Tensor]] = {}
        self._kept_by: list[set[int]] = []  # for each recording, the copies that it updates

    def refresh(self) -> None:
        """Call this if anything but the step may have changed the weights."""
        for weight, rounded in self._pairs.values():
            rounded.copy_(weight)

    def catch_up(self) -> None:
        """Call this after each run. A short batch's step may update a weight without its copy."""
        for key, (weight, rounded) in self._pairs.items():
            if not all(key in kept for kept in self._kept_by):
                rounded.copy_(weight)

    def rewrite(self, graph: fx.Graph) -> None:
        """Take such weights out of the step's call of Adam, which comes after all their uses."""
        kernels = set()
        self._kept_by.append(set())
        for adam in [it for it in graph.nodes if getattr(it.target, "overloadpacket", 0) in _ADAMS]:
            weights, gradients, means, squares, _, steps = adam.args
            # Clipping or masking a weight or a gradient in place would not reach its narrow form.
            touched = changed_by(node for node in graph.nodes if node is not adam)
            for position in reversed(range(len(weights))):
                narrow = _before_widening(gradients[position])
                both = weights[position], gradients[position]
                if narrow and touched.isdisjoint(map(owner, (*both, narrow))):
                    state = [held(nodes[position]) for nodes in (weights, means, squares)]
                    state += _take_average(adam, owner(weights[position]))
                    with graph.inserting_before(adam):
                        arguments = narrow, steps[position], adam.kwargs["lr"]
                        kernel = self._kernel(adam, touched, *state)
                        kernels.add(graph.call_function(kernel, arguments))
                    adam.args = tuple(it[:position] + it[position + 1 :] for it in adam.args)
            if not adam.args[0]:
                graph.erase_node(adam)
        graph.eliminate_dead_code(lambda node: node in kernels or node.is_impure())

    def _kernel(self, adam: Any, touched: set[fx.Node | int], *state: Any) -> Any:
        from infogap.engine.recording.adam_kernel import (
            adam_step,  # only a long fit waits for Numba
        )

        weight, mean, square, *average = state
        _, rounded = self._pairs.setdefault(address(weight), (weight, weight.bfloat16()))
        self._kept_by[-1].add(address(weight))
        for node in filter(is_cast, adam.graph.nodes):
            source, value = held(node.all_input_nodes[0]), node.meta["val"]
            if source is None or address(source) != address(weight) or node in touched:
                continue
            if value.dtype == torch.bfloat16 and value.stride() == source.stride():
                offset = source.storage_offset() - weight.storage_offset()
                hold(node, rounded.as_strided(source.shape, source.stride(), offset))
        settings = {name: adam.kwargs[name] for name in ("beta1", "beta2", "eps", "weight_decay")}
        decoupled = adam.target.overloadpacket is aten._fused_adamw_
        return adam_step(weight, mean, square, rounded, *average, decoupled=decoupled, **settings)


def _take_average(adam: fx.Node, weight: fx.Node | int) -> list[Tensor | None]:
    """Remove the call by which `MovingAverage` follows Adam, and give its average and share."""
    node = adam.next
    while node.op == "get_attr" or node.target is aten.lerp_.Tensor:
        if node.args and owner(node.all_input_nodes[1]) == weight:
            average, _, share = map(held, node.all_input_nodes)
            adam.graph.erase_node(node)
            return [average, share]
        node = node.next
    return []


def _before_widening(gradient: fx.Node) -> fx.Node | None:
    """The bfloat16 tensor with the same values in the same order, if there is one."""
    node, wide = gradient, gradient.meta["val"]
    while is_view(node):
        node = node.all_input_nodes[0]
    narrow = value_of(node.args[0]) if is_cast(node) else None
    if narrow is None or (narrow.dtype, wide.dtype) != (torch.bfloat16, torch.float32):
        return None
    is_alike = narrow.is_contiguous() and wide.is_contiguous() and narrow.numel() == wide.numel()
    return node.all_input_nodes[0] if is_alike else None
