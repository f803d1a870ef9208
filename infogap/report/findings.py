"""The user's result in a few sentences. Every one is computed from the rows."""

import math
from collections.abc import Iterator, Sequence

from infogap.report.best import Model
from infogap.report.curves import CLEAN, grouped
from infogap.report.estimates import (
    guessing_verdict,
    how_to_count_groups,
    risk_change,
    risk_difference,
)
from infogap.report.evidence import Evidence, Finding, Tone
from infogap.report.wording import (
    count,
    interval_text,
    number,
    percent,
    share,
    shorten,
    signed,
    some,
)

_TONES: dict[str | None, Tone] = {"beats": "good", "does worse than": "bad", None: "note"}


def answers(evidence: Evidence) -> list[Finding]:
    """For each data set, how its best model does. These open the page and the terminal's lines."""
    found = [_answer(evidence, standing) for standing in evidence.standings]
    measured = {model.family.setting("dataset") for model in evidence.models}
    for name in dict.fromkeys(
        family.parts[1] for family in evidence.families if family.setting("dataset") not in measured
    ):
        found.append(Finding("bad", f"On {name}, every job failed.", "", "failures"))
    return found


def notes(evidence: Evidence) -> list[Finding]:
    return [*_risk_changes(evidence), *_trouble(evidence)]


def _answer(evidence: Evidence, standing: Sequence[Model]) -> Finding:
    model = standing[0]
    family, curve = model.family, model.curve
    where = evidence.data_name(model) + f" under {curve.name}" * (curve.name != CLEAN)
    encoder, settings = family.parts[0], ", ".join(family.differences)
    if any(it.task == model.task and it.jobs != model.jobs for it in evidence.models):
        name = f"the best model ({', '.join(filter(None, [encoder, settings]))})"
    else:
        name = f"{encoder} ({settings})" if settings else encoder
    verdict = guessing_verdict(curve, model.index)
    result = f"{verdict} guessing" if verdict else f"has a risk of {number(model.mean('risk'))}"
    sentences = [_accuracy(model), *_under_shifts(model), *_lead(evidence, standing)]
    tone = _TONES.get(verdict, "warning")
    return Finding(tone, f"On {where}, {name} {result}.", " ".join(sentences))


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


def _lead(evidence: Evidence, standing: Sequence[Model]) -> Iterator[str]:
    """Chosen on the validation set, the best two can be compared fairly on the test set."""
    best = standing[0]
    rivals = [it for it in standing if it.jobs != best.jobs]  # not itself, measured another way
    if best.chosen_on_test:
        yield "There is no validation set, so it was chosen on the test set, which flatters it."
    elif rivals:
        lead = risk_difference(best.rows, rivals[0].rows)
        verb = "is lower than" if lead.high < 0 else "cannot be told from"
        verb = "is higher than" if lead.low > 0 else verb
        yield (
            f"It was chosen on the validation set. Its test risk {verb} that of the runner-up "
            f"({evidence.name(rivals[0].family)})."
        )


def _under_shifts(model: Model) -> Iterator[str]:
    others = [c for c in model.family.curves if c is not model.curve and c.rows_at(model.index)]
    for verdict, curves in grouped(others, lambda c: guessing_verdict(c, model.index)).items():
        if verdict:
            names = [shorten(curve.name, 40) for curve in curves]
            yield f"It {verdict} guessing on {some(names, 6, ', ')}."


def _risk_changes(evidence: Evidence) -> Iterator[Finding]:
    changes = {
        curve: change
        for model in evidence.best
        for curve in model.family.curves
        if not math.isnan((change := risk_change(curve, model.index)).low)
    }
    clear = [
        f"{evidence.name(curve)}: {signed(it.mean)} ({interval_text(it.low, it.high, signed)})"
        for curve, it in sorted(changes.items(), key=lambda pair: -abs(pair[1].mean))
        if not it.low <= 0 <= it.high
    ]
    if clear:
        part = share(len(clear), len(changes), "case")
        headline = f"A shift changes the risk beyond its error in {part}."
        yield Finding("note", headline, f"{some(clear)}.", "further")
    elif changes:
        headline = "No shift changes the risk beyond its error."
        yield Finding("note", headline, "More test samples might show a change.", "further")


def _trouble(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    total = len({row.job.id for row in rows})
    collapsed = {row.job.id for row in rows if row.measures.get("collapsed")}
    if collapsed:
        headline = f"{share(len(collapsed), total, 'job').capitalize()} collapsed."
        detail = "Such a model's code keeps next to no information. It is never recommended."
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
