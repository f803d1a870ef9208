"""Points a recorded step's calls at the quickest way to make each on a CPU."""

import math

import torch
from torch import Tensor, fx

from infogap.engine.recording.nodes import aten, value_of
from infogap.products import LOG2_E, product

# Below these sizes, in multiplications and in elements, the extra calls cost more than they save.
SMALLEST_ONEDNN_PRODUCT = 2**20
SMALLEST_EXP2 = 2**13

# A tensor's method of the same name takes the same arguments, and two microseconds less.
_METHODS = {
    *(op.Tensor for op in (aten.add, aten.add_, aten.sub, aten.mul, aten.div)),
    *(op.Scalar for op in (aten.mul, aten.div, aten.ne, aten.gt, aten.ge)),
    *(op.default for op in (aten.neg, aten.abs, aten.ceil, aten.clamp, aten.relu, aten.sigmoid)),
    *(op.default for op in (aten.exp, aten.log, aten.mm, aten.bmm, aten.index_select, aten.gather)),
    *(op.default for op in (aten.view, aten.expand, aten.permute, aten.unsqueeze)),
    *(aten.squeeze.dim, aten.squeeze.dims, aten.sum.dim_IntList, aten.mean.dim),
}


def use_quick_calls(graph: fx.Graph) -> None:
    for node in graph.nodes:
        first, result = value_of(node.args[0]) if node.args else None, value_of(node)
        if first is None or result is None:
            continue
        is_float32 = first.dtype == torch.float32
        if is_float32 and node.target in _PRODUCTS and _is_large_product(first, result):
            node.target = _PRODUCTS[node.target]
        elif is_float32 and node.target is aten.exp.default and result.numel() >= SMALLEST_EXP2:
            node.target = _exp
        elif node.target in _METHODS:
            node.op, node.target = "call_method", node.target.overloadpacket.__name__


def _is_large_product(left: Tensor, result: Tensor) -> bool:
    return math.prod(left.shape[-2:]) * result.shape[-1] >= SMALLEST_ONEDNN_PRODUCT


def _mm(left: Tensor, right: Tensor) -> Tensor:
    return product(left, right.T)


def _bmm(left: Tensor, right: Tensor) -> Tensor:
    return torch.stack([*map(_mm, left, right)])


def _exp(exponent: Tensor) -> Tensor:
    """Errs by as much as rounding the exponent twice would."""
    return exponent.mul(LOG2_E).exp2_()


_PRODUCTS = {aten.mm.default: _mm, aten.bmm.default: _bmm}
