"""Section 9: X_t = ⟨G, t⟩ on the unit circle, where plain information is infinite.

W is the argmax of X with probability ε, and else uniform. Level k cuts the circle into 2^(k+2)
arcs. As a learner: Z ~ N(0, I) and loss = -⟨w, z⟩, so that the gap of m samples is X_W/√m.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from matplotlib.figure import Figure
from pandas import DataFrame
from scipy.special import xlog1py

from infogap import bounds
from infogap.domains import Domain
from infogap.study.base import Count, Progress, Row, Study, compared, tracked
from infogap.study.drawing import draw_bounds, panels, shared_legend


def arc_information(epsilon: float, level: int) -> float:
    """I([W]_k; X): how far the law of W's arc, given X, is from uniform."""
    arcs = 2.0 ** (level + 2)
    hit = epsilon + (1 - epsilon) / arcs
    return max(0.0, hit * math.log1p(epsilon * (arcs - 1)) + float(xlog1py(1 - hit, -epsilon)))


@dataclass
class Chaining(Study):
    epsilon: list[Annotated[float, Domain(0, 1, "(]")]]
    first_level: list[Annotated[int, Domain(-2, 0, "[]", whole=True)]]
    levels: Annotated[int, Domain(1, 500, "[]", whole=True)]
    m: Count

    def run(self, progress: Progress) -> Iterator[Row]:
        for epsilon in tracked(self.epsilon, progress):
            mean = epsilon * math.sqrt(math.pi / 2)  # E|G| = sqrt(π/2)
            # A uniform W lies 4/π from t on average, and E|N(0, 1)| = sqrt(2/π).
            distance = mean + (1 - epsilon) * math.sqrt(2 / math.pi) * 4 / math.pi
            chained, absolute, gap = {}, {}, {}
            for first in self.first_level:
                levels = [arc_information(epsilon, first + k) for k in range(self.levels)]
                circle = {"first_level": first, "diameter": 2, "branching": 2}
                name = f"Thm 9.5 from level {first}"
                chained[name] = bounds.chaining_bound(levels, absolute=False, **circle)
                absolute[name] = bounds.chaining_bound(levels, absolute=True, **circle)
                gap[f"Cor 9.6 from level {first}"] = bounds.chaining_gap_bound(
                    levels, self.m, absolute=False, **circle
                )
            # Given X, W has an atom, and its own law has none: I(W;X) is infinite.
            chained["Thm 3.3"] = bounds.sub_gaussian_bias_bound(math.inf, 1)
            gap["Thm 8.4"] = bounds.information_gap_bound(math.inf, self.m, 1)
            case = {"epsilon": epsilon}
            yield from compared(case, "mean", mean, chained)
            yield from compared(case, "mean_distance", distance, absolute)
            yield from compared(case, "gap", mean / math.sqrt(self.m), gap, m=self.m)

    def summary(self, table: DataFrame) -> DataFrame:
        return table[table["quantity"] == "mean"]

    def draw(self, table: DataFrame, figure: Figure) -> None:
        titles = ("E X(W)", "E |X(W) − X(t)|", f"Mean gap at m = {self.m}")
        order = list(table.loc[table["bound"] < math.inf, "bound_name"].unique())
        cases = table.groupby("quantity", sort=False)
        for axes, title, (_, rows) in zip(panels(figure, 1, 3, 2.7)[0], titles, cases, strict=True):
            draw_bounds(axes, rows, "epsilon", "Exact", order)
            axes.set(title=title, xlabel="P(W is the argmax), ε")
        figure.suptitle("Chained bounds are finite where I(W;X) is infinite", fontsize="medium")
        shared_legend(figure, 3)
