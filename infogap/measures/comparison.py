"""Whether one model's risk is lower than another's, from their losses on the same samples."""

import math
from collections.abc import Hashable, Mapping
from functools import cache
from itertools import combinations
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from infogap.domains import check_delta
from infogap.errors import InputError
from infogap.measures.dirichlet import expectation
from infogap.measures.groups import Floats, Totals, group_codes, in_order_of, is_series
from infogap.measures.intervals import (
    Interval,
    LossKind,
    beyond_largest,
    interval_of,
    mean_excess,
    negated,
    upper_end,
)

if TYPE_CHECKING:
    import pandas as pd

Name = TypeVar("Name", bound=Hashable)

LEAST_TAIL_NATS = 0.25  # models that agree on every sample so far may still differ on the next
POWER = 0.8
OUT_OF_REACH = 10**15
COLUMNS = ["a", "b", "difference", "low", "high", "winner", "samples_needed"]


def difference_interval(
    a: ArrayLike,
    b: ArrayLike,
    groups: ArrayLike | None = None,
    other_groups: ArrayLike | None = None,
    paired: bool = True,
    delta: float = 0.05,
    loss_range: float | tuple[float, float] | None = None,
    *,
    cross_entropy: bool = True,
) -> Interval:
    """Where the true mean(a) - mean(b) lies.

    Args:
        a, b: Losses, as for `risk_interval`.
        groups: The groups of ``a``, and of ``b`` too if they are paired.
        other_groups: The groups of ``b``, if they are not paired.
        paired: True for the same samples under two models or conditions. False for two
            independent test sets, such as two sites.
        delta, loss_range, cross_entropy: As for `risk_interval`.

    Returns:
        The difference as ``mean``, and the interval's ends ``low`` and ``high``.

    Examples:
        >>> a, b = [True] * 30 + [False] * 70, [True] * 10 + [False] * 90  # two models' errors
        >>> print(infogap.difference_interval(a, b))
        0.200 (95% interval 0.113 to 0.292)
    """
    kind, delta = LossKind.of(loss_range, cross_entropy, a, b), check_delta(delta)
    if paired:
        if other_groups is not None:
            raise InputError("other_groups is for paired=False. Paired samples share groups.")
        pools, codes = _matched({"a": a, "b": b}, groups, kind)
        return _paired(Totals.by_code(pools["a"] - pools["b"], codes), kind, delta)
    first, second = (
        interval_of(losses, of, kind, delta) for losses, of in ((a, groups), (b, other_groups))
    )
    # Independent errors add in squares. Taking each side apart keeps the intervals' skew.
    mean = first.mean - second.mean
    below = math.hypot(first.mean - first.low, second.high - second.mean)
    above = math.hypot(first.high - first.mean, second.mean - second.low)
    return Interval(mean, mean - below, mean + above, delta)


def compare(
    losses_by_name: "Mapping[Name, ArrayLike] | pd.DataFrame",
    groups: ArrayLike | None = None,
    delta: float = 0.05,
    loss_range: float | tuple[float, float] | None = None,
    *,
    cross_entropy: bool = True,
) -> "pd.DataFrame":
    """Compare each pair of models on the same test samples. The intervals hold jointly.

    The time grows as the square of the number of models.

    Args:
        losses_by_name: Each model's losses, in a dict or as the columns of a DataFrame. Series are
            matched by their index, and anything else by position.
        groups, delta, loss_range, cross_entropy: As for `risk_interval`.

    Returns:
        A row for each pair, with the names `a` and `b`; the `difference` a - b, from `low` to
        `high`; the ``winner``, whose loss is lower, or "" when the data cannot tell; and the
        ``samples_needed`` to find a winner in 80% of test sets if the true difference is the one
        seen, which is infinite when that is 0.

    Examples:
        >>> errors = {"old": [True] * 30 + [False] * 70, "new": [True] * 10 + [False] * 90}
        >>> infogap.compare(errors).round(2)
             a    b  difference   low  high winner  samples_needed
        0  old  new         0.2  0.11  0.29    new            49.0
    """
    import pandas as pd  # slow to import, and `difference_interval` does without

    if not isinstance(losses_by_name, Mapping | pd.DataFrame):
        raise InputError('compare takes each model\'s losses by name: {"a": losses, "b": losses}.')
    named = dict(losses_by_name.items())
    if len(named) < len(losses_by_name.keys()):
        raise InputError("Two of the columns to compare have the same name.")
    if len(named) < 2:
        raise InputError(f"compare needs at least two models, not {len(named)}.")
    if "" in named:
        raise InputError('A model cannot be named "", which stands for no winner.')
    kind = LossKind.of(loss_range, cross_entropy, *named.values())
    pools, codes = _matched(named, groups, kind)
    shared = check_delta(delta) / math.comb(len(pools), 2)
    rows = []
    for a, b in combinations(pools, 2):
        totals = Totals.by_code(pools[a] - pools[b], codes)
        found = _paired(totals, kind, shared)
        winner = a if found.high < 0 else b if found.low > 0 else ""
        needed = _samples_to_resolve(totals, kind, shared)
        rows.append((a, b, found.mean, found.low, found.high, winner, needed))
    return pd.DataFrame(rows, columns=COLUMNS)


def _matched(named: dict[Any, Any], groups: Any, kind: LossKind) -> tuple[dict[Any, Floats], Any]:
    """Each model's losses on the same samples in the same order, and those samples' groups."""
    leader = next((name for name in named if is_series(named[name])), next(iter(named)))
    reference, pools = named[leader], {}
    for name, losses in named.items():
        try:
            pools[name] = kind.checked(in_order_of(reference, losses, "it"))
        except InputError as error:
            raise InputError(f"In {name!r}: {error}") from error
    for name, losses in named.items():
        if len(losses) != len(reference):
            raise InputError(
                f"Paired losses must be of the same samples, but {leader!r} has "
                f"{len(reference)} and {name!r} has {len(losses)}."
            )
        if not np.array_equal(_masked(losses), _masked(reference)):
            raise InputError(f"{leader!r} and {name!r} must have the same samples masked.")
    return pools, group_codes(groups, reference)


def _masked(losses: Any) -> Any:
    return np.flatnonzero(losses.mask if np.ma.isMaskedArray(losses) else False)


def _unseen_above(differences: Floats, kind: LossKind) -> Floats | float:
    if kind.bounded:
        return kind.most - kind.least
    if len(differences) == 1:  # one sample, or one group, shows nothing of how they vary
        return math.inf
    if not kind.cross_entropy:
        return beyond_largest(differences)
    # Either model may make the next confident error, so both signs tell of its size.
    return beyond_largest(differences, LEAST_TAIL_NATS + mean_excess(np.abs(differences)))


def _paired(differences: Totals, kind: LossKind, delta: float) -> Interval:
    low, high = (
        upper_end(side, _unseen_above(side.as_samples, kind), delta)
        for side in (negated(differences), differences)
    )
    return Interval(differences.mean, -low, high, delta)


def _samples_to_resolve(differences: Totals, kind: LossKind, delta: float) -> float:
    """The size at which the interval's nearer end clears 0 in `POWER` of the test sets.

    That end is taken from the weighted mean's first two moments. Without the unseen point this is
    the usual ((z + z')·σ / difference)².
    """
    if differences.mean == 0:
        return math.inf
    # The winner is put first, so that it is the upper end which must stay under 0.
    totals = differences if differences.mean < 0 else negated(differences)
    ascending, std, lead = np.sort(totals.as_samples), float(totals.residuals.std()), -totals.mean
    score, power = -float(special.ndtri(delta / 2)), float(special.ndtri(POWER))

    @cache
    def unseen_among(count: int) -> Floats | float:
        typical = ascending[((np.arange(count) + 0.5) * (len(ascending) / count)).astype(int)]
        return _unseen_above(typical, kind) + lead

    def resolves(count: int) -> bool:
        unseen = unseen_among(min(count, len(ascending)))
        margin = expectation(unseen) + score * math.sqrt(
            count * std**2 + 2 * expectation(unseen**2)
        )
        return margin + power * std * math.sqrt(count) <= lead * (count + 1)

    short, enough = 1, 2
    while not resolves(enough):
        if enough > OUT_OF_REACH:
            return math.inf
        short, enough = enough, 4 * enough
    while enough - short > max(1, enough // 100):
        middle = (short + enough) // 2
        short, enough = (short, middle) if resolves(middle) else (middle, enough)
    return float(math.ceil(enough * totals.mean_size))
