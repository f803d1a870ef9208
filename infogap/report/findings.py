"""What the sweep shows, in a few sentences. Every one is computed from the rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np

from infogap.report.choice import choose_lambda
from infogap.report.claims import (
    FEWEST_LAMBDAS,
    GAP_CHANGE,
    Ranking,
    ShiftEffect,
    none_beats_baseline,
    rank_gap,
    shift_effects,
)
from infogap.report.curves import Curve, Family, grouped, seed_mean
from infogap.report.wording import count, lambda_text, number, some, span

Tone = Literal["holds", "mixed", "fails", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    tone: Tone
    headline: str
    detail: str
    section: str
    """The part of the page that has the evidence."""


@dataclass(frozen=True)
class Evidence:
    families: Sequence[Family]
    rankings: Mapping[Curve, Ranking]
    """Without collapsed jobs."""
    effects: Sequence[ShiftEffect]

    def name(self, subject: Curve | Family) -> str:
        """As short as stays clear: the data set is left out if there is only one."""
        if isinstance(subject, Curve):
            family = self.name(subject.family)
            return family if len(subject.family.curves) == 1 else f"{family}, {subject.name}"
        encoder, _, *settings = subject.parts
        alone = self.families[0].parts[1] == self.families[-1].parts[1]
        return ", ".join([encoder, *settings]) if alone else subject.label


def gather_evidence(families: Sequence[Family]) -> Evidence:
    curves = [curve for family in families for curve in family.curves]
    rankings = {curve: rank_gap(curve, with_collapsed=False) for curve in curves}
    return Evidence(families, rankings, [e for family in families for e in shift_effects(family)])


def findings(evidence: Evidence) -> list[Finding]:
    finders = (_along_lambda, _rivals, _across_shifts, _chosen, _baseline, _looseness)
    measured = any(not row.failure for family in evidence.families for row in family.rows)
    found = [finding for find in finders for finding in find(evidence)] if measured else []
    return [*found, *_trouble(evidence)]


def _tested(evidence: Evidence) -> dict[Curve, Ranking]:
    return {c: ranking for c, ranking in evidence.rankings.items() if ranking.verdict != "untested"}


def _share(part: int, whole: int, noun: str) -> str:
    if whole == 1 and part == 1:
        return f"the one {noun}"
    return f"all {count(whole, noun)}" if part == whole else f"{part} of {count(whole, noun)}"


def _along_lambda(evidence: Evidence) -> Iterator[Finding]:
    tested = _tested(evidence)
    if not tested:
        detail = f"That takes at least {FEWEST_LAMBDAS} λ at which a seed's job did not collapse."
        yield Finding("note", "Whether √MI ranks the gap along λ is untested.", detail, "ranking")
        return
    by_verdict = grouped(tested, lambda curve: tested[curve].verdict)
    good = by_verdict.get("holds", [])
    rho = {curve: ranking.information.mean for curve, ranking in tested.items()}
    ends = dict.fromkeys(f"{end(rho[c] for c in good):.2f}" for end in (min, max) if good)
    details = (
        [f"Spearman's ρ is {' to '.join(ends)} there, without collapsed jobs."] if good else []
    )
    for verdict, opening in (("fails", "The paper's claim fails for"), ("weak", "It is weak for")):
        if curves := sorted(by_verdict.get(verdict, []), key=rho.__getitem__):  # type: ignore[call-overload]
            named = [f"{evidence.name(curve)} (ρ = {rho[curve]:.2f})" for curve in curves]
            details.append(f"{opening} {some(named)}.")
    if all(ranking.information.seeds == 1 for ranking in tested.values()):
        details.append("With one seed there is no interval.")
    elif unsettled := sum(not ranking.settled for ranking in tested.values()):
        details.append(f"The seeds leave {_share(unsettled, len(tested), 'verdict')} uncertain.")
    if left_out := len(evidence.rankings) - len(tested):
        details.append(f"{count(left_out, 'more curve')} had too few usable λ.")
    tone: Tone = "holds" if len(good) == len(tested) else "mixed"
    headline = f"Along λ, √MI ranks the gap well in {_share(len(good), len(tested), 'curve')}."
    if not good:
        tone = "mixed" if "weak" in by_verdict else "fails"
        headline = "Along λ, √MI does not rank the gap well."
    yield Finding(tone, headline, " ".join(details), "ranking")


def _rivals(evidence: Evidence) -> Iterator[Finding]:
    if not (tested := list(_tested(evidence).values())):
        return
    plain = sum(r.minus_lambda.mean >= r.information.mean - 1e-9 for r in tested)
    risk = sum(r.risk.mean >= r.information.mean - 1e-9 for r in tested)
    by_risk = f"The risk does at least as well as √MI in {_share(risk, len(tested), 'curve')}."
    if 2 * plain >= len(tested):
        headline = f"Plain −λ ranks it at least as well in {_share(plain, len(tested), 'curve')}."
        detail = f"So a correlation along λ says little about information itself. {by_risk}"
        yield Finding("warning", headline, detail, "ranking")
    else:
        share = _share(len(tested) - plain, len(tested), "curve")
        yield Finding("note", f"√MI ranks it better than plain −λ in {share}.", by_risk, "ranking")


def _across_shifts(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.effects:
        return
    tested = [effect for effect in evidence.effects if effect.verdict != "untested"]
    if not tested:
        detail = f"None moves it by a factor of {GAP_CHANGE}, so they do not test the claim."
        yield Finding("note", "The shifts hardly move the gap.", detail, "shifts")
        return
    tone: Tone
    if shown := [effect for effect in tested if effect.verdict == "fails"]:
        share = _share(len(shown), len(tested), "case")
        tone, headline = "fails", f"Across shifts the claim fails in {share}."
        moral = " A steady or falling √MI does not show that a shift is harmless."
    elif shown := [effect for effect in tested if effect.verdict == "weak"]:
        share = _share(len(shown), len(tested), "case")
        tone, headline, moral = "mixed", f"Across shifts √MI lags the gap in {share}.", ""
    else:
        shown, share = tested, _share(len(tested), len(tested), "case")
        tone, headline, moral = "holds", f"Across shifts √MI moves with the gap in {share}.", ""
    detail = (
        f"There the shift multiplies the gap by {span([effect.gap for effect in shown])}, "
        f"and √MI by {span([effect.root_information for effect in shown])}."
    )
    rising = any(effect.gap > 1 for effect in shown)
    yield Finding(tone, headline, detail + (moral if rising else ""), "shifts")


def _chosen(evidence: Evidence) -> Iterator[Finding]:
    choices = {f: choose_lambda(f) for f in evidence.families if len(f.lambdas) > 1}
    named = []
    for family, choice in choices.items():
        if choice.index is not None:
            curve = family.curves[0]
            accuracy, gap = (
                float(seed_mean(curve.grid(name)[choice.index]))
                for name in ("accuracy", "gap_quantile")
            )
            value = lambda_text(family.lambdas[choice.index])
            results = f"accuracy {number(accuracy)}, gap {number(gap, 2)}"
            named.append(f"λ = {value} for {evidence.name(family)} ({results})")
    if named:
        detail = f"{some(named)}."
        yield Finding("note", "The validation set chooses", detail, "chosen")
    none = [f"{evidence.name(f)}: {c.remark}" for f, c in choices.items() if c.index is None]
    if none:
        yield Finding("warning", "No λ can be recommended for", f"{some(none)}.", "chosen")


def _baseline(evidence: Evidence) -> Iterator[Finding]:
    beaten = [curve for curve in evidence.rankings if none_beats_baseline(curve)]
    if not beaten:
        return
    places = []
    for shift, curves in grouped(beaten, lambda curve: curve.name).items():
        families = [evidence.name(curve.family) for curve in curves]
        everywhere = len(curves) == sum(curve.name == shift for curve in evidence.rankings)
        places.append(shift if everywhere else f"{shift} ({some(families)})")
    detail = (
        "There, predicting the class frequencies (baseline_risk) has a risk as low as that of any "
        "model that did not collapse."
    )
    yield Finding("warning", f"No model beats guessing under {some(places)}.", detail, "chosen")


def _looseness(evidence: Evidence) -> Iterator[Finding]:
    ratios: list[float] = []
    for curve in evidence.rankings:
        bound, upper = curve.grid("mi_bound"), curve.grid("mi_upper")
        usable = np.isfinite(bound) & (upper > 0) & ~curve.family.collapsed
        ratios.extend(bound[usable] / upper[usable])
    if ratios and not math.isclose(typical := median(ratios), 1, abs_tol=0.2) and typical > 1:
        headline = f"The paper's bound is {number(typical, 2)} times our upper estimate of I(X;U)."
        detail = f"That is the median over jobs and shifts; the range is {span(ratios)}."
        yield Finding("note", headline, detail, "information_bracket")


def _trouble(evidence: Evidence) -> Iterator[Finding]:
    rows = [row for family in evidence.families for row in family.rows]
    total = len({row.job.id for row in rows})
    collapsed = {row.job.id for row in rows if row.measures.get("collapsed")}
    if collapsed:
        headline = f"{_share(len(collapsed), total, 'job').capitalize()} collapsed."
        detail = "Such a model has learnt next to nothing, so its small gap is no merit."
        yield Finding("warning", headline, detail, "results")
    if failed := {row.job.id for row in rows if row.failure}:
        headline = f"{_share(len(failed), total, 'job').capitalize()} failed."
        yield Finding("warning", headline, "Means leave them out.", "failures")
