"""What to try next, where no model is shown to beat guessing."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from infogap.report.best import Model
from infogap.report.curves import grouped
from infogap.report.estimates import estimate, guessing_verdict, pool_text
from infogap.report.evidence import Evidence
from infogap.store.results import Row

_HARDLY_LEARNT = 0.8
"""A training risk above this share of the risk of guessing."""
_USUAL_LAMBDA = 1e-3


@dataclass(frozen=True)
class Step:
    text: str
    setting: str = ""
    """For the sweep's command, in place of any value that it had."""


def next_steps(evidence: Evidence) -> list[Step]:
    """Each is named after its data set, if there are several."""
    leaders = grouped((standing[0] for standing in evidence.standings), evidence.data_name)
    measured = {model.family.parts[1] for model in evidence.models}
    by_data = grouped(evidence.families, lambda family: family.parts[1])
    found = {
        name: [] if any(map(_works, models)) else list(_after_guessing(models[0]))
        for name, models in leaders.items()
    } | {
        name: list(_after_failures([row for family in families for row in family.rows]))
        for name, families in by_data.items()
        if name not in measured
    }
    return [
        Step(f"{name}: " * (len(found) > 1) + step.text, step.setting)
        for name, steps in found.items()
        for step in steps
    ]


def _works(model: Model) -> bool:
    if (verdict := guessing_verdict(model.curve, model.index)) is None:
        return not model.family.collapsed[model.index].all()
    return verdict == "beats"


def _after_failures(rows: list[Row]) -> Iterator[Step]:
    diverged = [row for row in rows if "training diverged" in str(row.failure)]
    if rates := [row.settings["encoder.lr"] for row in diverged if row.settings.get("encoder.lr")]:
        rate = min(min(rates) / 10, 1e-3)
        yield Step("Training diverged. Lower the learning rate.", f"encoder.lr={rate:.3g}")
    if len(rates) < len(rows):
        yield Step("Mend the cause of the failures, and run the same command again.")


def _after_guessing(model: Model) -> Iterator[Step]:
    family, row = model.family, model.rows[0]
    risk, guessing = estimate(model.curve, model.index, "risk"), model.mean("baseline_risk")
    trained, guessed = model.mean("train_risk"), model.mean("train_baseline_risk")
    collapsed = family.collapsed[model.index].any()
    idle = collapsed or trained > _HARDLY_LEARNT * (guessing if math.isnan(guessed) else guessed)
    if idle and family.lambdas[0] > (0 if collapsed else _USUAL_LAMBDA):
        smaller = min(family.lambdas[0] / 10, _USUAL_LAMBDA)
        text = "A large λ can keep a model from using its input. Try a smaller one."
        yield Step(text, f"lambda={smaller:.3g}")
    if risk.mean < guessing and not math.isnan(risk.high) and not collapsed:
        yield Step(
            f"Its risk is under that of guessing, but {pool_text(row.measures)} are too few to "
            "be sure. Test it on more."
        )
    if idle:
        text, epochs = "It has learnt little even of its training set.", row.settings["epochs"]
        if model.mean("kept_epoch") < epochs / 2:  # More epochs would give the same model.
            yield Step(f"{text} Early stopping found no gain in training for longer.")
        else:
            yield Step(f"{text} Train for longer.", f"epochs={4 * epochs}")
        yield Step("Check that the label is the right one, and that the inputs can tell it.")
    elif trained < risk.mean / 2 or family.overfitted[model.index].any():
        text = "It does far better on its training set than on new samples."
        larger = max(10 * family.lambdas[model.index], 0.01)
        if any(it < 2 * larger for it in family.lambdas[model.index + 1 :]):
            yield Step(f"{text} A larger λ did not help, so try more data or a smaller model.")
        elif family.has_lambda:
            yield Step(f"{text} Regularise it more.", f"lambda={larger:.3g}")
        elif row.settings.get("encoder.dropout") == 0:
            setting = f"encoder={shlex.quote(row.settings['encoder'])} encoder.dropout=0.3"
            yield Step(f"{text} Regularise it.", setting)
        else:
            yield Step(f"{text} Regularise it, or make it smaller.")
    if row.settings["train_size"] < sum(row.data.get("class_counts", {}).get("train", ())):
        yield Step("It was trained on a part of the data. Use all of it.", "train_size=all")
