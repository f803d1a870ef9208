"""Matrix products by the quickest library, for training and measuring alike."""

import math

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
