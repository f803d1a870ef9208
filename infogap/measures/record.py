"""What measuring a model on one test set gives."""

from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from torch import Tensor

from infogap.domains import level_of
from infogap.measures.error_bars import in_groups
from infogap.measures.settings import MeasureSettings

Cell = float | int | bool | str | None

_THEOREM_COLUMNS = ("theorem_total", "hellinger", "best_cells", "finite_bound")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Measurement:
    """What `infogap.measure` returns. Printing it gives the main results in sentences.

    These fields are also columns of `results.csv`. Losses and information are in nats, intervals
    have the level 1 - delta, and what does not exist is None.

    Attributes:
        risk, risk_low, risk_high: The mean loss, with its interval.
        accuracy, accuracy_low, accuracy_high: The share classified rightly, with its interval.
        entropy: The mean entropy of the predicted probabilities.
        calibration_error: The expected calibration error of the predicted class.
        loss_std: The standard deviation of the samples' losses.
        pool_size, pool_groups: How many samples were measured, and in how many groups.
        gap_quantile, gap_low, gap_high: How far the risk of n test samples may be from the true
            one, with the interval of that distance.
        gap_quantile_paper: The same quantile by the paper's noisier method.
        gap_unreliable: The test set is too small, for its tails, to trust that interval.
        accuracy_gap_quantile: Like `gap_quantile`, for the accuracy.
        samples_needed, samples_needed_low, samples_needed_high: The size of a test set whose gap
            is the tolerance, with its range.
        mi_bound: The mean KL to the prior.
        mi_bound_of: What `mi_bound` bounds: `I(X;U)`, or `I(X;U|Y)` if the prior sees the label.
        mi_lower, mi_upper: Estimates of I(X;U), from below and from above.
        mi_conditional_lower, mi_conditional_upper: The same for I(X;U|Y).
        mi_label: An estimate of I(U;Y) from below.
        mi_samples: How many samples these estimates used.
        mi_saturated: `mi_lower` is near its ceiling, so the information may be far above it.
        theorem_total: Theorem 1 as printed, which is no certificate.
        hellinger: The distance from the decoder to the best one for its encoder.
        best_cells: The number of cells of the best quantisation.
        finite_bound: An estimate of a bound on the gap that is finite for every encoder.
    """

    risk: float
    risk_low: float | None = None
    risk_high: float | None = None
    accuracy: float
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    entropy: float | None = None
    calibration_error: float | None = None
    loss_std: float
    pool_size: int
    pool_groups: int | None = None

    gap_quantile: float | None = None
    gap_quantile_paper: float | None = None
    gap_low: float | None = None
    gap_high: float | None = None
    gap_unreliable: bool | None = None
    accuracy_gap_quantile: float | None = None
    samples_needed: int | None = None
    samples_needed_low: int | None = None
    samples_needed_high: int | None = None

    mi_bound: float | None = None
    mi_bound_of: str | None = None
    mi_lower: float | None = None
    mi_upper: float | None = None
    mi_conditional_lower: float | None = None
    mi_conditional_upper: float | None = None
    mi_label: float | None = None
    mi_samples: int | None = None
    mi_saturated: bool | None = None

    theorem_total: float | None = None
    hellinger: float | None = None
    best_cells: int | None = None
    finite_bound: float | None = None

    losses: Tensor = field(repr=False)
    """Each sample's loss (eq 2), on the CPU, in the order of the batches."""
    correct: Tensor = field(repr=False)
    """Whether each sample was classified rightly."""
    groups: np.ndarray | None = field(repr=False)
    """Each sample's group. For tokens that is the number of their sequence, if none was given."""
    of_tokens: bool = field(repr=False)
    """Whether the samples are the tokens of sequences."""
    settings: MeasureSettings = field(repr=False)
    """Those that it was measured with."""
    parts: dict[str, Any] = field(default_factory=dict, repr=False)

    def __repr__(self) -> str:
        lines = self._error_bars()
        if self.mi_bound is not None:
            lines.append(f"{self.mi_bound_of} is at most {self.mi_bound:.3g} nats (mi_bound).")
        if self.mi_lower is not None:
            lines.append(f"I(X;U) is estimated at {self.mi_lower:.3g} to {self.mi_upper:.3g} nats.")
            lines.append(
                f"Of that, {self.mi_label:.3g} or more is about the label, and I(X;U|Y) is "
                f"{self.mi_conditional_lower:.3g} to {self.mi_conditional_upper:.3g}."
            )
        if self.finite_bound is not None:
            lines.append(f"The finite bound on the gap is {self.finite_bound:.3g}.")
        return "\n".join(lines)

    def _error_bars(self) -> list[str]:
        pool, level = self._size(self.pool_size), level_of(self.settings.delta)
        if self.samples_needed_low is None or self.samples_needed_high is None:
            return [
                f"Risk {self.risk:.4g} nats and accuracy {self.accuracy:.4g}, from {pool}.",
                "There are no error bars: one group says nothing of how groups differ.",
            ]
        lines = [
            f"Risk {self.risk:.4g} nats ({level} interval {self.risk_low:.4g} to "
            f"{self.risk_high:.4g}), from {pool}.",
            f"Accuracy {self.accuracy:.4g} ({self.accuracy_low:.4g} to {self.accuracy_high:.4g}).",
            f"Gap {self.gap_quantile:.3g} ({self.gap_low:.3g} to {self.gap_high:.3g}): {level} of "
            f"test sets of n = {self._size(self.settings.n)} are that near the true risk.",
            f"A gap of {self.settings.tolerance:g} takes "
            f"{self._size(self.samples_needed_low, self.samples_needed_high)}.",
        ]
        doubt = "The test set is too small, for its tails, to trust the gap's interval."
        return [*lines, doubt] if self.gap_unreliable else lines

    def _size(self, *ends: int) -> str:
        text = " to ".join(f"{end:,}" for end in dict.fromkeys(ends))
        text += " tokens" if self.of_tokens else " samples"
        if self.pool_groups is None:
            return text
        groups = dict.fromkeys(in_groups(end, self.pool_size, self.pool_groups) for end in ends)
        plural = "" if list(groups) == [1] else "s"
        return f"{text} in {' to '.join(f'{end:,}' for end in groups)} group{plural}"

    def columns(self) -> dict[str, Cell]:
        """The measures as a flat row, such as for a DataFrame or a logger.

        Returns:
            Each column by its name. The theorem's are there only if it was asked for.

        Examples:
            >>> result = infogap.measure(torch.log, None, [(torch.ones(4, 2), [0, 0, 0, 1])])
            >>> round(result.columns()["risk"], 3)
            0.693
        """
        absent = () if "quantisation" in self.parts else _THEOREM_COLUMNS
        names = [f.name for f in fields(self) if f.repr and f.name not in absent]
        return {name: getattr(self, name) for name in names}

    def details(self) -> dict[str, object]:
        """The estimates and terms behind the columns.

        Returns:
            Nested dicts of plain values, some of which may be infinite.

        Examples:
            >>> x = torch.randn(100, 2)
            >>> encoder = lambda x: torch.distributions.Normal(x, 1)
            >>> result = infogap.measure(encoder, lambda u: u, [(x, x.argmax(1))])
            >>> result.details()["information"]["samples"]
            100
        """
        return deepcopy(self.parts)
