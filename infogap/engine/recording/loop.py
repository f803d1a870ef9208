"""Formulas over the elements of some tensors, as one loop that Numba compiles."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit, types
from numba.extending import intrinsic
from torch import Tensor

from infogap.engine.recording import elements

_TYPES = {torch.float32: "f32", torch.bfloat16: "np.uint16", torch.bool: "np.uint8"}


def loop_over(
    shape: torch.Size, formulas: Sequence[str], results: dict[int, torch.dtype]
) -> Callable[..., list[Tensor]]:
    """A function of tensors that broadcast to ``shape``.

    Their elements are called ``v0``, ``v1`` and so on, and the formulas' values continue that
    count. ``results`` has the number and the type of each value to return.
    """
    blanks = [torch.empty(shape, dtype=dtype) for dtype in results.values()]
    by_layout: dict[tuple[Any, ...], Callable[..., None]] = {}

    def fused(*inputs: Tensor) -> list[Tensor]:
        # The loop reads by address, so it is made for the layout that the tensors really have.
        layout = *map(Tensor.size, inputs), *map(Tensor.stride, inputs)
        if layout not in by_layout:
            outputs = dict(zip(results, blanks, strict=True))
            by_layout[layout] = _compiled(_source(shape, inputs, formulas, outputs))
        made = [*map(torch.empty_like, blanks)]
        by_layout[layout](*map(Tensor.data_ptr, (*inputs, *made)))
        return made

    return fused


def _source(
    shape: torch.Size, inputs: Sequence[Tensor], formulas: Sequence[str], outputs: dict[int, Tensor]
) -> str:
    axes = [axis for axis, size in enumerate(shape) if size != 1]

    def element(number: int, tensor: Tensor) -> str:
        offset = " + ".join(f"{tensor.expand(shape).stride(axis)} * i{axis}" for axis in axes)
        return f"pointer(at{number}, {_TYPES[tensor.dtype]})[{offset}]"

    values = [*(element(*it) for it in enumerate(inputs)), *formulas]
    body = [f"v{number} = {value}" for number, value in enumerate(values)]
    body += [f"{element(number, tensor)} = v{number}" for number, tensor in outputs.items()]
    addresses = ", ".join(f"at{number}" for number in (*range(len(inputs)), *outputs))
    heads = [f"def loop({addresses}):", *(f"for i{it} in range({shape[it]}):" for it in axes)]
    return "\n".join(" " * min(depth, len(heads)) + it for depth, it in enumerate(heads + body))


@cache
def _compiled(source: str) -> Callable[..., None]:
    scope: dict[str, Any] = vars(elements) | {"pointer": _pointer, "inf": np.inf, "nan": np.nan}
    exec(source, scope)
    return njit(error_model="numpy")(scope["loop"])


@intrinsic
def _pointer(_: Any, address: Any, kind: Any) -> Any:
    """Passing tensors as arrays would cost a microsecond each."""
    result = types.CPointer(kind.dtype)

    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(address, kind), cast
