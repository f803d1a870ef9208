"""Matrix products by the quickest library, for training and measuring alike."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

LOG2_E = 1 / math.log(2)  # on a CPU exp2 is four times as fast as exp


def product(rows: Tensor, columns: Tensor, bias: Tensor | None = None) -> Tensor:
    """``rows @ columns.T + bias``, without gradients."""
    if rows.is_cpu and rows.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        if not columns.T.is_contiguous():  # oneDNN is quick on two layouts only
            columns = columns.contiguous()
        # PyTorch sends float32 products to MKL, which on AMD runs at half of oneDNN's speed.
        return torch.ops.mkldnn._linear_pointwise.default(rows, columns, bias, "none", [], "")
    return torch.nn.functional.linear(rows, columns, bias)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Only on CPUs with bfloat16 instructions, the one place where its effect was measured."""
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
    )


def has_tf32(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def precision_switches() -> list[Any]:
    """Each of PyTorch's libraries of products, with its ``fp32_precision``."""
    libraries: Any = torch.backends
    cudnn, mkldnn = libraries.cudnn, libraries.mkldnn
    return [libraries.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]


@contextmanager
def float32_products(*, tf32: bool = False) -> Iterator[None]:
    """In full float32 whatever the process allows, or with inputs that a GPU rounds to TF32.

    PyTorch has old and new switches for this. Where they disagree it refuses to read the old ones,
    as a compiled model does, so both are set.
    """
    cudnn: Any = torch.backends.cudnn
    new = precision_switches()
    before, in_cudnn = [it.fp32_precision for it in new], cudnn.conv.fp32_precision == "tf32"
    cudnn.allow_tf32 = False
    for switch in new:
        switch.fp32_precision = "ieee"
    in_products = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if tf32 else "highest")
    if tf32:
        cudnn.allow_tf32 = True
    try:
        yield
    finally:
        cudnn.allow_tf32 = in_cudnn
        torch.set_float32_matmul_precision(in_products)
        for switch, precision in zip(new, before, strict=True):
            switch.fp32_precision = precision


@contextmanager
def on_one_thread() -> Iterator[None]:
    """For work in a process that will fork: a child hangs on its parent's OpenMP pool."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
