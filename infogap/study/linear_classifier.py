"""Section 8.1 and figure 3: the two-stage learner's bound, on two Gaussian blobs.

The blobs have unit variance and lie apart along the first axis, so every risk is exact.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame
from scipy.special import ndtr

from infogap import bounds
from infogap.domains import Domain
from infogap.report.style import GREY
from infogap.study.base import (
    Count,
    Positive,
    Progress,
    Row,
    Seed,
    Study,
    Trials,
    compared,
    largest,
    tracked,
)
from infogap.study.drawing import draw_bounds, panels


def risk(weights: np.ndarray, bias: float, separation: float) -> float:
    """The 0-1 risk of sign(weights·x + bias)."""
    margins = weights[0] * separation / 2 + np.array([bias, -bias])
    return float(ndtr(-margins / np.linalg.norm(weights)).mean())


def two_stage_threshold(first: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Of one rule [x ≥ t] for each labelling of ``first``, the t with the fewest errors on x, y."""
    candidates = np.append(np.sort(first), np.inf)
    missed = np.searchsorted(np.sort(x[y > 0]), candidates)
    rejected = np.searchsorted(np.sort(x[y < 0]), candidates)
    return float(candidates[np.argmin(missed - rejected)])


@dataclass
class LinearClassifier(Study):
    m: list[Annotated[int, Domain(2, whole=True)]]
    dimensions: Count
    separation: Positive
    trials: Trials
    seed: Seed

    def run(self, progress: Progress) -> Iterator[Row]:
        best = float(ndtr(-self.separation / 2))
        for m in tracked(self.m, progress):
            rng, m1, m2 = np.random.default_rng([self.seed, m]), m // 2, m - m // 2
            trials = np.array([self.trial(rng, m1, m2) for _ in range(self.trials)])
            means, errors = trials.mean(0), trials.std(0, ddof=1) / math.sqrt(self.trials)
            half_spaces = bounds.two_stage_excess_bound(self.dimensions + 1, m1, m2)
            cases = (
                ("least_squares", "risk", {"Eqs 2 and 3": best + half_spaces}),
                (
                    "two_stage",
                    "excess_risk",
                    {"Eqs 2 and 3": bounds.two_stage_excess_bound(1, m1, m2)},
                ),
                ("two_stage", "gap", {"Eq 2": bounds.two_stage_gap_bound(1, m1, m2)}),
            )
            for (learner, quantity, bound), mean, error in zip(cases, means, errors, strict=True):
                case = {"learner": learner, "m": m, "bayes_risk": best}
                yield from compared(case, quantity, mean, bound, standard_error=error)

    def trial(self, rng: np.random.Generator, m1: int, m2: int) -> tuple[float, float, float]:
        y = rng.choice([-1.0, 1.0], m1 + m2)
        x = rng.standard_normal((m1 + m2, self.dimensions + 1))
        x[:, 0] += y * self.separation / 2
        x[:, -1] = 1
        fitted = np.linalg.lstsq(x.T @ x, x.T @ y, rcond=None)[0]

        line, labels = x[m1:, 0], y[m1:]
        threshold = two_stage_threshold(x[:m1, 0], line, labels)
        excess = risk(np.ones(1), -threshold, self.separation) - ndtr(-self.separation / 2)
        # The best rule's own gap has mean 0. Taking it away removes most of the sampling noise.
        errors = [np.mean((line >= t) != (labels > 0)) for t in (threshold, 0)]
        return (
            risk(fitted[:-1], fitted[-1], self.separation),
            excess,
            excess - errors[0] + errors[1],
        )

    def summary(self, table: DataFrame) -> DataFrame:
        return largest(table, "m")

    def notes(self, table: DataFrame) -> list[str]:
        return [
            "The bound is proved for the two-stage learner, which is run here on thresholds only. "
            "It is no guarantee for least squares."
        ]

    def draw(self, table: DataFrame, figure: Figure) -> None:
        grid = panels(figure, 1, 3)[0]
        labels = (
            (f"Half-spaces in {self.dimensions} dimensions", "Risk", "Least squares"),
            ("Thresholds", "Risk above the best rule's", "Two-stage learner"),
            ("Thresholds", "Gap on the second half", "Two-stage learner"),
        )
        cases = table.groupby("quantity", sort=False)
        for axes, (title, ylabel, learner), (quantity, rows) in zip(
            grid, labels, cases, strict=True
        ):
            draw_bounds(axes, rows, "m", learner, log=quantity != "risk")
            if quantity == "risk":
                axes.axhline(rows["bayes_risk"].iloc[0], color=GREY, ls=":", label="Bayes risk")
                axes.set_ylim(bottom=0)
            axes.set(title=title, xlabel="Samples m", ylabel=ylabel)
            axes.legend(loc="upper right")
        lowest = max(table["truth"].min(), 1e-6)
        highest = table.loc[table["quantity"] != "risk", "bound"].max()
        for axes in grid[1:]:  # one scale for both, with room for the legend
            axes.set(xscale="linear", yscale="log", ylim=(lowest / 2, 8 * highest))
