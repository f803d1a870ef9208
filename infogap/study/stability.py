"""Section 8: two learners whose information and gap are exact, beside Theorems 8.4 to 8.7."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit, xlog1py

from infogap import bounds
from infogap.domains import Domain
from infogap.measures.plug_in import mutual_information
from infogap.study.base import (
    NonNegative,
    Positive,
    Progress,
    Row,
    Study,
    Tail,
    compared,
    largest,
    tracked,
)
from infogap.study.drawing import draw_bounds, panels, shared_legend

_BOUNDS = ("Thm 8.4", "Thm 8.5", "Thm 8.7", "Thm 8.6")


@dataclass(frozen=True)
class Truth:
    sigma: float
    information: float
    """I(S;W)."""
    risk_information: float
    """I(Λ; the hypothesis that W names)."""
    gap: float
    absolute_gap: float
    gap_quantile: float


def noisy_mean(m: int, noise: float, tail: float) -> Truth:
    """Z ~ N(0, 1), W = mean + N(0, noise²) and loss = -sign(w)·z, so the gap is sign(W)·mean."""
    spread = 1 / math.sqrt(m)
    snr = spread / noise

    def revealed(z: float) -> float:
        """log 2 - H(sign W | mean), in a form that keeps its digits when it is small."""
        lean = math.erf(snr * z / math.sqrt(2))
        return stats.norm.pdf(z) * (xlog1py(1 + lean, lean) + xlog1py(1 - lean, -lean)) / 2

    certain = 10 / max(1, snr)  # beyond it, the sign is sure or there is no mass
    half = quad(revealed, 0, certain)[0] + math.log(2) * stats.norm.sf(certain)
    return Truth(
        sigma=1,
        information=0.5 * math.log1p(snr**2),
        risk_information=2 * float(half),
        gap=math.sqrt(2 / math.pi) * spread**2 / math.hypot(spread, noise),
        absolute_gap=math.sqrt(2 / math.pi) * spread,
        gap_quantile=float(stats.norm.isf(tail / 2)) * spread,
    )


def gibbs(m: int, p: float, beta: float, tail: float) -> Truth:
    """Z ~ Bernoulli(p), w in {0, 1}, the 0-1 loss and P(w|S) ∝ exp(-β·R̂(w))."""
    mean, chance = np.arange(m + 1) / m, stats.binom.pmf(np.arange(m + 1), m, p)
    one = expit(beta * (2 * mean - 1))
    information = mutual_information(chance[:, None] * np.stack([1 - one, one], 1))
    size = np.abs(mean - p)
    order = np.argsort(size)
    place = min(m, int(np.searchsorted(chance[order].cumsum(), 1 - tail)))
    return Truth(
        sigma=bounds.bounded_loss_sigma(0, 1),
        information=information,
        risk_information=information,  # the learner sees S only through Λ
        gap=float(chance @ ((2 * one - 1) * (mean - p))),
        absolute_gap=float(chance @ size),
        gap_quantile=float(size[order[place]]),
    )


@dataclass
class Stability(Study):
    m: list[Annotated[int, Domain(1, 10**6, "[]", whole=True)]]
    noise: Positive
    p: Tail
    beta: NonNegative
    tail: Tail

    def run(self, progress: Progress) -> Iterator[Row]:
        for m in tracked(self.m, progress):
            yield from self.rows("noisy_mean", m, noisy_mean(m, self.noise, self.tail))
            yield from self.rows("gibbs", m, gibbs(m, self.p, self.beta, self.tail))

    def rows(self, learner: str, m: int, truth: Truth) -> Iterator[Row]:
        whole, least, sigma = truth.information, truth.risk_information, truth.sigma
        case = {"learner": learner, "m": m, "information": whole, "risk_information": least}
        mean = {
            "Thm 8.4": bounds.information_gap_bound(whole, m, sigma),
            "Thm 8.5": bounds.information_gap_bound(least, m, sigma),
        }
        absolute = bounds.information_absolute_gap_bound(least, m, sigma)
        tail = bounds.information_tail_bound(least, m, sigma, self.tail)
        yield from compared(case, "gap", truth.gap, mean)
        yield from compared(case, "absolute_gap", truth.absolute_gap, {"Thm 8.7": absolute})
        yield from compared(case, "gap_quantile", truth.gap_quantile, {"Thm 8.6": tail})

    def summary(self, table: DataFrame) -> DataFrame:
        return largest(table, "m")

    def draw(self, table: DataFrame, figure: Figure) -> None:
        grid = panels(figure, 2, 3, 2.1, sharex="all")
        cases = table.groupby(["learner", "quantity"], sort=False)
        for axes, (_, rows) in zip(grid.flat, cases, strict=True):
            draw_bounds(axes, rows, "m", "Exact", _BOUNDS)
        titles = ("Mean gap", "Mean absolute gap", f"Absolute gap, {1 - self.tail:g} quantile")
        for (top, bottom), title in zip(grid.T, titles, strict=True):
            top.set_title(title)
            bottom.set_xlabel("Samples m")
        grid[0, 0].set_ylabel(f"Noisy mean, noise {self.noise:g}")
        grid[1, 0].set_ylabel(f"Gibbs, β = {self.beta:g}")
        shared_legend(figure, 5)
