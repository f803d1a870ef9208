"""Building blocks that the families share."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import nn


def perceptron(
    input_shape: Sequence[int], widths: Sequence[int], activation: Callable[[], nn.Module]
) -> tuple[nn.Sequential, int]:
    """Flatten, then one activated linear layer a width. Also returns the output's width."""
    sizes = [math.prod(input_shape), *widths]
    layers = nn.Sequential(nn.Flatten())
    for inputs, outputs in pairwise(sizes):
        layers.extend([nn.Linear(inputs, outputs), activation()])
    return layers, sizes[-1]
