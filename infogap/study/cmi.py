"""Section 10: the exact CMI of two empirical risk minimisers for thresholds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas import DataFrame

from infogap import bounds
from infogap.domains import Domain
from infogap.measures.finite_learner import ExactLearner, check_enumerable, enumerate_learner
from infogap.report.style import PURPLE
from infogap.study.base import Count, Progress, Row, Study, compared, largest, tracked
from infogap.study.drawing import draw_bounds, panels


def smallest_positive(points: int, m: int) -> ExactLearner:
    """X is uniform and its upper half is positive. The threshold is the least positive sample."""
    x, boundary = np.arange(points), points // 2
    losses = (x >= np.arange(boundary, points + 1)[:, None]) != (x >= boundary)

    def learner(sample: tuple[int, ...]) -> int:
        return min((z for z in sample if z >= boundary), default=points) - boundary

    return enumerate_learner(learner, losses, np.full(points, 1 / points), m)


def leaking(m: int) -> ExactLearner:
    """All 2^m thresholds between a negative and a positive point are perfect.

    This learner picks the one whose binary digits spell out its sample.
    """
    digits = 2 ** np.arange(m)
    return enumerate_learner(lambda sample: digits @ sample, np.zeros((2**m, 2)), [0.5, 0.5], m)


@dataclass
class CMI(Study):
    m: list[Count]
    points: Annotated[int, Domain(2, 1000, "[]", whole=True)]

    def check(self) -> None:
        check_enumerable(self.points, self.points - self.points // 2 + 1, max(self.m))
        check_enumerable(2, 2 ** max(self.m), max(self.m))

    def run(self, progress: Progress) -> Iterator[Row]:
        for m in tracked(self.m, progress):
            honest, leaky = smallest_positive(self.points, m), leaking(m)
            case = _case("smallest_positive", m, honest)
            mean = {
                "Thm 10.4": bounds.cmi_gap_bound(honest.cmi, m),
                "Thm 8.4": bounds.information_gap_bound(honest.information, m, sigma=0.5),
            }
            absolute = {
                "Thm 10.5": bounds.cmi_absolute_gap_bound(honest.cmi, m),
                "Thm 8.7": bounds.information_absolute_gap_bound(honest.information, m, sigma=0.5),
            }
            some = {"Thm 10.3": bounds.vc_cmi_bound(1, m)}
            yield from compared(case, "gap", honest.gap, mean)
            yield from compared(case, "absolute_gap", honest.absolute_gap, absolute)
            yield from compared(case, "worst_cmi", honest.worst_cmi, some)
            every = {"Remark 10.2": m * math.log(2)}
            yield from compared(_case("leaking", m, leaky), "worst_cmi", leaky.worst_cmi, every)

    def summary(self, table: DataFrame) -> DataFrame:
        return largest(table, "m")

    def draw(self, table: DataFrame, figure: Figure) -> None:
        grid = panels(figure, 1, 3)[0]
        leaky = table[table["learner"] == "leaking"].sort_values("m")
        cases = table.drop(leaky.index).groupby("quantity", sort=False)
        labels = ("Mean gap", "Mean absolute gap", "Distribution-free CMI, nats")
        for axes, label, (_, rows) in zip(grid, labels, cases, strict=True):
            draw_bounds(axes, rows, "m", "Smallest positive", log=False)
            axes.set(xlabel="Samples m", ylabel=label)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        grid[2].plot(
            leaky["m"], leaky["truth"], "D-", color=PURPLE, ms=3, label="Leaking minimiser"
        )
        for axes in grid:
            axes.set_ylim(0, 1.35 * axes.get_ylim()[1])  # room for the legend
            axes.legend(loc="upper right")


def _case(learner: str, m: int, exact: ExactLearner) -> Row:
    return {"learner": learner, "m": m, "information": exact.information, "cmi": exact.cmi}
