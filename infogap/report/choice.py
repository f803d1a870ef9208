"""Which λ to use. The test set has no say in it."""

from dataclasses import dataclass

import numpy as np

from infogap.report.curves import Curve, Family, seed_mean

RULE = (
    "The chosen λ has the lowest validation risk, averaged over seeds, among the λ at which no "
    "job collapsed or failed. A tie goes to the larger λ. The test set has no say."
)


@dataclass(frozen=True)
class Choice:
    index: int | None
    """The place in the family's λ, or None if none can be recommended."""
    remark: str = ""


def _sound(family: Family) -> np.ndarray:
    return np.flatnonzero(~(family.collapsed | family.failed).any(axis=1))


def choose_lambda(family: Family) -> Choice:
    sound = _sound(family)
    if not sound.size:
        return Choice(None, "a job collapsed or failed at every λ")
    if len(family.lambdas) == 1:
        return Choice(0, "the only one")
    risks = seed_mean(family.grid("val_risk"))[sound]
    if np.isnan(risks).all():
        return Choice(None, "there is no validation set")
    best = int(sound[risks == np.nanmin(risks)][-1])
    ends = {0: "smallest tried", len(family.lambdas) - 1: "largest tried"}
    return Choice(best, ends.get(best, "") if family.lambdas[best] else "")


def samples_needed(curve: Curve, index: int) -> int | None:
    """Enough test samples for every seed of one λ."""
    needed = [row.measures.get("samples_needed") for row in curve.rows_at(index)]
    return max((int(size) for size in needed if size is not None), default=None)


def shown_lambda(family: Family) -> int:
    """The λ of the figures that show only one: the chosen one, or else one from the middle."""
    if (chosen := choose_lambda(family).index) is not None:
        return chosen
    measured = np.flatnonzero(np.isfinite(family.grid("risk")).any(axis=1))
    candidates = next((found for found in (_sound(family), measured) if found.size), [0])
    return int(candidates[(len(candidates) - 1) // 2])
