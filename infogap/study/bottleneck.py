"""Section 7.2: the information-bottleneck curve of a discrete joint law."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame
from scipy.special import entr

from infogap.domains import as_probabilities
from infogap.measures.bottleneck import critical_beta, solve_bottleneck
from infogap.measures.plug_in import mutual_information
from infogap.report.style import BLACK, BLUE, GREY, VERMILION
from infogap.study.base import Count, Positive, Probability, Progress, Row, Seed, Study, tracked
from infogap.study.drawing import panels


def binary_symmetric_curve(flip: float) -> tuple[np.ndarray, np.ndarray]:
    """For a fair bit flipped with this probability, the best T flips X again (Mrs Gerber)."""
    again = np.linspace(0, 0.5, 400)
    flips = np.stack([again, again * (1 - flip) + (1 - again) * flip])
    kept = math.log(2) - entr(flips) - entr(1 - flips)
    return kept[0], kept[1]


@dataclass
class BottleneckCurve(Study):
    joint: list[list[Probability]]
    beta: list[Positive]
    restarts: Count
    iterations: Count
    seed: Seed

    def check(self) -> None:
        as_probabilities("joint", self.joint, "x", "y")

    def run(self, progress: Progress) -> Iterator[Row]:
        available, critical = mutual_information(self.joint), critical_beta(self.joint)
        for beta in tracked(sorted(self.beta), progress):
            point = solve_bottleneck(
                self.joint, beta, restarts=self.restarts, iterations=self.iterations, seed=self.seed
            )
            yield {
                "beta": beta,
                "input_information": point.input,
                "label_information": point.label,
                "label_bound": min(point.input, available),  # Theorem 7.2, twice
                "converged": point.converged,
                "critical_beta": critical,
            }

    def notes(self, table: DataFrame) -> list[str]:
        late = table.loc[~table["converged"], "beta"].tolist()
        return [f"Not converged at β = {late}. Raise study.iterations."] if late else []

    def draw(self, table: DataFrame, figure: Figure) -> None:
        plane, by_beta = panels(figure, 1, 2)[0]
        p = np.array(self.joint)
        available, entropy = mutual_information(p), entr(p.sum(1)).sum()
        x, y = table["input_information"], table["label_information"]
        plane.plot(
            [0, available, entropy], [0, available, available], "--", color=GREY, label="Thm 7.2"
        )
        if p.shape == (2, 2) and np.allclose(p, p[::-1, ::-1]):
            plane.plot(*binary_symmetric_curve(2 * p[0, 1]), color=BLACK, label="Exact curve")
        plane.plot(x, y, "o", color=BLUE, label="Self-consistent equations")
        plane.set(xlabel="I(X;T), nats", ylabel="I(T;Y), nats")
        plane.legend(loc="lower right")

        by_beta.plot(table["beta"], x, "o-", color=BLUE, label="I(X;T)")
        by_beta.plot(table["beta"], y, "s-", color=VERMILION, label="I(T;Y)")
        if math.isfinite(critical := critical_beta(p)):
            by_beta.axvline(
                critical, color=GREY, linestyle=":", label=f"Critical β = {critical:.5g}"
            )
        by_beta.set(xscale="log", xlabel="β", ylabel="Information, nats")
        by_beta.legend(loc="lower right")
