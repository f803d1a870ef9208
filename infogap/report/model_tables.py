"""Tables with a line for each model and test set. A doubtful number is marked where it stands."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple
from itertools import zip_longest

from infogap.report.best import Model
from infogap.report.cells import Cell, Table, by_model
from infogap.report.curves import Curve, seed_mean
from infogap.report.estimates import (
    Estimate,
    estimate,
    guessing_verdict,
    has_error_bars,
    pool_text,
    risk_change,
    samples_needed,
)
from infogap.report.evidence import Evidence
from infogap.report.wording import (
    TIED,
    count,
    interval_text,
    level_text,
    number,
    percent,
    printable,
    setting_text,
    share,
    signed,
    some,
)

FEWEST_SAMPLES, FEWEST_GROUPS = 30, 10
"""The smallest test sets on which docs/error-bars.md tries the intervals."""

ON_TEST = "Chosen on the test set, as there is no validation set, so it looks better than it is."
COLLAPSED = "Collapsed{}: one draw of its noisy code says next to nothing of the input."
OVERFITTED = "Overfitted{}: most of its gain over guessing is lost on samples that it has not seen."
IMPROVING = "Still improving when its training ended: raise epochs."
LIKE_THE_BEST = "Its test risk cannot be told from the best model's."
SEEDS_FAILED = "Some seeds failed, and the mean leaves them out."
NO_INTERVAL = "No interval: the samples are one group, or their groups were not stored."
FEW = (
    f"With under {FEWEST_SAMPLES} test samples or {FEWEST_GROUPS} groups, the interval may be "
    "too narrow."
)
ROUGH = "A rough figure: the test set is too small to show how often large losses occur."
NEW_CLASS = "A test class never occurs in training, so the risk of guessing is infinite."

_VERDICTS = {
    "beats": ("better", "good"),
    "is not shown to beat": ("unclear", "warning"),
    "does worse than": ("worse", "bad"),
}
_MAIN = ("Risk", "Accuracy", "Against guessing", "Test samples needed")
_FURTHER = ("Change of risk", "Gap", "Train-test gap")


def main_table(evidence: Evidence, *, best_first: bool = False) -> Table:
    """The best model of each kind under every shift."""
    ranks = zip_longest(*evidence.standings)
    models = [it for rank in ranks for it in rank if it] if best_first else evidence.best
    return _table(evidence, models, _MAIN)


def main_title(evidence: Evidence) -> str:
    """For a paper, where the page's sentences do not stand beside the table."""
    data = some(list(dict.fromkeys(model.family.parts[1] for model in evidence.best)), 3, ", ")
    swept = any(len(family.lambdas) > 1 for family in evidence.families)
    if not swept and len(evidence.models) == len(evidence.best):
        validated = any(
            rivals and not it.chosen_on_test for it, rivals in evidence.contests.items()
        )
        return f"Test results on {data}." + " The validation set chose the best." * validated
    if all(math.isnan(model.mean("val_risk")) for model in evidence.best):
        return f"The best model of each kind on {data}, chosen on the test set."
    marked = " unless marked" * any(model.chosen_on_test for model in evidence.best)
    return f"The best model of each kind on {data}, chosen on the validation set{marked}."


def main_caption(evidence: Evidence) -> str:
    families = evidence.families
    level = level_text({family.setting("gap.delta") for family in families})
    tolerance = setting_text("gap.tolerance", {it.setting("gap.tolerance") for it in families})
    return (
        "Risk is the mean test cross-entropy in nats, so lower is better. Guessing predicts the "
        "class frequencies, and “vs” gives its risk. The ranges under a number are "
        f"{level} intervals. The samples needed are those that fix the risk within {tolerance}: "
        "plan for the upper figure."
        + " λ is the weight of the regularisation." * any(it.has_lambda for it in families)
        + " Numbers are means over seeds." * any(len(it.seeds) > 1 for it in families)
    )


def further_table(evidence: Evidence) -> Table:
    """Every family, also those that the main table leaves out, and what it has no room for."""
    first = _MAIN if len(evidence.models) > len(evidence.best) else _MAIN[:1]
    return _table(evidence, evidence.models, (*first, *_FURTHER))


def _table(evidence: Evidence, models: Sequence[Model], headings: Sequence[str]) -> Table:
    def line(model: Model, curve: Curve) -> list[Cell]:
        if rows := curve.rows_at(model.index):
            cells = [_COLUMNS[heading](model, curve) for heading in headings]
            return [Cell(curve.name, pool_text(rows[0].measures)), *cells]
        state = "failed" if model.family.failed[model.index].any() else "not measured"
        return [Cell(curve.name), Cell(state, tone="warning"), *[Cell()] * (len(headings) - 1)]

    winners = {it.family: it for it in evidence.contests}  # which know if the test set chose them
    models = [winners.get(it.family, it) for it in models]
    lines = [(_name(evidence, it), [line(it, c) for c in it.family.curves]) for it in models]
    return by_model(headings, lines)


def _name(evidence: Evidence, model: Model) -> Cell:
    family, index = model.family, model.index
    seeds = int(family.present[index].sum())
    folders = [printable(it.origins["folder"]) for it in model.rows if "folder" in it.origins]
    remarks = {
        f"λ = {family.lambda_name(index)}": family.has_lambda,
        count(seeds, "seed"): seeds > 1,
        f"from {some(list(dict.fromkeys(folders)))}": folders,
    }
    doubts = {}
    for text, jobs in ((COLLAPSED, family.collapsed), (OVERFITTED, family.overfitted)):
        marked = int(jobs[index].sum())
        doubts[text.format(f" in {share(marked, seeds, 'seed')}" * (marked < seeds))] = marked > 0
    best, rivals = next(it for it in evidence.contests.items() if it[0].task == model.task)
    doubts[LIKE_THE_BEST] = (model.jobs, TIED) in ((it.jobs, verb) for it, verb in rivals.items())
    doubts[IMPROVING] = model.still_improving
    name = evidence.name(family) + " (best)" * bool(rivals and best.jobs == model.jobs)
    small = ", ".join(filter(remarks.get, remarks))
    return Cell(name, small, doubts=list(filter(doubts.get, doubts)))


def _doubts(model: Model, curve: Curve) -> list[str]:
    """Of every mean over the test samples."""
    rows = curve.rows_at(model.index)
    size, groups = rows[0].measures["pool_size"], rows[0].measures.get("pool_groups")
    barred = all(map(has_error_bars, rows))
    doubts = {
        ON_TEST: model.chosen_on_test,
        SEEDS_FAILED: (model.family.failed[model.index]).any()
        and len(rows) < model.family.present[model.index].sum(),
        NO_INTERVAL: not barred,
        FEW: barred and (size < FEWEST_SAMPLES or (groups or math.inf) < FEWEST_GROUPS),
    }
    return list(filter(doubts.get, doubts))


def _rough(model: Model, curve: Curve) -> list[str]:
    return [ROUGH] * any(row.measures.get("gap_unreliable") for row in curve.rows_at(model.index))


def _estimated(found: Estimate, write: Callable[[float], str], doubts: Sequence[str]) -> Cell:
    if math.isnan(found.mean):
        return Cell()
    return Cell(write(found.mean), interval_text(found.low, found.high, write), doubts=doubts)


def _risk(model: Model, curve: Curve) -> Cell:
    found = _estimated(estimate(curve, model.index, "risk"), number, _doubts(model, curve))
    return found if found.text else Cell("not finite", tone="bad")


def _accuracy(model: Model, curve: Curve) -> Cell:
    return _estimated(estimate(curve, model.index, "accuracy"), percent, _doubts(model, curve))


def _guessing(model: Model, curve: Curve) -> Cell:
    if (verdict := guessing_verdict(curve, model.index)) is None:
        return Cell("unknown", doubts=[NEW_CLASS])
    baseline = float(seed_mean(curve.grid("baseline_risk")[model.index]))
    word, tone = _VERDICTS[verdict]
    return Cell(word, f"vs {number(baseline)}", tone)


def _needed(model: Model, curve: Curve) -> Cell:
    if (needed := samples_needed(curve, model.index)) is None:
        return Cell()
    return Cell(*needed.texts(), doubts=_rough(model, curve))


def _change(model: Model, curve: Curve) -> Cell:
    return _estimated(risk_change(curve, model.index), signed, _doubts(model, curve))


def _gap(model: Model, curve: Curve) -> Cell:
    return _estimated(estimate(curve, model.index, "gap_quantile"), number, _rough(model, curve))


def _train_test_gap(model: Model, curve: Curve) -> Cell:
    ends, trained = astuple(estimate(curve, model.index, "risk")), model.mean("train_risk")
    return _estimated(Estimate(*(end - trained for end in ends)), signed, _doubts(model, curve))


_COLUMNS = dict(
    zip(
        (*_MAIN, *_FURTHER),
        (_risk, _accuracy, _guessing, _needed, _change, _gap, _train_test_gap),
        strict=True,
    )
)
