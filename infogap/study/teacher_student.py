"""Section 7.3 and figure 1: the exact information plane of a deep linear student."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from pandas import DataFrame

from infogap.errors import InputError
from infogap.measures.linear_gaussian import linear_information, linear_risk
from infogap.report.style import BLUE, GREY, VERMILION
from infogap.study.base import Count, Positive, Progress, Row, Seed, Study, largest
from infogap.study.drawing import draw_path, epoch_colours, log_spaced_epochs, panels, shared_legend


def descend(layers: list[np.ndarray], x: np.ndarray, y: np.ndarray, lr: float) -> None:
    """One step down the batch's mean squared error, in place."""
    activations = list(accumulate(layers, lambda h, w: h @ w.T, initial=x))
    gradient = (activations.pop() - y) * (2 * lr / len(x))
    for w, h in zip(layers[::-1], activations[::-1], strict=True):
        gradient, step = gradient @ w, gradient.T @ h
        w -= step


@dataclass
class TeacherStudent(Study):
    sizes: list[list[Count]]
    depth: Count
    samples: Count
    teacher_variance: Positive
    label_noise_variance: Positive
    noise_variance: Positive
    lr: Positive
    batch_size: Count
    epochs: Count
    records: Count
    seed: Seed

    def check(self) -> None:
        if any(len(size) != 2 for size in self.sizes):
            raise InputError("sizes must list [hidden, inputs] pairs, as in [[10,100],[10,10]].")

    def run(self, progress: Progress) -> Iterator[Row]:
        for index, (hidden, inputs) in enumerate(self.sizes):
            for row in self.train(hidden, inputs):
                progress((index + row["epoch"] / self.epochs) / len(self.sizes))
                yield {"hidden": hidden, "inputs": inputs} | row

    def train(self, hidden: int, inputs: int) -> Iterator[Row]:
        # Students of one input size share their teacher and their data.
        rng = np.random.default_rng([self.seed, inputs])
        teacher = rng.normal(0, math.sqrt(self.teacher_variance), (1, inputs))
        x = rng.normal(0, 1 / math.sqrt(inputs), (self.samples, inputs))
        y = x @ teacher.T + rng.normal(0, math.sqrt(self.label_noise_variance), (self.samples, 1))
        widths = [inputs, *[hidden] * self.depth, 1]
        layers = [rng.uniform(-1, 1, (out, fan)) / math.sqrt(fan) for fan, out in pairwise(widths)]
        recorded = log_spaced_epochs(self.epochs, self.records)
        for epoch in range(self.epochs + 1):
            order = rng.permutation(self.samples if epoch else 0)
            with np.errstate(over="ignore", invalid="ignore"):
                for batch in np.split(order, range(self.batch_size, len(order), self.batch_size)):
                    if len(batch):
                        descend(layers, x[batch], y[batch], self.lr)
            if not np.abs(layers[-1]).max() < 1e10:
                raise InputError(f"The student diverged in epoch {epoch}. Lower study.lr.")
            if epoch in recorded:
                yield from ({"epoch": epoch} | row for row in self.measure(layers, teacher, x, y))

    def measure(
        self, layers: list[np.ndarray], teacher: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> Iterator[Row]:
        *products, total = accumulate(layers, lambda below, w: w @ below)
        noise, signal = self.label_noise_variance, float((teacher**2).mean())
        for layer, weights in enumerate(products, 1):
            plane = linear_information(
                weights, teacher, noise_variance=self.noise_variance, label_noise_variance=noise
            )
            # The best T of this I(X;T) spends all of it on the teacher's direction.
            best = 0.5 * math.log((signal + noise) / (signal * math.exp(-2 * plane.input) + noise))
            yield {
                "layer": layer,
                "input_information": plane.input,
                "label_information": plane.label,
                "label_bound": best,
                "train_error": float(((x @ total.T - y) ** 2).mean()),
                "generalization_error": linear_risk(total, teacher, label_noise_variance=noise),
            }

    def summary(self, table: DataFrame) -> DataFrame:
        return largest(table, "epoch")

    def draw(self, table: DataFrame, figure: Figure) -> None:
        students, colours = (
            table.groupby(["hidden", "inputs"], sort=False),
            epoch_colours(self.epochs),
        )
        grid = panels(figure, 2, len(students), 2.0)
        for (plane, errors), ((hidden, inputs), rows) in zip(grid.T, students, strict=True):
            for _, layer in rows.groupby("layer"):
                draw_path(plane, layer, "input_information", "label_information", colours)
            plane.set(title=f"{hidden} hidden, {inputs} inputs", xlabel="I(X;T), nats")
            trained = rows[(rows["layer"] == 1) & (rows["epoch"] > 0)]
            errors.plot(
                trained["epoch"], trained["train_error"], color=BLUE, label="Training error"
            )
            exact = trained["generalization_error"]
            errors.plot(
                trained["epoch"], exact, color=VERMILION, label="Exact generalization error"
            )
            errors.axhline(
                self.label_noise_variance, color=GREY, linestyle=":", label="Label noise"
            )
            errors.set(xscale="log", xlabel="Epoch", ylim=(0, None))
            errors.xaxis.set_major_locator(LogLocator(numticks=6))
        grid[0, 0].set_ylabel("I(T;Y), nats")
        grid[1, 0].set_ylabel("Mean squared error")
        figure.colorbar(colours, ax=grid[0].tolist(), label="Epoch", pad=0.02)
        shared_legend(figure)
