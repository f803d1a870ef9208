"""What a test set is drawn from: a pool's samples, or its whole groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from infogap.errors import InputError
from infogap.measures.gap.convolution import FINE, sum_quantiles
from infogap.measures.gap.loss_law import LossLaw
from infogap.measures.groups import Floats, Totals

SIMULATED_SETS = 20_000
MOST_SIMULATED_GROUPS = 500
THINNEST_SIMULATED_TAIL = 1e-3


class UnevenSets:
    """Test sets of a few groups of unequal sizes, drawn outright.

    Their mean is a ratio of two sums. The convolution treats the lower sum as fixed, which is up to
    a quarter off until the sizes even out.
    """

    def __init__(self, totals: Totals) -> None:
        order = np.lexsort((totals.sums, totals.sizes))  # so that the pool's order plays no part
        self._residuals = totals.residuals[order]
        self._sizes = totals.sizes[order] / totals.mean_size
        self._sums, self._totals = np.zeros((2, SIMULATED_SETS))
        self._deviations: list[Floats] = []
        self._rng = np.random.default_rng(0)

    def needed(self, count: int, tail: float) -> bool:
        """Whether a test set's size varies by more than a tenth."""
        few = count <= min(100 * self._sizes.var(), MOST_SIMULATED_GROUPS)
        return bool(few and tail >= THINNEST_SIMULATED_TAIL)

    def deviations(self, count: int) -> Floats:
        """Each set's mean minus the risk. The sets grow a group at a time, which suits a search."""
        while len(self._deviations) < count:
            drawn = self._rng.integers(len(self._sizes), size=SIMULATED_SETS)
            self._sums += self._residuals[drawn]
            self._totals += self._sizes[drawn]
            self._deviations.append(self._sums / self._totals)
        return self._deviations[count - 1]


@dataclass(frozen=True, eq=False)
class Draws:
    law: LossLaw
    """Of one draw: a sample's loss, or a group's residual."""
    mean_size: float = 1
    uneven: UnevenSets | None = None

    @classmethod
    def of(cls, losses: Any, groups: Any) -> Self:
        if groups is None:
            return cls(LossLaw.of(losses))
        totals = Totals.of(losses, groups)
        if len(totals.sizes) < 2:
            raise InputError("The gap needs at least two groups, but all samples are in one.")
        return cls(LossLaw.of(totals.residuals), totals.mean_size, UnevenSets(totals))

    def count(self, n: int) -> int:
        """How many draws make a test set of about ``n`` samples."""
        return n if self.mean_size == 1 else max(1, round(n / self.mean_size))

    def samples(self, count: int) -> int:
        return count if self.mean_size == 1 else round(count * self.mean_size)

    def simulated(self, count: int, tail: float) -> Floats | None:
        """Test sets' deviations from the risk, where the convolution does not serve."""
        if self.uneven is None or not self.uneven.needed(count, tail):
            return None
        return self.uneven.deviations(count)

    def quantile(self, count: int, delta: float, cells: int = FINE) -> float:
        if (deviations := self.simulated(count, delta)) is not None:
            return float(np.quantile(np.abs(deviations), 1 - delta, method="inverted_cdf"))
        return float(sum_quantiles(self.law, count, delta, cells)[0]) / count * self.law.unit
