"""Applying one shift to one batch, for a test set or for training."""

from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from infogap.data.scaling import Scaling, TableScaling
from infogap.data.shift_text import Step
from infogap.errors import InputError, describe
from infogap.targets import is_built_in, locate

UNSEEDED = (
    "gives other samples each time. Make every draw from its generator, so that all jobs see "
    "the same data"
)


def numeric_columns(scaling: Scaling) -> np.ndarray | None:
    """Which of a table's inputs are numbers. None for images."""
    return scaling.numeric if isinstance(scaling, TableScaling) else None


def altered(step: Step, x: Tensor, generator: Generator, numeric: np.ndarray | None) -> Tensor:
    """The batch under the shift. ``x`` itself may be changed."""
    if numeric is not None and not numeric.all():
        # A shift sees the numeric columns only: half a category means nothing.
        columns = torch.from_numpy(numeric)
        x[:, columns] = altered(step, x[:, columns], generator, None).to(x.dtype)
        return x
    shifted = call(step, x, generator)
    if not isinstance(shifted, Tensor) or shifted.shape != x.shape:
        got = tuple(shifted.shape) if isinstance(shifted, Tensor) else type(shifted).__name__
        raise fault(step, f"must return a tensor of the shape {tuple(x.shape)}, not {got}")
    shifted = shifted.detach().to("cpu", torch.float32).contiguous()
    if not is_built_in(step.target) and not shifted.isfinite().all():
        raise fault(step, "returned values that are not finite")
    return shifted


def call(step: Step, values: Tensor, generator: Generator) -> Any:
    function = locate(step.target)
    strength = {} if step.strength is None else {"strength": step.strength}
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return function(values, generator=generator, **strength, **step.settings)
    except Exception as error:  # the user's code can raise anything
        raise fault(step, f"raised {describe(error)}") from error


def fault(step: Step, cause: str) -> InputError:
    return InputError(f"The shift {step.name} ({step.target}) {cause}.")
