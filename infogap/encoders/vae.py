"""The Gaussian encoder (section 4.1)."""

from collections.abc import Sequence

from torch import Tensor, nn

from infogap.encoders.layers import initialise, log_softplus, perceptron, stretched
from infogap.laws import Gaussian


class GaussianEncoder(nn.Module):
    """U | x ~ N(μ(x), σ²(x)), with the prior N(0, I). μ and z are linear in the last hidden layer.

    Args:
        input_shape: Of one sample.
        units, hidden: The widths of the code and of the hidden layers.
        softplus_shift: With a number s, σ = softplus(z + s). Otherwise σ² = exp(z).
        input_range: Inputs are stretched from [0, 1] to this range.
        init: `xavier`, or `default` for PyTorch's.

    Examples:
        >>> GaussianEncoder([10], units=2, hidden=[16])(torch.rand(5, 10)).mean.shape
        torch.Size([5, 2])
    """

    tolerates_bfloat16 = True

    def __init__(
        self,
        input_shape: Sequence[int],
        units: int = 256,
        hidden: Sequence[int] = (512,),
        softplus_shift: float | None = None,
        input_range: Sequence[float] = (0, 1),
        init: str = "default",
    ) -> None:
        super().__init__()
        self.body, width = perceptron(input_shape, hidden, nn.ReLU)
        self.mean = nn.Linear(width, units)
        self.log_var = nn.Linear(width, units)
        self.softplus_shift, self.input_range = softplus_shift, input_range
        initialise(self, init)

    def forward(self, x: Tensor) -> Gaussian:
        features = self.body(stretched(x, self.input_range))
        mean, z = self.mean(features), self.log_var(features)
        if self.softplus_shift is None:
            return Gaussian(mean, z)
        return Gaussian(mean, 2 * log_softplus(z + self.softplus_shift))
