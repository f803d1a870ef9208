"""Whether these runs show what the paper claims. Nothing is said where they cannot test it."""

from collections.abc import Iterator
from statistics import median

import numpy as np

from infogap.report.claims import Ranking
from infogap.report.curves import Curve, grouped
from infogap.report.evidence import Evidence, Finding, Tone
from infogap.report.wording import correlation_text, count, rough, share, some, span

_LOOSE = 1.2


def claim_findings(evidence: Evidence) -> list[Finding]:
    found = [*_along_lambda(evidence), *_rivals(evidence), *_across_shifts(evidence)]
    return [*_other_bound(evidence), *found, *_looseness(evidence)] if found else []


def _tested(evidence: Evidence) -> dict[Curve, Ranking]:
    return {c: ranking for c, ranking in evidence.rankings.items() if ranking.verdict != "untested"}


def _along_lambda(evidence: Evidence) -> Iterator[Finding]:
    tested = _tested(evidence)
    if not tested:
        return
    steady = [evidence.name(c) for c, ranking in evidence.rankings.items() if ranking.within_error]
    too_few = len(evidence.rankings) - len(tested) - len(steady)
    rho = {curve: ranking.information.mean for curve, ranking in tested.items()}
    by_verdict = grouped(sorted(tested, key=rho.__getitem__), lambda curve: tested[curve].verdict)
    details = []
    if good := by_verdict.get("holds", []):
        ends = span([rho[curve] for curve in good], correlation_text)
        details.append(f"Spearman's ρ is {ends} there, without collapsed jobs.")
        if level := sum(tested[curve].flat for curve in good):
            where = share(level, len(good), "curve")
            details.append(f"But in {where} the gap is flat, which leaves little to rank.")
    for opening, curves in (
        ("It does not rank it for", by_verdict.get("fails")),
        ("The ranking is weak for", by_verdict.get("weak")),
    ):
        if curves:
            flat = {curve: ", a flat gap" if tested[curve].flat else "" for curve in curves}
            named = [
                f"{evidence.name(c)} (ρ = {correlation_text(rho[c])}{flat[c]})" for c in curves
            ]
            details.append(f"{opening} {some(named)}.")
    if all(ranking.information.seeds == 1 for ranking in tested.values()):
        details.append("With one seed, all of this is uncertain.")
    elif unsettled := sum(not ranking.settled for ranking in tested.values()):
        details.append(f"The seeds leave {share(unsettled, len(tested), 'verdict')} uncertain.")
    if idle := sum(bool(curve.family.guessing.any()) for curve in tested):
        where = share(idle, len(tested), "curve")
        details.append(f"In {where}, some jobs only guess, and their tiny gap can flatter ρ.")
    if steady:
        details.append(f"The gap does not move beyond its own error for {some(steady)}.")
    if too_few:
        details.append(f"{count(too_few, 'more curve')} had too few usable λ.")
    tone: Tone = "holds" if len(good) == len(tested) else "mixed"
    part = share(len(good), len(tested), "curve")
    headline = f"In these runs, √MI ranks the gap along λ in {part}."
    if not good:
        tone = "mixed" if "weak" in by_verdict else "fails"
        headline = "In these runs, √MI does not rank the gap well along λ."
    yield Finding(tone, headline, " ".join(details), "ranking")


def _rivals(evidence: Evidence) -> Iterator[Finding]:
    if not (tested := list(_tested(evidence).values())):
        return
    plain = sum(r.minus_lambda.mean >= r.information.mean - 1e-9 for r in tested)
    risk = sum(r.risk.mean >= r.information.mean - 1e-9 for r in tested)
    by_risk = f"The risk does at least as well as √MI in {share(risk, len(tested), 'curve')}."
    if 2 * plain >= len(tested):
        headline = f"Plain −λ ranks it at least as well in {share(plain, len(tested), 'curve')}."
        detail = f"So a correlation along λ says little about information itself. {by_risk}"
        yield Finding("warning", headline, detail, "ranking")
        return
    leads = [r.information.mean - r.minus_lambda.mean for r in tested if r.verdict != "fails"]
    if leads := [lead for lead in leads if lead > 1e-9]:
        part = share(len(leads), len(tested), "curve")
        detail = f"Its ρ is higher by {span(leads, correlation_text)}. {by_risk}"
        yield Finding("note", f"√MI ranks it better than plain −λ in {part}.", detail, "ranking")
    else:
        yield Finding(
            "note", "Where √MI beats plain −λ, neither ranks the gap.", by_risk, "ranking"
        )


def _across_shifts(evidence: Evidence) -> Iterator[Finding]:
    tested = [effect for effect in evidence.effects if effect.verdict != "untested"]
    if not tested:
        return
    tone: Tone
    if shown := [effect for effect in tested if effect.verdict == "fails"]:
        part = share(len(shown), len(tested), "case")
        tone, headline = "fails", f"In these runs, √MI misses a shift in {part}."
        moral = " A steady or falling √MI does not show that a shift is harmless."
    elif shown := [effect for effect in tested if effect.verdict == "weak"]:
        part = share(len(shown), len(tested), "case")
        tone, headline, moral = "mixed", f"In these runs, √MI lags behind a shift in {part}.", ""
    else:
        shown, part = tested, share(len(tested), len(tested), "case")
        tone, headline, moral = "holds", f"In these runs, √MI follows a shift in {part}.", ""
    detail = (
        f"There the shift multiplies the gap by {span([effect.gap for effect in shown])}, "
        f"and √MI by {span([effect.root_information for effect in shown])}."
    )
    rising = any(effect.gap > 1 for effect in shown)
    others = len(evidence.effects) - len(tested)
    rest = f" In {count(others, 'more case')} the gap moves too little to tell." if others else ""
    yield Finding(tone, headline, detail + (moral if rising else "") + rest, "shifts")


def _other_bound(evidence: Evidence) -> Iterator[Finding]:
    if named := [evidence.name(family) for family in evidence.families if family.conditional]:
        detail = (
            f"For {some(named)}, the prior sees the label. So √MI and its verdicts are about "
            "I(X;U|Y), what the code keeps beyond the label. mi_lower and mi_upper stay I(X;U)."
        )
        yield Finding("warning", "Not every √MI here is the paper's bound.", detail)


def _looseness(evidence: Evidence) -> Iterator[Finding]:
    ratios: list[float] = []
    for curve in (curve for curve in evidence.rankings if not curve.family.conditional):
        bound, upper = curve.grid("mi_bound"), curve.grid("mi_upper")
        usable = np.isfinite(bound) & (upper > 0) & ~curve.family.collapsed
        ratios.extend(bound[usable] / upper[usable])
    if ratios and (typical := median(ratios)) >= _LOOSE:
        headline = f"The paper's bound is {rough(typical)} times our upper estimate of I(X;U)."
        detail = f"That is the median over jobs and shifts, which give {span(ratios)}."
        yield Finding("note", headline, detail)
