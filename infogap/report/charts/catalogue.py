"""Every figure of a report, in the page's order, with its caption."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from infogap.measures.flags import FAINT
from infogap.report.charts import codes, compared, samples, training
from infogap.report.charts.layout import Cell, Plan
from infogap.report.charts.paper import paper_plans
from infogap.report.charts.quantisation import quantisations
from infogap.report.charts.sweep import Sweep
from infogap.report.curves import Family
from infogap.report.wording import printable

_AXIS_NAMES = {"lambda": "λ", "shift": "the test set", "dataset": "the data set"}


def plan_figures(families: Sequence[Family]) -> list[Plan]:
    """Those that have something to draw."""
    if all(row.failure for family in families for row in family.rows):
        return []
    sweep = Sweep(families)
    sections = {
        "results": _results(sweep),
        "claim": [*_claim(sweep), *paper_plans(families)],
        "details": _details(sweep),
    }
    return [
        replace(plan, section=section)
        for section, plans in sections.items()
        for plan in plans
        if plan.cells
    ]


def _plan(sweep: Sweep, name: str, title: str, cells: Iterable[Cell], *caption: str) -> Plan:
    shifts = [printable(shift) for shift in sweep.table["shift"].unique()]
    return Plan(name, title, " ".join(filter(None, caption)), list(cells), shifts)


def _named(x: str) -> str:
    return _AXIS_NAMES.get(x, printable(x))


def _bands(sweep: Sweep) -> str:
    if sweep.has_one_seed:
        return "There is one seed, so a band or a bar is the test interval."
    return "Points are means over seeds. Bands and bars run from the lowest seed to the highest."


def _which_lambda(sweep: Sweep, x: str | None = None) -> str:
    if not sweep.sweeps_lambda or (x and "lambda" in sweep.against(x)):
        return ""
    peeked = " The test set chose it, which flatters the model." * sweep.chosen_on_test
    return f"Each model is shown at the λ that the tables give it.{peeked}"


def _main_axis(sweep: Sweep) -> str | None:
    """What was swept of the models themselves."""
    of_tests = ("shift", "dataset", "test_", "gap.", "measure")
    return next((x for x in sweep.axes if not x.startswith(of_tests)), None)


def _results(sweep: Sweep) -> Iterator[Plan]:
    for x in sweep.axes:
        ys, title = ["risk", "error_rate"], "Risk and error rate"
        if x.startswith("gap."):  # which changes neither
            ys, title = ["gap_quantile", "samples_needed"], "The gap and the samples needed"
        yield _plan(
            sweep,
            "results_against_" + re.sub(r"\W", "_", x, flags=re.ASCII),
            f"{title} against {_named(x)}",
            compared.against(sweep.against(x), x, ys, sweep.has_one_seed),
            "Lower is better.",
            _which_lambda(sweep, x),
            _bands(sweep),
        )
    yield _plan(
        sweep,
        "code",
        "The code",
        codes.codes(sweep.families),
        "Each point is a test sample's code, coloured by its class, for the first seed. A noisy "
        "code is drawn once, as the decoder gets it. For a binary code, the point is each unit's "
        "probability.",
    )
    yield _plan(
        sweep,
        "gap_against_n",
        "The gap against the test size",
        compared.gap_against_n(sweep.at_one_lambda),
        "How far the risk on n test samples can be from the true risk. A test set is large enough "
        "where its line falls under the tolerance. From a small test set the line is uncertain, so "
        "plan with the range of samples needed. Estimated from each sample's loss.",
        f"Up to {compared.MOST_SEEDS} seeds are used."
        * any(len(it.seeds) > compared.MOST_SEEDS for it in sweep.families),
        _which_lambda(sweep),
    )


def _claim(sweep: Sweep) -> Iterator[Plan]:
    x = _main_axis(sweep)
    if x and sweep.table["sqrt_mi"].notna().any():
        yield from _information(sweep, x)
    yield _plan(
        sweep,
        "gap_against_shift",
        "The gap against the shift",
        compared.against(
            sweep.at_one_lambda, "shift", ["gap_quantile", "sqrt_mi"], sweep.has_one_seed
        ),
        "The same models on each test set.",
        _which_lambda(sweep),
        _bands(sweep),
    )


def _information(sweep: Sweep, x: str) -> Iterator[Plan]:
    rows, which = sweep.against(x), _which_lambda(sweep, x)
    yield _plan(
        sweep,
        "gap_and_information",
        f"The gap and the information against {_named(x)}",
        compared.against(rows, x, ["gap_quantile", "sqrt_mi", "error_rate"], sweep.has_one_seed),
        "Whether the gap and √MI rise and fall together. A small gap is not "
        "a good model: see the error rate underneath.",
        which,
        _bands(sweep),
    )
    yield _plan(
        sweep,
        "gap_against_information",
        "The gap against the information",
        compared.gap_against_information(rows, x),
        f"The mean over seeds at each {_named(x)}, and a small point for each job. If √MI "
        "alone set the gap, a model's shifts would lie on one line.",
        which,
    )
    yield _plan(
        sweep,
        "information_bracket",
        "How much information there is",
        compared.information_bracket(rows, x),
        "In expectation I(X;U) lies between the two estimates. InfoNCE cannot pass the logarithm "
        "of its sample count, so near that ceiling it says little.",
        which,
    )
    yield _plan(
        sweep,
        "information_curve",
        "The information curve",
        compared.information_curve(rows, x),
        f"What the code says of the label, against what it keeps of the input, along {_named(x)}. "
        "Each model has a point on two lines, and I(X;U) lies between them. No code can pass the "
        "limit, and its corner is a code that keeps the label and nothing else. I(U;Y) is "
        f"estimated from below. An I(X;U) under {FAINT} is drawn there.",
        which,
    )


def _details(sweep: Sweep) -> Iterator[Plan]:
    if x := _main_axis(sweep):
        yield _plan(
            sweep,
            "train_test_gap",
            f"The train-test gap against {_named(x)}",
            compared.against(sweep.against(x), x, ["train_test_gap"]),
            "Overfitting, and under a shift the shift's cost too. It is a different quantity from "
            "the gap in the other figures, and more test samples do not shrink it.",
            _which_lambda(sweep, x),
        )
    yield _plan(
        sweep,
        "quantisation",
        "Theorem 1's cells: ε(K) and r(K)",
        quantisations([curve for family in sweep.families for curve in family.curves]),
        "With more cells, the loss varies less within one (ε) and the lightest holds less of the "
        "data (r is one over its mass). w is the factor of r(K) in Theorem 1.",
        _which_lambda(sweep),
    )
    remarks = {
        "Each model's training, epoch by epoch.": True,
        "Only the first seed is shown.": not sweep.has_one_seed,
        f"Up to {training.MOST_LAMBDAS} λ are shown.": any(
            len(it.lambdas) > training.MOST_LAMBDAS for it in sweep.families
        ),
        "A star marks the epoch whose weights were kept.": "kept_epoch" in sweep.table,
        "An RBM trains first (reconstruction error), and then its head.": any(
            it.setting("encoder") == "rbm" for it in sweep.families
        ),
    }
    caption = " ".join(filter(remarks.get, remarks))
    yield Plan("training_curves", "Training", caption, list(training.training_curves(sweep)))
    yield _plan(
        sweep,
        "measures_over_epochs",
        "The gap and the information during training",
        compared.measures_over_epochs(sweep.at_one_lambda),
        "The first seed.",
        _which_lambda(sweep),
    )
    yield _plan(
        sweep,
        "sample_images",
        "Test images under each shift",
        (
            Cell(partial(samples.sample_images, curve), [printable(curve.shift)])
            for curve in samples.pictured_curves(sweep.families)
        ),
        "A few samples of each test set, as the models saw them.",
    )
