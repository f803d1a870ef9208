"""Section 2: three classes' Rademacher complexity, and the worst gap in each, beside the bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Literal

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame

from infogap import bounds
from infogap.domains import Domain
from infogap.study.base import (
    Probability,
    Progress,
    Row,
    Seed,
    Study,
    Tail,
    Trials,
    compared,
    tracked,
)
from infogap.study.drawing import draw_bounds, panels, shared_legend

Points = Annotated[int, Domain(1, 64, "[]", whole=True)]


def labellings(kind: str, n: int) -> np.ndarray:
    """Every labelling of n points on a line, or on a circle, where half-planes cut out arcs."""
    point, lengths = np.arange(n), range(n + 1)
    if kind == "thresholds":
        rows = [point >= start for start in lengths]
    elif kind == "intervals":
        rows = [(start <= point) & (point < stop) for start, stop in product(lengths, lengths)]
    else:
        rows = [(point - start) % n < length for start, length in product(range(n), lengths)]
    return np.unique(rows, axis=0)


@dataclass
class VC(Study):
    classes: list[Literal["thresholds", "intervals", "half_planes"]]
    n: list[Points]
    draws: Trials
    m: list[Annotated[int, Domain(1, 10_000, "[]", whole=True)]]
    points: Points
    label_noise: Probability
    delta: Tail
    trials: Trials
    seed: Seed

    def run(self, progress: Progress) -> Iterator[Row]:
        for kind in tracked(self.classes, progress):
            for n in self.n:
                yield from self.complexity(kind, n)
            for m in self.m:
                yield from self.worst_gap(kind, m)

    def complexity(self, kind: str, n: int) -> Iterator[Row]:
        predictions = labellings(kind, n)
        growth, dimension = bounds.growth(predictions), bounds.vc_dimension(predictions)
        found = bounds.rademacher_complexity(predictions, self.draws, self.seed)
        return compared(
            {"class": kind, "n": n, "growth": growth, "vc_dimension": dimension},
            "rademacher_complexity",
            found.value,
            {"Prop 2.5": bounds.growth_bound(growth, n), "Prop 2.7": bounds.vc_bound(dimension, n)},
            standard_error=found.standard_error,
            exact=found.exact,
        )

    def worst_gap(self, kind: str, m: int) -> Iterator[Row]:
        """X is uniform on the points, and Y is one classifier's label, sometimes flipped."""
        rng, predictions = np.random.default_rng([self.seed, m]), labellings(kind, self.points)
        labels = predictions[len(predictions) // 2]
        losses = np.hstack([predictions != labels, predictions == labels])
        p = np.repeat([1 - self.label_noise, self.label_noise], self.points) / self.points
        gaps = (p - rng.multinomial(m, p, self.trials) / m) @ losses.T

        # The 0-1 losses have half the complexity of the classifiers.
        expected = bounds.growth_bound(min(len(predictions), 2**m), m) / 2
        sample = predictions[:, rng.integers(self.points, size=m)]
        seen = bounds.rademacher_complexity(sample, self.draws, self.seed).value / 2
        return compared(
            {"class": kind, "n": self.points, "m": m},
            "worst_gap_quantile",
            float(np.quantile(gaps.max(1), 1 - self.delta)),
            {
                "Thm 2.3 by Prop 2.5": bounds.rademacher_bound(expected, m, self.delta),
                "Thm 2.3 on one sample": bounds.empirical_rademacher_bound(seen, m, self.delta),
            },
            exact=False,
        )

    def summary(self, table: DataFrame) -> DataFrame:
        return table.drop_duplicates(["class", "bound_name"], keep="last")

    def draw(self, table: DataFrame, figure: Figure) -> None:
        grid = panels(figure, 2, len(self.classes), 2.2, sharey="row")
        order = list(table["bound_name"].unique())
        for (top, bottom), kind in zip(grid.T, self.classes, strict=True):
            rows = table[table["class"] == kind]
            complexity = rows["quantity"] == "rademacher_complexity"
            draw_bounds(top, rows[complexity], "n", "Exact or sampled", order)
            draw_bounds(bottom, rows[~complexity], "m", "Exact or sampled", order)
            name = kind.replace("_", "-").capitalize()
            top.set(title=f"{name}, VC dimension {rows['vc_dimension'].max():g}", xlabel="Points n")
            bottom.set_xlabel("Samples m")
        grid[0, 0].set_ylabel("Rademacher complexity")
        grid[1, 0].set_ylabel(f"Worst gap, {1 - self.delta:g} quantile")
        shared_legend(figure, 5)
