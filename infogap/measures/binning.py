"""The information plane of a layer whose activations are rounded into bins."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from infogap.domains import FINITE, POSITIVE
from infogap.errors import InputError
from infogap.measures.plug_in import plug_in_entropy, plug_in_information, symbols


@dataclass(frozen=True)
class BinnedInformation:
    """Estimates of I(X;T) and I(T;Y), in nats. Neither can pass log(samples)."""

    input: float
    label: float


def binned_information(
    activations: ArrayLike, labels: ArrayLike, width: float = 0.5
) -> BinnedInformation:
    """T = ⌊activations / width⌋, with X uniform on the samples, so I(X;T) = H(T).

    Once each sample has a cell to itself, the answer is (log samples, H(Y)) whatever the layer has
    learned.

    Args:
        activations: `[samples, ...]`.
        labels: Each sample's class.
        width: Of a bin.

    Returns:
        I(X;T) as `input`, and I(T;Y) as `label`.

    Examples:
        >>> found = binned_information([0.1, 0.2, 0.7, 1.2], ["a", "a", "b", "b"])
        >>> round(found.input, 3), round(found.label, 3)
        (1.04, 0.693)
    """
    POSITIVE.check(width=width)
    cells = symbols("activations", np.floor(FINITE.array("activations", activations) / width))
    classes = symbols("labels", labels)
    if len(cells) != len(classes):
        raise InputError(f"There are {len(cells)} rows of activations but {len(classes)} labels.")
    return BinnedInformation(plug_in_entropy(cells), plug_in_information(cells, classes))
