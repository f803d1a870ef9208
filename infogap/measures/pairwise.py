"""Sums over all pairs of samples, a tile at a time, so that memory stays linear."""

import math

import torch
from torch import Tensor

from infogap.products import LOG2_E, product


def product_dtype(device: torch.device) -> torch.dtype:
    """float32 where its products keep all their bits, which TF32 and bfloat16 modes do not."""
    exact = torch.backends.mkldnn.matmul.fp32_precision in ("none", "ieee")  # type: ignore[attr-defined]
    return torch.float32 if device.type == "cpu" and exact else torch.float64


def tile_side(device: torch.device) -> int:
    """A CPU wants its tile in the cache, and a GPU wants few launches."""
    return 512 if device.type == "cpu" else 2048


def leave_out(scores: Tensor, skip: Tensor) -> Tensor:
    """Sink ``scores[i, skip[i]]`` in place, where that is a column."""
    columns = skip.clamp(0, scores.shape[1] - 1)[:, None]
    # Not -inf, so that a row with nothing else still has a finite maximum.
    depth = (columns == skip[:, None]).to(scores.dtype) * (torch.finfo(scores.dtype).min / 2)
    return scores.scatter_add_(1, columns, depth)


def log_sum_exp(queries: Tensor, keys: Tensor, bias: Tensor, skip: Tensor | None = None) -> Tensor:
    """log Σ_j exp(queries_i·keys_j + bias_j) for each i, in float64.

    The products are taken in the type of ``queries``. Key ``skip[i]`` is left out of row i.
    """
    side = tile_side(queries.device)
    keys, bias = (keys * LOG2_E).to(queries.dtype), (bias * LOG2_E).to(queries.dtype)
    total = queries.new_full([len(queries)], -math.inf, dtype=torch.float64)
    for start in range(0, len(keys), side):
        tops, sums = [], []
        for first in range(0, len(queries), side):
            rows, columns = slice(first, first + side), slice(start, start + side)
            scores = product(queries[rows], keys[columns], bias[columns])
            if skip is not None:
                leave_out(scores, skip[rows] - start)
            tops.append(scores.amax(1, keepdim=True))
            # The floor changes no bit of the sum, and underflow is slow.
            sums.append(scores.sub_(tops[-1]).clamp_(min=-80).exp2_().sum(1))
        part = torch.cat(tops)[:, 0].double() / LOG2_E + torch.cat(sums).double().log()
        total = torch.logaddexp(total, part)
    return total
