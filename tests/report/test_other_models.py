"""Deterministic models, own modules, conditional priors, and settings that some rows lack."""

import html
import io
import re
import shlex

import numpy as np
import pytest
from rich.console import Console

from infogap.report import build
from infogap.report.__main__ import main
from infogap.report.charts.catalogue import plan_figures
from infogap.report.curves import families_of
from infogap.report.evidence import Evidence
from infogap.report.summary import print_summary
from infogap.report.tables import class_tables, ranking_table
from infogap.store.results import read_rows, table
from tests.report.synthetic import make_sweep, plausible, sentences

EPOCHS = [1, 2, 3, 4]
VALIDATION = {"val_risk": [None, 0.5, None, 0.7], "val_accuracy": [None, 0.8, None, 0.75]}
CURVES = {
    "plain": {"epoch": EPOCHS, "cross_entropy": [2, 1, 0.5, 0.2]} | VALIDATION,
    "mine": {
        "epoch": EPOCHS,
        "loss": [1, 0, -1, -2],
        "penalty": [3, 2, 2, 1],
        "unused": [None] * 4,
    },
    "silent": {"epoch": []},
}


def results(settings):
    measures, encoder = plausible(settings), settings["encoder"]
    if encoder in CURVES:
        measures["curves"] = {"train": CURVES[encoder]}
    if encoder == "plain":
        measures |= dict.fromkeys(["mi_bound", "mi_lower", "mi_upper", "mi_samples"])
        measures["kept_epoch"] = 2
        along = {"epoch": [2, 4], "shift": ["clean"] * 2, "gap_quantile": [0.2, 0.1]}
        measures["curves"]["measures"] = along | {"mi_bound": [None] * 2}
    if settings.get("objective") == "ceb":
        measures |= {"mi_bound": 9 * measures["mi_upper"], "mi_bound_of": "I(X;U|Y)"}
    return measures


def plain(path, **grid):
    return make_sweep(path, results, encoders=["plain"], lambdas=[0], **grid)


def shown(folder):
    """The findings, the figures and the terminal's lines."""
    rows, screen = read_rows([folder]), io.StringIO()
    families = families_of(rows)
    said = sentences(families)
    print_summary(rows, Console(file=screen, soft_wrap=True))
    charts = {plan.name: plan.page(1) for plan in plan_figures(families)}
    return said, charts, screen.getvalue().splitlines()


def test_a_deterministic_model_alone_has_no_lambda_and_no_claim(tmp_path, monkeypatch):
    said, charts, lines = shown(folder := plain(tmp_path))
    assert "On digits, plain beats guessing. Its accuracy on 400 test samples is 95.0%" in said
    assert "On rotate_translate, its risk is higher than guessing's. Confident" in said
    assert "Under rotate_translate, the risk of plain rises by 4.0 (" in said
    assert "λ" not in said + "".join(lines)
    assert not {"gap_and_information", "gap_against_information"} & set(charts)
    assert len(charts["measures_over_epochs"].rows[0][0].plots) == 1
    monkeypatch.setattr(build, "plan_figures", lambda families: [])
    page = build.write_report([folder]).read_text()
    assert not re.search("λ|√MI|paper|–", page[page.index("<main>") : page.index('id="data"')])
    assert all(f'id="{section}"' in page for section in re.findall('href="#(.*?)"', page))


def test_a_deterministic_model_leaves_the_verdicts_of_the_others_as_they_were(tmp_path):
    before = ranking_table(Evidence(families_of(read_rows([make_sweep(tmp_path)]))))
    said, charts, _ = shown(folder := plain(tmp_path))
    assert ranking_table(Evidence(families_of(read_rows([folder])))) == before
    assert "too few" not in said
    assert "that of plain." in said
    series = charts["results_against_lambda"].rows[0][0].plots[0].series
    assert [(it.label, it.kind) for it in series[::2]] == [("vae", "line"), ("plain", "level")]


def test_the_training_figure_draws_what_was_logged_and_the_kept_epoch(tmp_path):
    folder = make_sweep(tmp_path, results, encoders=list(CURVES), lambdas=[0, 1], seeds=[0])
    mine, ours, silent = shown(folder)[1]["training_curves"].rows[0]
    assert [plot.y.label for plot in mine.plots] == ["training loss", "penalty"]
    assert mine.plots[0].y.span == (-2, 1)
    assert len(silent.plots) == 1
    _, risk, accuracy = ours.plots
    line, _, star = risk.series
    np.testing.assert_equal([line.x, line.y], [[2, 4], [0.5, 0.7]])
    np.testing.assert_equal([star.x, star.y], [[2, 2], [0.5, 0.5]])
    np.testing.assert_equal(accuracy.series[0].y, [0.8, 0.75])


def test_a_conditional_bound_is_never_shown_as_the_papers(tmp_path):
    folder = make_sweep(tmp_path, results, datasets=["mnist"], more=[{"objective": "ceb"}])
    said, charts, lines = shown(folder)
    assert "I(X;U|Y), what the code keeps beyond the label" in said
    assert "times our upper estimate" not in said
    assert "paper_figure_2" not in charts
    assert "paper's bound" not in repr([chart.rows for chart in charts.values()])
    assert "vae on mnist, bound on I(X;U|Y)" in lines


def test_a_setting_that_some_rows_lack_keeps_the_models_apart(tmp_path):
    more = [{}, {"optimizer": "adamw"}, {"optimizer": "adamw", "optimizer.weight_decay": 0.1}]
    rows = read_rows([make_sweep(tmp_path, more=more, seeds=[0], lambdas=[0.1])])
    assert [family.parts[2:] for family in families_of(rows)] == [
        [],
        ["optimizer=adamw"],
        ["optimizer=adamw", "optimizer.weight_decay=0.1"],
    ]
    assert not table(rows).loc[:, "dataset":"status"].duplicated().any()


def test_the_summary_says_that_the_chosen_model_overfitted(tmp_path):
    lines = shown(make_sweep(tmp_path, lambda s: plausible(s) | {"val_risk": 9.0}))[2]
    first = lines.index("vae on digits") + 3
    assert [line.split()[-1] for line in lines[first : first + 3]] == [
        "overfitted",
        "chosen",
        "overfitted",
    ]
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("counts", "last"),
    [
        ({"train": range(991, 1001), "val": [], "test": range(10)}, ["9", "1,000", "9"]),
        (None, ["9"]),
    ],
)
def test_the_classes_are_listed_with_their_counts(tmp_path, counts, last):
    counts = counts and {part: list(each) for part, each in counts.items()}
    ((name, found),) = class_tables(read_rows([plain(tmp_path, class_counts=counts)]))
    lines = found.lines
    assert (name, len(lines), [cell.text for cell in lines[-1]]) == ("digits", 10, last)


def test_the_pages_command_works_as_printed(tmp_path, monkeypatch):
    folder = plain(tmp_path / "Ann's runs", datasets="abcdefg", seeds=[0], shifts=["clean"])
    monkeypatch.setattr(build, "plan_figures", lambda families: plan_figures(families)[:2])
    page = build.write_report([folder], tmp_path / "page")
    command = html.unescape(re.search('"command">(.*?)</pre>', page.read_text())[1])
    monkeypatch.chdir(page.parent)
    main(shlex.split(command)[3:])
    assert (page.parent / "figures" / "gap_against_n_page_2.png").exists()
