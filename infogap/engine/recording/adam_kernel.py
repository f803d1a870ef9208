"""Adam's update from a bfloat16 gradient, compiled by Numba."""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from infogap.engine.recording.elements import f32, narrow, widen


def adam_step(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    rounded: Tensor,
    average: Tensor | None = None,
    share: Tensor | float = 0.0,
    *,
    decoupled: bool,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
) -> Callable[[Tensor, Tensor, Tensor | float], None]:
    """A function of the gradient, the count of steps and the rate, which updates these tensors.

    The new weight enters its moving ``average`` with the ``share`` that holds at each call.
    """
    w, m, v = map(_flat, (weight, mean, square))
    arrays = w, m, v, _flat(rounded), w[:0] if average is None else _flat(average)
    penalty, decay = (0.0, weight_decay) if decoupled else (weight_decay, 0.0)
    update: Callable[..., None] = _update
    if (threads := torch.get_num_threads()) > 1:
        most = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        numba.set_num_threads(min(threads, most))
        torch.set_num_threads(threads)  # Numba shares OpenMP, and starts by asking for every core
        update = partial(_update_in_parts, threads)

    def step(gradient: Tensor, steps: Tensor, lr: Tensor | float) -> None:
        count, lr = steps.item(), float(lr)
        rate, scale = lr / (1 - beta1**count), (1 - beta2**count) ** -0.5
        settings = rate, scale, beta1, beta2, eps, penalty, 1 - lr * decay, float(share)
        update(_flat(gradient), *arrays, settings)

    return step


def _flat(tensor: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so that comes as bits."""
    is_narrow = tensor.dtype == torch.bfloat16
    return (tensor.view(torch.uint16) if is_narrow else tensor.detach()).numpy().reshape(-1)


@njit(error_model="numpy", fastmath={"contract"})  # so that the loop is vectorised
def _update(
    gradient: np.ndarray,
    weight: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rounded: np.ndarray,
    average: np.ndarray,
    settings: tuple[float, ...],
) -> None:
    rate, scale, beta1, beta2, eps, penalty, shrink, share = settings
    for i in range(len(weight)):
        g = widen(gradient[i])
        if penalty:
            g += f32(penalty) * weight[i]
        m = mean[i] + f32(1 - beta1) * (g - mean[i])
        v = f32(beta2) * square[i] + f32(1 - beta2) * g * g
        w = f32(shrink) * weight[i] - f32(rate) * m / (np.sqrt(v) * f32(scale) + f32(eps))
        mean[i], square[i], weight[i], rounded[i] = m, v, w, narrow(w)
        if len(average):
            average[i] += f32(share) * (w - average[i])


@njit(parallel=True)
def _update_in_parts(
    parts: int,
    gradient: np.ndarray,
    weight: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rounded: np.ndarray,
    average: np.ndarray,
    settings: tuple[float, ...],
) -> None:
    size = -(-len(weight) // parts)
    for part in prange(parts):
        own = slice(part * size, (part + 1) * size)
        _update(
            gradient[own], weight[own], mean[own], square[own], rounded[own], average[own], settings
        )
