"""The conditional entropy bottleneck."""

import torch
from torch import nn

from infogap.laws import ByClass, Law
from infogap.objectives.vib import VIB


class CEB(VIB):
    """Cross-entropy + λ·KL(q(u|x) ‖ r(u|y)), with a trained prior r for each class.

    That KL bounds I(X;U|Y), so the code pays only for what it keeps beyond the label.

    Args:
        family, classes, units: The class of the code's law, and the sizes. The module passes them.

    Examples:
        >>> from infogap.laws import Gaussian
        >>> CEB(Gaussian, classes=10, units=2).prior().laws.shape
        torch.Size([10, 2])
    """

    def __init__(self, family: type[Law], classes: int, units: int) -> None:
        super().__init__()
        self.family = family
        standard = family.standard(torch.zeros(classes, units))
        self.priors = nn.ParameterList(parameter.clone() for parameter in standard.parameters)

    def prior(self) -> ByClass:
        return ByClass(self.family(*self.priors))
