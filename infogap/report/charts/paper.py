"""The counterparts of figures 1 to 6 of Vera, Piantanida and Rey Vega (arXiv 1905.11972)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from infogap.report.charts.chart import Guide, Panel, Picture
from infogap.report.charts.compared import restyled
from infogap.report.charts.layout import Cell, Plan
from infogap.report.charts.lines import lines, with_derived, with_looks
from infogap.report.charts.quantisation import quantisations
from infogap.report.charts.samples import pictured_curves, sample_images
from infogap.report.choice import choose_lambda
from infogap.report.curves import CLEAN, Curve, Family
from infogap.store.results import table

_ENCODERS = {"vae": "normal", "lognormal": "log-normal", "rbm": "RBM"}
_SHIFTS = (CLEAN, "rotate_translate")
_COMPARISON = "The gap quantile and √MI against λ"
_SOURCE = "The dotted line is the paper's estimator of the quantile, from disjoint test sets."


def paper_plans(families: Sequence[Family]) -> Iterator[Plan]:
    """Each figure whose panels all have results. Among rival settings, the fullest sweep wins."""
    comparable = [
        family
        for family in families
        if not (family.conditional or family.deterministic or family.setting("backbone"))
    ]
    fullest = sorted(comparable, key=lambda family: -family.present.sum())
    mnist = [family for family in fullest if family.setting("dataset") == "mnist"]
    cifar = [family for family in fullest if family.setting("dataset").startswith("cifar10")]
    cifar = [family for family in cifar if not family.setting("dataset").startswith("cifar100")]

    digits = next(filter(None, (_curves(family, _SHIFTS) for family in mnist)), [])
    if digits and {c.shift for c in pictured_curves([digits[0].family])} >= set(_SHIFTS):
        caption = "MNIST's test digits (a) as they are, and (b) rotated and translated."
        yield _plan(1, caption, sample_images, digits)
    swept_mnist, swept_cifar = ([f for f in it if len(f.lambdas) > 1] for it in (mnist, cifar))
    for number, (encoder, name) in enumerate(_ENCODERS.items(), start=2):
        if curves := _find(swept_mnist, encoder, _SHIFTS):
            caption = f"{_COMPARISON} for the {name} encoder on MNIST, (a) clean and (b) shifted."
            yield _plan(number, f"{caption} {_SOURCE}", _comparison, curves)
    curves = [curve for encoder in _ENCODERS for curve in _find(swept_cifar, encoder, [CLEAN])]
    if len(curves) == len(_ENCODERS):
        caption = f"{_COMPARISON} on CIFAR-10: (a) normal, (b) log-normal and (c) RBM encoder."
        yield _plan(5, f"{caption} {_SOURCE}", _comparison, curves)
    for curve in (curve for family in cifar for curve in _find([family], "vae", [CLEAN])):
        if found := list(quantisations([curve])):
            caption = (
                "The trade-off between ε(K) and r(K) for the normal encoder on CIFAR-10. The paper "
                "does not say what its marked minimum minimises; ours minimises 2ε + w·r, where w "
                "is the factor of r(K) in Theorem 1."
            )
            yield Plan("paper_figure_6", "The paper's figure 6", caption, found)
            break


def _curves(family: Family, shifts: Sequence[str]) -> list[Curve]:
    """A curve with results for each shift, or nothing."""
    curves = [curve for curve in map(family.curve, shifts) if curve]
    measured = [curve for curve in curves if any(not row.failure for row in curve.rows)]
    return measured if len(measured) == len(shifts) else []


def _find(families: Sequence[Family], encoder: str, shifts: Sequence[str]) -> list[Curve]:
    found = (_curves(family, shifts) for family in families if family.setting("encoder") == encoder)
    return next(filter(None, found), [])


def _plan(
    number: int, caption: str, build: Callable[[Curve], Panel | Picture], curves: Sequence[Curve]
) -> Plan:
    def lettered(letter: str, curve: Curve) -> Panel | Picture:
        cell = build(curve)
        first, *rest = cell.title
        return replace(cell, title=[f"({letter}) {first}", *rest])

    cells = [Cell(partial(lettered, *pair)) for pair in zip("abc", curves, strict=False)]
    return Plan(f"paper_figure_{number}", f"The paper's figure {number}", caption, cells)


def _comparison(curve: Curve) -> Panel:
    """As the paper draws them: the gap and √MI in one plot, each on its own scale from 0."""
    family, rows = curve.family, with_looks(with_derived(table(curve.rows)), [], [])
    looks = {
        "gap_quantile": (f"gap quantile at n = {family.setting('gap.n')}", "C0", "o", "-"),
        "gap_quantile_paper": ("the paper's estimator", "C5", "", ":"),
        "sqrt_mi": ("√MI (the paper's bound)", "C1", "s", "--"),
        "accuracy": ("accuracy", "C2", "^", "-"),
    }
    panels = [lines(rows, "lambda", [name], intervals=len(family.seeds) == 1) for name in looks]
    gap, theirs, information, accuracy = (
        [replace(plot, series=[restyled(plot.series[0], *look)]) for plot in panel.plots]
        for panel, look in zip(panels, looks.values(), strict=True)
    )
    dotted = [replace(plot.series[0], band=None, collapsed=None) for plot in theirs]
    index = choose_lambda(family).index
    guides = [] if index is None else [Guide(family.lambdas[index], "chosen λ", vertical=True)]
    right = replace(information[0], failed=()) if information else None
    top = [replace(it, series=[*it.series, *dotted], right=right, guides=guides) for it in gap]
    strip = [replace(it, height=0.6, failed=()) for it in accuracy]
    return Panel([*family.parts, curve.name], panels[0].x, [*top, *strip])
