"""The results in plain sentences."""

import math
from collections.abc import Iterator, Sequence

from infogap.evaluate.estimates import Estimate, Part, Row
from infogap.evaluate.request import Request
from infogap.evaluate.samples import Samples
from infogap.measures.error_bars import in_groups
from infogap.measures.intervals import Interval
from infogap.report.wording import against_guessing, count, rough_size


def sentences(samples: Samples, parts: list[Part], request: Request) -> Iterator[str]:
    yield from samples.notes
    for part in parts:
        title = "In all" if part.subset is None else f"Where {request.by} is {part.subset}"
        groups = "" if part.groups is None else f" in {count(part.groups, 'group')}"
        yield f"\n{title}: {count(part.size, 'sample')}{groups}"
        for estimate in part.estimates:
            yield f"  {estimate.model.name}"
            yield from (f"    {line}" for line in _estimate(estimate, part, request))
        for metric, pairs in part.comparisons.items():
            jointly = len(pairs) > 1 or part.subset is not None
            yield f"  Differences in {metric.name}{', with intervals that hold jointly' * jointly}"
            yield from (f"    {_pair(pair, part, request)}" for pair in pairs)


def _estimate(estimate: Estimate, part: Part, request: Request) -> Iterator[str]:
    for metric, interval in estimate.intervals.items():
        yield f"The {metric.name} is {interval if interval.mean < math.inf else 'infinite'}."
    excess = estimate.over_guessing
    if excess is not None and (verdict := against_guessing(excess.low, excess.high)) != "beats":
        yield f"It {verdict} guessing, whose cross-entropy is {part.baseline:.3f}."
    if needed := estimate.needed:
        name = next(iter(estimate.intervals)).name
        size = _size(part, needed["samples_needed_low"], needed["samples_needed_high"])
        yield f"To know the {name} within ±{request.tolerance:g} takes {size}."


def _pair(pair: Row, part: Part, request: Request) -> str:
    a, b, difference, low, high = (pair[key] for key in ("a", "b", "difference", "low", "high"))
    if pair["winner"]:
        least, most = sorted((abs(low), abs(high)))
        lead = Interval(abs(difference), least, most, request.delta)
        return f"{pair['winner']} is better than {b if pair['winner'] == a else a} by {lead}."
    found = Interval(difference, low, high, request.delta)
    text = f"The data cannot tell {a} from {b}: {a} minus {b} is {found}."
    if pair["samples_needed"] < math.inf:
        text += f" To show that difference takes {_size(part, pair['samples_needed'])}."
    return text


def _size(part: Part, *ends: int) -> str:
    groups = [in_groups(end, part.size, part.groups) for end in ends]
    return _rounded(ends, "sample") + (f" in {_rounded(groups, 'group')}" if part.groups else "")


def _rounded(ends: Sequence[int], thing: str) -> str:
    low, high = rough_size(ends[0]), rough_size(ends[-1])
    return f"{'about' if low == high else f'{low:,} to'} {count(high, thing)}"
