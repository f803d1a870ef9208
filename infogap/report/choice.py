"""Which λ to use. The test set has no say in it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from infogap.measures.comparison import difference_interval
from infogap.measures.error_bars import count_groups
from infogap.measures.groups import Totals
from infogap.report.curves import Family, seed_mean
from infogap.report.estimates import mean_over_seeds, shared_delta

LEAST_LEAN, MOST_LEAN = 0.5, 2.0
"""In standard errors of a paired difference. docs/report.md has the trial behind the rule."""
RULE = (
    "Among the λ at which no job collapsed or failed, each is compared with the one of the lowest "
    "validation risk, sample by sample. Among λ that tie, we prefer a larger one, more so if the "
    "best model overfits. The test set has no say."
)


@dataclass(frozen=True)
class Choice:
    index: int | None
    """The place in the family's λ, or None if none can be recommended."""
    remark: str = ""
    rivals: tuple[int, ...] = ()
    """The other λ that the validation set cannot show to be worse than its best."""
    compared: bool = True
    """False if only the validation risks are stored, and not the losses behind them."""


def sound_lambdas(family: Family) -> np.ndarray:
    """The places of those at which no job collapsed or failed."""
    return np.flatnonzero(~(family.collapsed | family.failed).any(axis=1))


@lru_cache(maxsize=256)  # every table and figure asks
def choose_lambda(family: Family) -> Choice:
    sound = sound_lambdas(family)
    if not sound.size:
        return Choice(None, "a job collapsed or failed at every λ")
    if len(family.lambdas) == 1:
        return Choice(0, "the only one")
    risks = seed_mean(family.grid("val_risk"))
    if np.isnan(risks[sound]).all():
        return Choice(None, "there is no validation set")
    best = int(sound[risks[sound] == np.nanmin(risks[sound])][-1])
    if (scores := _validation(family, sound)) is None:
        return Choice(best, _place(family, best), compared=False)
    groups, least = scores[best].get("groups"), scores.pop(best)["losses"]
    close, near = [best], [best]
    lean = _lean(float(seed_mean(family.grid("train_risk")[best])), float(risks[best]))
    for index, losses in ((index, it["losses"]) for index, it in scores.items()):
        if len(losses) < 2 or count_groups(groups) == 1:  # which shows no spread at all
            close.append(index)
            continue
        # The best was picked from all of them, so every pair has had its chance to mislead.
        delta = shared_delta(family.setting("gap.delta"), math.comb(len(sound), 2))
        if difference_interval(losses, least, groups, delta=delta).low <= 0:
            close.append(index)
            excess = Totals.of(losses - least, groups)
            error = excess.residuals.std(ddof=1) / math.sqrt(len(excess.sizes))
            near += [index] if excess.mean <= lean * error else []
    chosen = max(near)
    return Choice(chosen, _place(family, chosen), tuple(sorted(set(close) - {chosen})))


def _lean(train_risk: float, val_risk: float) -> float:
    """A model that fits its training set far better makes rare, confident errors.

    A small validation set has often met none, and flatters it. For others, only a little is free.
    """
    overfit = 1 - train_risk / val_risk if train_risk < val_risk else 0
    return max(LEAST_LEAN, MOST_LEAN * overfit**2)


def _validation(family: Family, indices: np.ndarray) -> dict[int, dict[str, Any]] | None:
    """Each λ's validation losses, or None if a job lacks its own."""
    found = {}
    for index in map(int, indices):
        rows = [row for row in family.rows if row.settings["lambda"] == family.lambdas[index]]
        jobs = {row.job.id: row.job for row in rows}  # Merged folders may each hold the job.
        try:
            stored = [jobs[name].validation() for name in sorted(jobs)]
        except OSError:  # The report names the damaged file.
            return None
        if None in stored:
            return None
        found[index] = mean_over_seeds([it for it in stored if it is not None])
    return found


def _place(family: Family, index: int) -> str:
    ends = {0: "smallest tried", len(family.lambdas) - 1: "largest tried"}
    return ends.get(index, "") if family.lambdas[index] else ""


def doubt(family: Family) -> str:
    """What the validation set leaves open about the chosen λ, as a phrase."""
    choice = choose_lambda(family)
    if not choice.compared:
        return "could not be compared with the others, as no validation losses are stored"
    names = [family.lambda_name(index) for index in choice.rivals]
    if len(names) == len(family.lambdas) - 1 > 1:
        return "cannot be told from any other"
    return f"cannot be told from {', '.join(names)}" if names else ""
