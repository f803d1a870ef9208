"""The information plane of a layer that returns a law, and so has noise of its own.

X is uniform on the P samples and T ~ q(t|X). The density of T is then known, so both informations
are means over draws of T, with no bias: I(X;T) = E log q(T|X)/q(T), I(T;Y) = H(Y) - E H(Y|T).
"""

import math
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from infogap.laws import Law
from infogap.measures.information.bracket import noise_for
from infogap.measures.information.mixture import mixture_of
from infogap.measures.kernel_density import SATURATION
from infogap.measures.plug_in import plug_in_entropy, symbols

CODES = 8000  # in all, and at least two for each sample
STANDARD_ERRORS = 3


@dataclass(frozen=True)
class LawPlane:
    """In nats, for these samples. The estimates are unbiased means over draws of the code.

    The ends lie three standard errors from them, and are not bounds.
    """

    input_estimate: float
    input_lower: float
    input_upper: float
    label_estimate: float
    label_lower: float
    label_upper: float
    saturated: bool
    ceiling: float
    label_entropy: float


def law_plane(law: Law, labels: ArrayLike) -> LawPlane:
    """``law`` is ``[samples, ...]``. The same law gives the same result."""
    law, classes = law.flat().map(Tensor.double), torch.from_numpy(symbols("labels", labels))
    count, entropy = len(classes), plug_in_entropy(classes)
    members = classes.argsort(stable=True).split(classes.bincount().tolist())
    own_place = torch.arange(count), classes
    inputs, confusions = [], []
    for draw in range(min(max(2, CODES // count), 200)):
        mixture = mixture_of(law, noise_for(law, f"plane {draw}"))
        # For each code and class: log Σ_j q_j(t) / q(t|x), over the class's samples j.
        sums = torch.stack([mixture.others(it) - mixture.own for it in members], 1)
        sums[own_place] = torch.logaddexp(sums[own_place], sums.new_zeros(()))
        inputs.append(-sums.logsumexp(1))
        confusions.append(torch.special.entr(sums.softmax(1)).sum(1))
    ceiling = math.log(count)
    of_input = _with_ends(ceiling + torch.stack(inputs), ceiling)
    of_label = _with_ends(entropy - torch.stack(confusions), entropy)
    return LawPlane(*of_input, *of_label, of_input[2] > ceiling - SATURATION, ceiling, entropy)


def _with_ends(terms: Tensor, most: float) -> tuple[float, float, float]:
    """``terms`` is ``[draws, samples]``. The samples are fixed, so only the draws are noise."""
    mean, error = float(terms.mean()), math.sqrt(terms.var(0).mean() / terms.numel())
    estimate, low, high = (
        min(max(mean + side * STANDARD_ERRORS * error, 0.0), most) for side in (0, -1, 1)
    )
    return estimate, low, high
