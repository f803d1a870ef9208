"""Test errors of one λ's models, which the seeds' spread says nothing of."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from infogap.domains import SMALLEST_DELTA
from infogap.measures.comparison import difference_interval
from infogap.measures.error_bars import in_groups
from infogap.measures.gap_interval import samples_needed_range
from infogap.report.curves import CLEAN, Curve, seed_mean
from infogap.report.wording import against_guessing, count, rough_size, span
from infogap.store.job import Record
from infogap.store.results import Row

_TABLE_DEFAULTS = [
    f"encoder.{key}"
    for key in ("units", "hidden", "lr", "input_range", "softplus_shift", "training.head_momentum")
]


@dataclass(frozen=True)
class Estimate:
    """What does not exist is NaN."""

    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan


def estimate(curve: Curve, index: int, measure: str) -> Estimate:
    """The seeds share one test set, so their mean is no surer than each. Its ends are theirs."""
    stem = measure.removesuffix("_quantile")
    names = (measure, f"{stem}_low", f"{stem}_high")
    return Estimate(*(float(seed_mean(curve.grid(name)[index])) for name in names))


@lru_cache(maxsize=256)  # a finding, the advice and two tables ask
def guessing_verdict(curve: Curve, index: int) -> str | None:
    """None if guessing has no finite risk."""
    baseline, rows = float(seed_mean(curve.grid("baseline_risk")[index])), curve.rows_at(index)
    if math.isnan(baseline):
        return None
    if "baseline_losses" in (own := _scores(rows)):
        both, delta = (own["losses"], own["baseline_losses"]), rows[0].settings["gap.delta"]
        excess = difference_interval(*both, own.get("groups"), delta=delta)
        return against_guessing(excess.low, excess.high)
    risk = estimate(curve, index, "risk")  # An older row cannot be paired with guessing.
    return against_guessing(risk.low - baseline, risk.high - baseline)


@lru_cache(maxsize=256)  # a finding and a table both ask
def risk_change(curve: Curve, index: int) -> Estimate:
    """The risk under a shift, or at another site, minus the same models' clean risk."""
    clean = curve.family.curve(CLEAN)
    if clean is None or curve.shift == CLEAN:
        return Estimate()
    by_job = {row.job.id: row for row in clean.rows_at(index)}
    after = [row for row in curve.rows_at(index) if row.job.id in by_job]
    before = [by_job[row.job.id] for row in after]
    return risk_difference(after, before) if after else Estimate()


def risk_difference(after: Sequence[Row], before: Sequence[Row], among: int = 1) -> Estimate:
    """Each side is one model's seeds on one test set. ``among`` so many comparisons share δ."""
    mean = _mean_risk(after) - _mean_risk(before)
    if not ((a := _scores(after)) and (b := _scores(before))):
        return Estimate(mean)
    groups = a.get("groups"), b.get("groups")
    paired = _same_samples(after[0], before[0]) and np.array_equal(*groups)  # type: ignore[arg-type]
    found = difference_interval(
        a["losses"],
        b["losses"],
        groups[0],
        None if paired else groups[1],
        paired,
        shared_delta(after[0].settings["gap.delta"], among),
    )
    return Estimate(mean, found.low, found.high)


def shared_delta(delta: float, among: int) -> float:
    """Each comparison's part of δ, as far as an interval can be worked out for it."""
    return max(delta / among, SMALLEST_DELTA)


def _scores(rows: Sequence[Row]) -> dict[str, Any]:
    """Of one model's seeds. Empty if they can give no interval."""
    if not all(map(has_error_bars, rows)):
        return {}
    try:
        return mean_over_seeds([row.job.scores(row.id) for row in rows])
    except OSError:  # The report names the damaged file.
        return {}


def _mean_risk(rows: Sequence[Row]) -> float:
    return float(np.mean([row.measures["risk"] for row in rows]))


def _same_samples(first: Row, second: Row) -> bool:
    """Names cannot settle it alone: two sites of one size number their rows alike."""
    if first.fingerprints["test_data"] == second.fingerprints["test_data"]:
        return True
    names = first.test_set().get("samples"), second.test_set().get("samples")
    alike = names[0] is not None and np.array_equal(*names)  # type: ignore[arg-type]
    return alike and not site_of(first) and _sites_are_known(first)


def site_of(row: Row) -> str | None:
    """The path of the further test set with which the row's shift starts, if it does."""
    dataset = row.job.brief_config().get("resolved", {}).get("dataset", {})
    return (dataset.get("shifted") or {}).get(row.settings["shift"].split("+")[0].strip())


def _sites_are_known(row: Row) -> bool:
    """The first release kept only the sites of a job's first sweep, and no revision of a row."""
    listed = row.job.brief_config().get("resolved", {}).get("shifts") or ()
    return "revision" in (row.job.row(row.id) or {}) or row.settings["shift"] in listed


def has_error_bars(row: Row) -> bool:
    return not row.failure and not row.lacks_groups and row.measures.get("pool_groups") != 1


def mean_over_seeds(scores: Sequence[Mapping[str, np.ndarray]]) -> dict[str, Any]:
    """Each sample's mean losses, of the kinds that every seed has, and its group."""
    kinds = [name for name in ("losses", "baseline_losses") if all(name in it for it in scores)]
    means = {name: np.mean([it[name] for it in scores], 0, dtype=np.float64) for name in kinds}
    return means | {"groups": scores[0].get("groups")}


@dataclass(frozen=True)
class Needed:
    samples: tuple[int, int]
    groups: tuple[int, int] | None

    def texts(self) -> tuple[str, str]:
        """The samples, and the groups if there are any."""
        return _range(self.samples), f"in {_range(self.groups)} groups" if self.groups else ""


def _range(ends: tuple[int, int]) -> str:
    return span(ends, lambda end: f"{rough_size(end):,}")


def samples_needed(curve: Curve, index: int) -> Needed | None:
    """The range of test sizes that is enough for every seed of one λ."""
    rows = list(filter(has_error_bars, curve.rows_at(index)))
    if not rows:
        return None
    try:
        low, high = (int(max(ends)) for ends in zip(*map(_needed_by, rows), strict=True))
    except OSError:  # The report names the damaged file.
        return None
    size, groups = rows[0].measures["pool_size"], rows[0].measures.get("pool_groups")
    both = (in_groups(low, size, groups), in_groups(high, size, groups))
    return Needed((low, high), both if groups else None)


def _needed_by(row: Row) -> tuple[int, int]:
    if "samples_needed_low" in row.measures:
        return row.measures["samples_needed_low"], row.measures["samples_needed_high"]
    # The first release stored no range. It is too slow to work out for every row that is read.
    settings = row.settings["gap.tolerance"], row.settings["gap.delta"]
    return samples_needed_range(row.job.losses(row.id), *settings)


def pool_text(measures: Record) -> str:
    groups = measures.get("pool_groups")
    return count(measures["pool_size"], "sample") + (
        f" in {count(groups, 'group')}" if groups else ""
    )


def how_to_count_groups(rows: Sequence[Row]) -> str:
    """For rows that `Row.lacks_groups`. A sweep only finds their jobs under their own settings."""
    found = dict.fromkeys((row.settings["encoder"], *_earlier_defaults(row)) for row in rows)
    several = len({tuple(settings) for _, *settings in found}) > 1
    lines = [[f"encoder={encoder}"] * several + settings for encoder, *settings in found]
    return (
        "An earlier version measured them with no regard to their groups. To measure them by "
        f"group, with no training, run their sweep again with{' each line of' * several}:\n"
    ) + "\n".join(dict.fromkeys(map(shlex.join, lines)))


def _earlier_defaults(row: Row) -> list[str]:
    """A first release's job's values of the settings whose defaults have changed since."""
    settings = ["early_stopping=false"]
    if row.data["kind"] == "table":
        settings.append("dataset.equal_rows=independent")
    if "dataset.label" in row.settings and row.settings["encoder"] in ("vae", "lognormal", "rbm"):
        values = {key: row.settings[key] for key in _TABLE_DEFAULTS if key in row.settings}
        settings += [f"{key}={'null' if it is None else it}" for key, it in values.items()]
    return settings
