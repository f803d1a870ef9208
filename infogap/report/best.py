"""The best model of each kind. Only where there is no validation set does the test set choose."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from infogap.report.choice import choose_lambda, sound_lambdas
from infogap.report.curves import Curve, Family, grouped, seed_mean
from infogap.store.results import Row

FEW_LINES = 12
"""A table no longer than this has room for every model."""
MOST_LINES = 24
"""In a longer table, the amount and quality of the training data no longer set kinds apart."""
_LATE_GAIN = 0.02
"""Nats of validation risk, over the last quarter of the epochs."""
_METHOD = ("dataset", "encoder", "objective", "backbone")
_TRAINING_DATA = ("training_data", "train_size", "label_noise", "subset_seed")


@dataclass(frozen=True)
class Model:
    """One λ of a family, with all its seeds."""

    family: Family
    index: int
    chosen_on_test: bool = False

    @property
    def curve(self) -> Curve:
        """The first test set with a result, which is the clean one if that was measured."""
        return next(curve for curve in self.family.curves if curve.rows_at(self.index))

    @property
    def rows(self) -> list[Row]:
        return self.curve.rows_at(self.index)

    @cached_property
    def jobs(self) -> frozenset[str]:
        return frozenset(row.job.id for row in self.rows)

    @cached_property
    def task(self) -> Hashable:
        """Models with the same task are validated and tested on the same samples."""
        row = self.rows[0]
        return row.settings["dataset"], row.settings.get("val_size"), row.fingerprints["test_data"]

    @property
    def still_improving(self) -> bool:
        """It kept one of its last epochs, and they still gained on the validation set."""
        if not self.mean("kept_epoch") > 0.9 * self.rows[0].settings["epochs"]:
            return False
        try:
            logged = [row.job.curves()["train"].get("val_risk", []) for row in self.rows]
        except OSError:  # The report names the damaged file.
            return False
        least = [np.fmin.accumulate(np.array(it, float)) for it in logged if len(it) > 1]
        gains = [it[3 * len(it) // 4 - 1] - it[-1] for it in least]
        return bool(gains and np.mean(gains) > _LATE_GAIN)

    def mean(self, measure: str) -> float:
        return float(seed_mean(self.curve.grid(measure)[self.index]))


def ranked(models: Sequence[Model]) -> list[Model]:
    """From the best. A model of which a seed collapsed or failed comes after the others."""
    on_test = all(math.isnan(model.mean("val_risk")) for model in models)

    def place(model: Model) -> tuple[bool, float]:
        risk = model.mean("risk" if on_test else "val_risk")
        return model.index not in sound_lambdas(model.family), np.nan_to_num(risk, nan=math.inf)

    if on_test and len({model.jobs for model in models}) > 1:
        models = [replace(model, chosen_on_test=True) for model in models]
    return sorted(models, key=place)


def family_model(family: Family) -> Model | None:
    """At its chosen λ, or else at its least bad one. None if every job failed."""
    if (index := choose_lambda(family).index) is not None:
        return Model(family, index)
    places = range(len(family.lambdas))
    measured = [Model(family, i) for i in places if any(c.rows_at(i) for c in family.curves)]
    return ranked(measured)[0] if measured else None


def shown_lambda(family: Family) -> int:
    """The λ of the figures that show only one, which is that of the tables."""
    return model.index if (model := family_model(family)) else 0


def best_models(models: Sequence[Model]) -> list[Model]:
    """Among the families' models, which may differ in any setting of their training."""
    if _lines(models) <= FEW_LINES:
        return list(models)
    for apart in ((*_METHOD, *_TRAINING_DATA), _METHOD):
        kinds = grouped(models, partial(_kind, apart=apart))
        best = [ranked(kind)[0] for kind in kinds.values()]
        if _lines(best) <= MOST_LINES:
            break
    return best


def _lines(models: Sequence[Model]) -> int:
    return sum(len(model.family.curves) for model in models)


def _kind(model: Model, apart: Sequence[str]) -> Hashable:
    """Only a model that was measured alike, under all the same shifts, can stand for another."""
    family = model.family
    measuring = sorted(it for it in family.rows[0].settings if it.startswith(("gap.", "measure.")))
    tests = frozenset(row.fingerprints["test_data"] for row in family.rows)
    return model.task, tests, *map(family.setting, (*apart, *measuring))
