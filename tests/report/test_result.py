"""What opens the report: the best of each kind, its marks, what to try next, and the LaTeX."""

import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from infogap.domains import SMALLEST_DELTA
from infogap.report import best, model_tables
from infogap.report.advice import next_steps
from infogap.report.cells import Cell, Table
from infogap.report.curves import families_of
from infogap.report.evidence import Evidence
from infogap.report.latex import escaped, latex_table
from infogap.report.model_tables import further_table, main_table, main_title
from infogap.report.summary import print_summary
from infogap.report.tables import failures, ranking_table
from infogap.store.results import read_rows
from tests.report.synthetic import POOL, make_sweep, plausible, sentences

ONE = {"lambdas": [1e-3], "seeds": [0], "shifts": ["clean"]}


@pytest.fixture
def sweep(tmp_path):
    def evidence(change=lambda settings: {}, **grid):
        def results(settings):
            changed = change(settings)
            return plausible(settings) | changed if isinstance(changed, dict) else changed

        folder = make_sweep(tmp_path, results, **ONE | grid)
        return Evidence(families_of(read_rows([folder])))

    return evidence


@pytest.fixture
def by_kind(monkeypatch):
    """As in a sweep with too many models to list them all."""
    monkeypatch.setattr(best, "FEW_LINES", 0)


def printed(evidence):
    screen = io.StringIO()
    print_summary(evidence.rows, Console(file=screen, soft_wrap=True))
    return screen.getvalue().strip().splitlines()


def names(table):
    return [line[0].text for line in table.lines]


@pytest.mark.usefixtures("by_kind")
@pytest.mark.parametrize(("validated", "epochs"), [(True, 2), (False, 1)])
def test_the_test_set_chooses_only_without_a_validation_set_and_says_so(sweep, validated, epochs):
    def change(settings):
        val_risk = 1 / settings["epochs"] if validated else None
        return {"risk": settings["epochs"] / 10, "val_risk": val_risk}

    evidence = sweep(change, more=[{"epochs": 1}, {"epochs": 2}])
    ((name, risk, accuracy, *_),) = main_table(evidence).lines
    assert name.text == f"vae, epochs={epochs} (best)"
    assert risk.doubts == accuracy.doubts == [model_tables.ON_TEST] * (not validated)
    assert ("chosen on the test set" in sentences(evidence.families)) != validated
    assert main_title(evidence).endswith("validation set." if validated else "test set.")
    assert set(names(further_table(evidence))) == {name.text, f"vae, epochs={3 - epochs}"}


@pytest.mark.usefixtures("by_kind")
def test_a_collapsed_model_loses_to_a_sound_one(sweep):
    def change(settings):
        return {"collapsed": settings["epochs"] == 1, "val_risk": settings["epochs"] / 10}

    evidence = sweep(change, more=[{"epochs": 1}, {"epochs": 2}])
    assert names(main_table(evidence)) == ["vae, epochs=2 (best)"]


@pytest.mark.usefixtures("by_kind")
@pytest.mark.parametrize(("sizes", "shown"), [(3, 3), (25, 1)])
def test_each_train_size_is_a_kind_while_the_table_stays_small(sweep, sizes, shown):
    more = [{"train_size": size} for size in range(1, sizes + 1)]
    lines = names(main_table(sweep(lambda s: {"val_risk": 1 / s["train_size"]}, more=more)))
    assert (len(lines), lines[-1]) == (shown, f"vae, train_size={sizes} (best)")


@pytest.mark.parametrize("validated", [True, False])
def test_every_model_is_listed_and_set_against_the_best(sweep, validated):
    spread, noise = np.random.default_rng(0).exponential(size=POOL), np.tile([-0.2, 0.2], POOL // 2)
    # The paired standard error is 0.01. Unpaired, the samples' spread would hide 0.08.
    behind = {1: 0, 2: 0.08, 3: 0.005, 4: 0.01, 5: -0.08 if validated else 0.09}

    def change(settings):
        by = behind[settings["epochs"]]
        losses = 0.5 + spread + by + noise * bool(by)
        val_risk = settings["epochs"] / 10 if validated else None
        return {"risk": losses.mean(), "val_risk": val_risk, "scores": {"losses": losses}}

    evidence = sweep(change, more=[{"epochs": it} for it in behind])
    said, table = sentences(evidence.families), main_table(evidence)
    assert "cannot be told from that of vae (epochs=3), vae (epochs=4)." in said
    assert "is lower than that of vae (epochs=2)" in said
    assert ("is higher than that of vae (epochs=5)." in said) == validated
    assert names(table) == ["vae, epochs=1 (best)", *(f"vae, epochs={it}" for it in range(2, 6))]
    tied = [model_tables.LIKE_THE_BEST in line[0].doubts for line in table.lines]
    assert tied == [False, False, True, True, False]
    assert (model_tables.ON_TEST in table.lines[0][1].doubts) != validated


@pytest.mark.parametrize(
    ("validated", "families", "lambdas", "verb"),
    [
        (True, 2, 3, "is lower than"),
        (True, 9, 1, "cannot be told from"),
        (False, 2, 1, "is lower than"),
        (False, 2, 3, "cannot be told from"),
    ],
)
def test_a_narrow_lead_must_outlast_every_chance_to_mislead(
    sweep, validated, families, lambdas, verb
):
    def change(settings):  # The lead is 2.5 standard errors.
        losses = 1 + np.tile([-0.175, 0.225], POOL // 2) * (settings["epochs"] > 1)
        val_risk = settings["epochs"] / 10 if validated else None
        return {"risk": losses.mean(), "val_risk": val_risk, "scores": {"losses": losses}}

    more = [{"epochs": 1 + it} for it in range(families)]
    (rivals,) = sweep(change, more=more, lambdas=[1e-4, 1e-3, 1e-2][:lambdas]).contests.values()
    assert list(rivals.values()) == [verb] * (families - 1)


def test_a_model_without_error_bars_does_not_tie_with_the_best(sweep):
    more = [{"epochs": 1}, {"epochs": 2}]
    evidence = sweep(lambda s: {"val_risk": s["epochs"], "pool_groups": 1}, more=more)
    assert model_tables.LIKE_THE_BEST not in main_table(evidence).footnotes
    assert "could not be compared with that of vae (epochs=2)." in sentences(evidence.families)


def test_the_smallest_delta_can_be_shared_among_comparisons(sweep):
    rows = sweep(lambdas=[1e-4, 1e-3, 1e-2], more=[{"epochs": it} for it in (1, 2, 3)]).rows
    rows = [replace(it, settings=it.settings | {"gap.delta": SMALLEST_DELTA}) for it in rows]
    assert "the best model" in sentences(families_of(rows))


@pytest.mark.parametrize(("key", "apart"), [("val_size", 2), ("epochs", 0)])
def test_models_that_are_not_ranked_together_say_so(sweep, key, apart):
    said = sentences(sweep(more=[{key: 5}, {key: 10}]).families)
    assert said.count("are ranked apart") == apart


@pytest.mark.parametrize(
    ("kept", "fall", "marked"), [(100, 0.1, True), (100, 0.04, False), (80, 0.1, False)]
)
def test_a_model_that_still_gained_in_its_last_epochs_is_marked(sweep, kept, fall, marked):
    risks = [None, *(0.5 + fall * abs(epoch - kept) / 100 for epoch in range(2, 101))]
    curves = {"train": {"epoch": list(range(1, 101)), "val_risk": risks}}
    table = main_table(sweep(lambda s: {"kept_epoch": kept, "curves": curves}, epochs=100))
    assert list(table.footnotes) == [model_tables.IMPROVING] * marked


def test_footnotes_go_on_after_z():
    table = Table([""], [[Cell(doubts=[str(it)])] for it in range(28)])
    assert [table.marks(cell) for (cell,) in table.lines[-3:]] == ["z", "aa", "bb"]


def test_a_table_too_long_for_the_terminal_keeps_its_best_model(sweep):
    more = [{"train_size": size} for size in range(1, 14)]
    evidence = sweep(lambda s: {"val_risk": 1 / s["train_size"]}, more=more)
    titles = [it.split(", ")[1] for it in printed(evidence) if it.startswith("vae, train_size")]
    assert [title.split()[0] for title in titles] == [f"train_size={n}" for n in range(13, 1, -1)]


@pytest.mark.usefixtures("by_kind")
def test_a_better_model_never_hides_a_shift_that_it_was_not_measured_under(sweep):
    sweep(lambda s: {"val_risk": 0.9}, more=[{"epochs": 1}], shifts=["clean", "north"])
    assert "north" in names(main_table(sweep(more=[{"epochs": 2}])))


def test_the_terminal_leads_with_every_site_against_guessing(sweep):
    risks = {"clean": 0.5, "north": 0.9, "east": 2.25, "south": 3.0}  # guessing has 2.30
    evidence = sweep(lambda s: {"risk": risks[s["shift"]]}, shifts=risks)
    lines = [line.split() for line in printed(evidence)]
    assert " ".join(lines[0]) == "On digits, vae beats guessing."
    found = {line[0]: (line[1], line[3]) for line in lines if line and line[0] in risks}
    assert found == {
        "clean": ("0.500", "better"),
        "north": ("0.900", "better"),
        "east": ("2.25", "unclear"),
        "south": ("3.00", "worse"),
    }
    assert not next_steps(evidence)


@pytest.mark.parametrize(
    ("change", "column", "doubt"),
    [
        ({"gap_unreliable": True}, 4, model_tables.ROUGH),
        ({"pool_size": 29}, 1, model_tables.FEW),
        ({"pool_groups": 9}, 2, model_tables.FEW),
        ({"pool_groups": 1}, 1, model_tables.NO_INTERVAL),
        ({"collapsed": True}, 0, model_tables.COLLAPSED.format(" in 1 of 2 seeds")),
        ({"val_risk": 9.0}, 0, model_tables.OVERFITTED.format(" in 1 of 2 seeds")),
        ("out of memory", 1, model_tables.SEEDS_FAILED),
    ],
)
def test_a_doubtful_number_is_marked_where_it_stands(sweep, change, column, doubt):
    table = main_table(sweep(lambda s: {} if s["seed"] else change, seeds=[0, 1]))
    assert list(table.footnotes) == [doubt]
    assert table.marks(table.lines[0][column]) == "a"


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        ({"risk": 2.3, "collapsed": True}, ["lambda=0.0001", "epochs=40", ""]),
        ({"risk": 2.4, "train_risk": 2.2}, ["epochs=40", ""]),
        ({"risk": 2.4, "train_risk": 2.2, "kept_epoch": 2}, ["", ""]),
        ({"risk": 4.0, "train_risk": 0.1}, ["lambda=0.01"]),
        ({"risk": 2.25, "train_risk": 1.5}, [""]),
        ("training diverged: its loss was not finite", ["encoder.lr=0.001"]),
        ("out of memory", [""]),
    ],
)
def test_when_nothing_worked_it_says_what_to_try(sweep, change, settings):
    steps = next_steps(sweep(lambda s: change, more=[{"encoder.lr": 5.0}]))
    assert [step.setting for step in steps] == settings


def test_a_large_lambda_is_suspected_though_the_model_has_not_collapsed(sweep):
    steps = next_steps(sweep(lambda s: {"risk": 2.4, "train_risk": 2.4}, lambdas=[0.5]))
    assert steps[0].setting == "lambda=0.001"


@pytest.mark.parametrize(("other", "setting"), [(100, "lambda=0.01"), (0.01, "")])
def test_a_larger_lambda_is_advised_beside_the_best_unless_it_was_tried(sweep, other, setting):
    found = sweep(lambda s: {"risk": 4.0, "val_risk": 1 + s["lambda"]}, lambdas=[1e-3, other])
    assert [step.setting for step in next_steps(found)] == [setting]


def test_a_model_measured_twice_is_not_its_own_rival(sweep):
    (row,) = sweep(lambda s: {"val_risk": None}).rows
    again = replace(row, settings=row.settings | {"gap.n": 7})
    said = sentences(families_of([row, again]))
    assert "On digits, vae (gap.n=7) beats" in said
    assert "chosen" not in said


def test_a_ranking_says_that_it_rests_on_jobs_that_only_guess(sweep):
    def change(settings):
        return {"train_baseline_risk": 2.3, "train_risk": 2.3 if settings["lambda"] == 0.1 else 1}

    evidence = sweep(change, lambdas=[1e-4, 1e-3, 0.1])
    assert evidence.families[0].guessing.ravel().tolist() == [False, False, True]
    assert "with jobs that only guess" in ranking_table(evidence).lines[0][1].small
    assert "some jobs only guess" in sentences(evidence.families)


def test_a_failure_names_its_settings(sweep):
    more = [{"encoder.lr": 0.1}, {"encoder.lr": 5.0}]
    evidence = sweep(lambda s: "diverged" if s["encoder.lr"] > 1 else {}, more=more)
    (job,) = failures(evidence.families)["diverged"]
    assert job.startswith("vae on digits, encoder.lr=5.0, lambda=0.001, seed=0 (jobs/vae-")


NAMES = ["[a] 5% b_c & d\\e", "*#1 {x}~^$", "<y>|--z", "λ=Ω", "Zürich ß", "北京"]


def test_latex_escapes_each_letter():
    assert list(map(escaped, NAMES)) == [
        r"{[}a{]} 5\% b\_c \& d\textbackslash{}e",
        r"{*}\#1 \{x\}\textasciitilde{}\textasciicircum{}\$",
        r"\textless{}y\textgreater{}\textbar{}{-}{-}z",
        r"$\lambda$=$\Omega$",
        r"Z\"{u}rich ß",
        r"\infogapletter{北}{5317}\infogapletter{京}{4EAC}",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_the_latex_compiles_and_fits_the_line(tmp_path, sweep, columns):
    every_letter = " ".join(map(chr, [*range(0x420), 0x2212, 0x2028, 0xD800, 0x1F600]))
    table = main_table(sweep(lambda s: {"gap_unreliable": True}, shifts=["clean", *NAMES]))
    table = Table(table.headings, [*table.lines, [Cell(every_letter)]])
    (tmp_path / "table.tex").write_text(latex_table(table, NAMES[0]), encoding="utf-8")
    paper = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs}}"
    paper += r"\begin{document}\input{table}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-draftmode", paper]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert ended.returncode == 0, ended.stdout
    assert b"Overfull \\hbox" not in ended.stdout, ended.stdout.decode(errors="replace")
