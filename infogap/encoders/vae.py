"""The Gaussian encoder (section 4.1)."""

from collections.abc import Sequence

from torch import Tensor, nn

from infogap.encoders.layers import perceptron
from infogap.laws import Gaussian


class GaussianEncoder(nn.Module):
    """U | x ~ N(μ(x), σ²(x)), with the prior N(0, I)."""

    tolerates_bfloat16 = True

    def __init__(
        self, input_shape: Sequence[int], units: int = 256, hidden: Sequence[int] = (512,)
    ) -> None:
        super().__init__()
        self.body, width = perceptron(input_shape, hidden, nn.ReLU)
        self.mean = nn.Linear(width, units)
        self.log_var = nn.Linear(width, units)

    def forward(self, x: Tensor) -> Gaussian:
        features = self.body(x)
        return Gaussian(self.mean(features), self.log_var(features))
