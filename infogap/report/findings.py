"""The user's result in a few sentences. Every one is computed from the rows."""

import math
from collections.abc import Iterator

from infogap.report.best import Model
from infogap.report.curves import CLEAN, Family
from infogap.report.estimates import guessing_verdict, how_to_count_groups, risk_change
from infogap.report.evidence import Evidence, Finding, Tone
from infogap.report.wording import (
    COMPARISONS,
    UNCOMPARED,
    count,
    number,
    percent,
    rough,
    share,
    shorten,
    some,
    span,
)

COLLAPSE = (
    "One draw of a collapsed model's noisy code says next to nothing of the input. Its accuracy "
    "can still be high, because a prediction averages many draws."
)
_TONES: dict[str | None, Tone] = {"beats": "good", "does worse than": "bad", None: "note"}


def answers(evidence: Evidence) -> list[Finding]:
    """For each data set, how its best model does. These open the page and the terminal's lines."""
    found = [_answer(evidence, best) for best in evidence.contests]
    measured = {model.family.setting("dataset") for model in evidence.models}
    for name in dict.fromkeys(
        family.parts[1] for family in evidence.families if family.setting("dataset") not in measured
    ):
        found.append(Finding("bad", f"On {name}, every job failed.", "", "failures"))
    return found


def notes(evidence: Evidence) -> list[Finding]:
    return [*_risk_changes(evidence), *_trouble(evidence)]


def _answer(evidence: Evidence, model: Model) -> Finding:
    family, curve = model.family, model.curve
    where = evidence.data_name(model) + f" under {curve.name}" * (curve.name != CLEAN)
    name = _named(family)
    if evidence.contests[model]:
        name = f"the best model ({', '.join([family.parts[0], *family.differences])})"
    verdict = guessing_verdict(curve, model.index)
    result = f"{verdict} guessing" if verdict else f"has a risk of {number(model.mean('risk'))}"
    sentences = [_accuracy(model), *_lead(model, evidence.contests[model]), *_under_shifts(model)]
    if sum(evidence.data_name(it) == evidence.data_name(model) for it in evidence.contests) > 1:
        sentences.append("Models with other validation or test inputs are ranked apart.")
    tone = _TONES.get(verdict, "warning")
    return Finding(tone, f"On {where}, {name} {result}.", " ".join(sentences))


def _named(family: Family) -> str:
    return family.parts[0] + f" ({', '.join(family.differences)})" * bool(family.differences)


def _accuracy(model: Model) -> str:
    row = model.rows[0]
    samples = count(row.measures["pool_size"], "test sample")
    text = f"Its accuracy on {samples} is {percent(model.mean('accuracy'))}"
    counts = row.data.get("class_counts")
    # The counts are those of the job's first sweep, whose test set may have been another.
    if model.curve.shift != CLEAN or not counts or sum(counts["test"]) != row.measures["pool_size"]:
        return f"{text}."
    commonest = counts["test"][counts["train"].index(max(counts["train"]))] / sum(counts["test"])
    text += f", where always naming the commonest class gives {percent(commonest)}."
    is_behind = guessing_verdict(model.curve, model.index) not in ("beats", None)
    if is_behind and model.mean("accuracy_low") > commonest:
        text += " But the verdict goes by the risk, in which confident mistakes count most."
    return text


def _lead(best: Model, rivals: dict[Model, str]) -> Iterator[str]:
    if best.chosen_on_test:
        yield "There is no validation set, so it was chosen on the test set, which flatters it."
    elif rivals:
        yield "It was chosen on the validation set."
    for verb in (*COMPARISONS.values(), UNCOMPARED):
        if names := [shorten(_named(it.family), 60) for it in rivals if rivals[it] == verb]:
            yield f"Its test risk {verb} that of {some(names, 4, ', ')}."


def _under_shifts(model: Model) -> Iterator[str]:
    others = [c for c in model.family.curves if c is not model.curve and c.rows_at(model.index)]
    for verdict, verb in COMPARISONS.items():
        names = [shorten(c.name, 40) for c in others if guessing_verdict(c, model.index) == verdict]
        if names:
            yield f"On {some(names, 6, ', ')}, its risk {verb} guessing's."
        if names and verdict == "does worse than":
            yield "Confident mistakes do that, even to a model that is right more often."


def _risk_changes(evidence: Evidence) -> Iterator[Finding]:
    changes = {
        curve: change
        for model in evidence.best
        for curve in model.family.curves
        if not math.isnan((change := risk_change(curve, model.index)).low)
    }
    clear = [
        f"Under {curve.name}, the risk of {evidence.name(curve.family)} "
        f"{'rises' if it.mean > 0 else 'falls'} by {rough(abs(it.mean))} "
        f"({span([abs(it.low), abs(it.high)])})."
        for curve, it in sorted(changes.items(), key=lambda pair: -abs(pair[1].mean))
        if not it.low <= 0 <= it.high
    ]
    if clear:
        headline, *more = shown = clear[:3]
        if len(shown) < len(changes):
            more.append(f"The change is clear in {share(len(clear), len(changes), 'case')}.")
        yield Finding("note", headline, " ".join(more), "further")
    elif changes:
        headline = "No shift changes the risk beyond its error."
        yield Finding("note", headline, "More test samples might show a change.", "further")


def _trouble(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    total = len({row.job.id for row in rows})
    collapsed = {row.job.id for row in rows if row.measures.get("collapsed")}
    if collapsed:
        headline = f"{share(len(collapsed), total, 'job').capitalize()} collapsed."
        detail = f"{COLLAPSE} It is never recommended."
        yield Finding("warning", headline, detail, "results")
    if overfitted := {row.job.id for row in rows if row.measures.get("overfitted")}:
        headline = f"{share(len(overfitted), total, 'job').capitalize()} overfitted."
        detail = (
            "Such a model fits its training set, but loses most of that gain over guessing on "
            "other samples."
        )
        yield Finding("warning", headline, detail, "results")
    if old := [row for row in rows if row.lacks_groups]:
        headline = f"There are no error bars in {share(len(old), len(rows), 'row')}."
        yield Finding("warning", headline, how_to_count_groups(old), "results")
    if alone := [row for row in rows if row.measures.get("pool_groups") == 1]:
        headline = f"The test set is one group in {share(len(alone), len(rows), 'row')}."
        detail = "One group says nothing of how groups differ, so those rows have no error bars."
        yield Finding("warning", headline, detail, "results")
    if failed := {row.job.id for row in rows if row.failure}:
        headline = f"{share(len(failed), total, 'job').capitalize()} failed."
        yield Finding("warning", headline, "Means leave them out.", "failures")
