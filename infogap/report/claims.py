"""The paper's claim, that the gap follows sqrt(MI), put to the rows: along λ and across shifts."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from infogap.report.curves import CLEAN, Curve, Family, seed_mean

FEWEST_LAMBDAS = 3  # Two points always rank perfectly, one way or the other.
GOOD_RANKING, WEAK_RANKING = 0.7, 0.3
GAP_CHANGE = 1.2
"""A gap that moves by a smaller factor has hardly moved."""
INFORMATION_CHANGE = 1.05

Verdict = Literal["holds", "weak", "fails", "untested"]


@dataclass(frozen=True)
class Correlation:
    """The mean over seeds of Spearman's ρ along λ, with a 95% Student interval for that mean."""

    mean: float
    low: float
    high: float
    seeds: int


@dataclass(frozen=True)
class Ranking:
    """How well each predictor ranks one curve's gap."""

    information: Correlation
    minus_lambda: Correlation
    risk: Correlation
    flat: bool
    """The gap hardly moves along λ, so there is little to rank."""
    within_error: bool
    """There are λ enough, but in no majority of seeds do two of the gap's intervals lie apart."""

    @property
    def verdict(self) -> Verdict:
        mean = round(self.information.mean, 2)  # As it is printed.
        if math.isnan(mean) or self.within_error:
            return "untested"
        return "holds" if mean >= GOOD_RANKING else "weak" if mean >= WEAK_RANKING else "fails"

    @property
    def settled(self) -> bool:
        """Whether the interval over seeds rules out at least one of holding and failing."""
        return self.information.low >= WEAK_RANKING or self.information.high < GOOD_RANKING


@dataclass(frozen=True)
class ShiftEffect:
    """By what factor a shift moves each quantity: the median over jobs that did not collapse."""

    curve: Curve
    gap: float
    root_information: float
    jobs: int
    beyond_error: bool
    """In most of those jobs, the clean and the shifted gap's intervals do not overlap."""

    @property
    def verdict(self) -> Verdict:
        if 1 / GAP_CHANGE < self.gap < GAP_CHANGE or not self.beyond_error:
            return "untested"
        sign = 1 if self.gap > 1 else -1
        gap, information = self.gap**sign, self.root_information**sign
        if information < INFORMATION_CHANGE:
            return "fails"
        return "holds" if information >= math.sqrt(gap) else "weak"


def _ranks(values: np.ndarray) -> np.ndarray:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Over the pairs that exist. Written out, because importing scipy.stats takes half a second."""
    exists = np.isfinite(first) & np.isfinite(second)
    if exists.sum() < FEWEST_LAMBDAS:
        return math.nan
    x, y = (_ranks(values[exists]) - (exists.sum() + 1) / 2 for values in (first, second))
    scale = math.sqrt((x @ x) * (y @ y))
    return float(x @ y / scale) if scale else math.nan


def _correlation(predictor: np.ndarray, gap: np.ndarray) -> Correlation:
    each = np.array([spearman(*pair) for pair in zip(predictor.T, gap.T, strict=True)])
    each = each[np.isfinite(each)]
    if len(each) < 2:
        return Correlation(float(each[0]) if len(each) else math.nan, math.nan, math.nan, len(each))
    mean = float(each.mean())
    reach = float(stdtrit(len(each) - 1, 0.975) * each.std(ddof=1)) / math.sqrt(len(each))
    return Correlation(mean, max(mean - reach, -1), min(mean + reach, 1), len(each))


def rank_gap(curve: Curve, *, with_collapsed: bool) -> Ranking:
    gap = curve.grid("gap_quantile")
    if not with_collapsed:
        gap[curve.family.collapsed] = np.nan
    minus_lambda = np.broadcast_to(-np.array(curve.family.lambdas)[:, None], gap.shape)
    predictors = (curve.root_information, minus_lambda, curve.grid("risk"))
    information, plain, risk = (_correlation(predictor, gap) for predictor in predictors)
    means = seed_mean(gap)
    flat = np.fmax.reduce(means) < GAP_CHANGE * np.fmin.reduce(means)
    return Ranking(information, plain, risk, bool(flat), _within_error(curve, np.isfinite(gap)))


def _within_error(curve: Curve, usable: np.ndarray) -> bool:
    low, high = (np.where(usable, curve.grid(end), np.nan) for end in ("gap_low", "gap_high"))
    apart = (np.fmax.reduce(low) > np.fmin.reduce(high))[usable.sum(0) >= FEWEST_LAMBDAS]
    return bool(apart.size and 2 * apart.sum() <= apart.size)


def shift_effects(family: Family) -> list[ShiftEffect]:
    """Each shifted curve against the clean one, model by model."""
    if (clean := family.curve(CLEAN)) is None:
        return []
    before = np.stack([clean.grid("gap_quantile"), clean.root_information])
    effects = []
    for curve in family.curves:
        after = np.stack([curve.grid("gap_quantile"), curve.root_information])
        usable = (before > 0).all(axis=0) & (after > 0).all(axis=0) & ~family.collapsed
        if curve.shift != CLEAN and usable.any():
            gap, information = np.median(after[:, usable] / before[:, usable], axis=1)
            above = curve.grid("gap_low") > clean.grid("gap_high")
            below = curve.grid("gap_high") < clean.grid("gap_low")
            jobs, apart = int(usable.sum()), int((above if gap > 1 else below)[usable].sum())
            effects.append(
                ShiftEffect(curve, float(gap), float(information), jobs, 2 * apart > jobs)
            )
    return effects
