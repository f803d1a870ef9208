"""What is worked out once, for the sentences and the tables alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from infogap.report.best import Model, best_models, family_model, ranked
from infogap.report.claims import Ranking, ShiftEffect, rank_gap, shift_effects
from infogap.report.curves import Curve, Family, grouped
from infogap.report.estimates import risk_difference
from infogap.report.wording import comparison, printable, shorten
from infogap.store.results import Row

Tone = Literal["good", "bad", "holds", "mixed", "fails", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    tone: Tone
    headline: str
    detail: str
    section: str = ""
    """The part of the page that has more on it."""


@dataclass(frozen=True)
class Evidence:
    families: Sequence[Family]

    @cached_property
    def rows(self) -> list[Row]:
        return [row for family in self.families for row in family.rows]

    @cached_property
    def models(self) -> list[Model]:
        return list(filter(None, map(family_model, self.families)))

    @cached_property
    def best(self) -> list[Model]:
        return best_models(self.models)

    @cached_property
    def standings(self) -> list[list[Model]]:
        """For each task, the best of each kind, from the best of all."""
        return [ranked(models) for models in grouped(self.best, lambda it: it.task).values()]

    @cached_property
    def contests(self) -> dict[Model, dict[Model, str]]:
        """Each task's best model, and how its test risk compares with that of every other."""
        found = {}
        for best, *_ in self.standings:
            # One model may have been measured in several ways.
            rivals = {it.jobs: it for it in self.models if it.task == best.task}
            rivals.pop(best.jobs, None)
            # If the test set chose the best, every pair of λ has had its chance to mislead.
            tried = sum(len(it.family.lambdas) for it in (best, *rivals.values()))
            among = math.comb(tried, 2) if best.chosen_on_test else len(rivals)
            leads = {it: risk_difference(best.rows, it.rows, among) for it in rivals.values()}
            found[best] = {it: comparison(lead.low, lead.high) for it, lead in leads.items()}
        return found

    @cached_property
    def rankings(self) -> dict[Curve, Ranking]:
        """Without collapsed jobs, and for stochastic models only."""
        curves = [c for family in self.families if not family.deterministic for c in family.curves]
        return {curve: rank_gap(curve, with_collapsed=False) for curve in curves}

    @cached_property
    def effects(self) -> list[ShiftEffect]:
        return [effect for family in self.families for effect in shift_effects(family)]

    def data_name(self, model: Model) -> str:
        """With its folder, if merged sweeps read other samples under the same name."""
        name, folder = model.family.parts[1], model.rows[0].origins.get("folder")
        is_shared = sum(it[0].family.parts[1] == name for it in self.standings) > 1
        return shorten(name, 40) + f" from {printable(folder)}" * bool(is_shared and folder)

    def name(self, subject: Curve | Family) -> str:
        """As short as stays clear: the data set is left out if there is only one."""
        if isinstance(subject, Curve):
            family = self.name(subject.family)
            return family if len(subject.family.curves) == 1 else f"{family}, {subject.name}"
        encoder, dataset = subject.parts[:2]
        alone = self.families[0].parts[1] == self.families[-1].parts[1]
        return ", ".join([encoder if alone else f"{encoder} on {dataset}", *subject.differences])
