"""A small convolutional Gaussian encoder, for images."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from infogap.errors import InputError
from infogap.laws import Gaussian


class ConvEncoder(nn.Module):
    """U | x ~ N(μ(x), σ²(x)), from convolutions that each halve the image."""

    tolerates_bfloat16 = True

    def __init__(
        self, input_shape: Sequence[int], units: int = 64, hidden: Sequence[int] = (32, 64, 128)
    ) -> None:
        super().__init__()
        if len(input_shape) != 3:
            raise InputError(f"conv needs images, but a sample has the shape {tuple(input_shape)}.")
        channels, height, width = input_shape
        self.body = nn.Sequential()
        for inputs, outputs in pairwise([channels, *hidden]):
            self.body.append(nn.Conv2d(inputs, outputs, 3, padding=1))
            self.body.extend([nn.MaxPool2d(2, ceil_mode=True), nn.GroupNorm(1, outputs), nn.ReLU()])
            channels, height, width = outputs, (height + 1) // 2, (width + 1) // 2
        self.mean = nn.Linear(channels * height * width, units)
        self.log_var = nn.Linear(channels * height * width, units)

    def forward(self, x: Tensor) -> Gaussian:
        features = self.body(x - 0.5).flatten(1)
        return Gaussian(self.mean(features), self.log_var(features))
