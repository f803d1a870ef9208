"""``python -m infogap.report``, and the files that it leaves."""

import base64
import dataclasses
import json
import re
import shutil
import subprocess
import sys

import pytest

from infogap.report import build
from infogap.report.__main__ import main
from infogap.report.charts.catalogue import plan_figures
from tests.report.synthetic import make_sweep, plausible

SMALL = {"lambdas": [1e-3], "seeds": [0], "shifts": ["clean"]}
WORSE = {"lambdas": [1e-2, 0.1]}  # than SMALL's λ, so that adding that one changes each figure


@pytest.fixture
def two_figures(monkeypatch):
    """Drawing is the slow part, so most tests draw little, and in this process."""
    monkeypatch.setattr(build, "plan_figures", lambda families: plan_figures(families)[:2])
    monkeypatch.setattr("infogap.report.render.files.cpu_count", lambda: 1)


def table_of(page):
    return json.loads(re.search(r'id="rows"[^>]*>(.*?)</script>', page.read_text())[1])


def test_one_job_gets_a_whole_report_without_pytorch(tmp_path):
    make_sweep(tmp_path, lambdas=[1e-3], seeds=[0], shifts=["clean"], images=False)
    command = [sys.executable, "-X", "importtime", "-W", "error", "-m", "infogap.report", tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line for line in ended.stderr.splitlines() if not line.startswith("import time")] == []
    assert not re.search(r"\| +torch$", ended.stderr, re.MULTILINE)
    assert "On digits, vae beats guessing." in (tmp_path / "report.html").read_text()
    pictures = list(tmp_path.glob("figures/*.png"))
    assert tmp_path / "figures/gap_against_n.png" in pictures
    for picture in pictures:
        assert b"/FontFile2" in picture.with_suffix(".pdf").read_bytes()  # TrueType, embedded


@pytest.mark.parametrize(
    ("outcome", "said"), [("out of memory", "Both jobs failed"), (None, "no results yet")]
)
def test_a_sweep_without_results_still_gets_a_page(tmp_path, outcome, said):
    make_sweep(tmp_path, lambda settings: outcome, lambdas=[0, 1], seeds=[0])
    assert main([str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert said in page
    assert (outcome or "2 jobs of this sweep had no result") in page


@pytest.mark.usefixtures("two_figures")
def test_folders_are_merged_and_a_shared_row_counts_once(tmp_path):
    make_sweep(tmp_path / "a", seeds=[0, 1], shifts=["clean"])
    make_sweep(tmp_path / "b", lambda s: plausible(s) if s["seed"] < 3 else None, seeds=[1, 2, 3])
    assert main([str(tmp_path / "a"), str(tmp_path / "b"), "-o", str(tmp_path / "both")]) == 0
    page = tmp_path / "both" / "report.html"
    assert len(table_of(page)["rows"]) == 4 + 2 * 4 * 2
    assert "4 jobs of this sweep had no result" in page.read_text()
    assert not (tmp_path / "a" / "report.html").exists()


@pytest.mark.usefixtures("two_figures")
def test_stale_figures_go_and_a_users_files_stay(tmp_path):
    figures = tmp_path / "out" / "figures"
    build.write_report([make_sweep(tmp_path / "a", seeds=[0], shifts=["clean"])], figures.parent)
    shutil.copy(figures / "results_against_lambda.png", figures / "for_my_paper.png")
    (figures / "gap_against_n.pdf").write_bytes(b"%PDF saved by an editor")
    build.write_report([make_sweep(tmp_path / "b", lambda settings: "diverged")], figures.parent)
    left = {path.name for path in figures.glob("[!.]*")}
    assert left == {"for_my_paper.png", "gap_against_n.pdf"}


@pytest.mark.usefixtures("two_figures")
def test_a_users_page_and_figures_are_kept_and_ours_go_beside_them(tmp_path, capsys):
    make_sweep(tmp_path / "a", **SMALL)
    paper, arguments = tmp_path / "paper", [str(tmp_path / "a"), "-o", str(tmp_path / "paper")]
    (paper / "figures").mkdir(parents=True)
    own = {paper / "report.html": b"my page", paper / "figures/gap_against_n.png": b"private"}
    for file, content in own.items():
        file.write_bytes(content)
    assert main(arguments) == 0
    edited = paper / "figures/training_curves.pdf"  # which still says that we made it
    own[edited] = edited.read_bytes() + b"% with my arrows"
    edited.write_bytes(own[edited])
    assert main(arguments) == 0
    assert {file: file.read_bytes() for file in own} == own
    assert len(list(paper.glob("figures/*_infogap.p??"))) == 4
    assert len(list(paper.rglob("*.*"))) == len(own) + 4 + 5  # page, tables, checksums
    page, printed = (paper / "report_infogap.html").read_text(), capsys.readouterr()
    assert "figures/gap_against_n_infogap.pdf" in page
    assert base64.b64encode(b"private").decode() not in page
    assert f"Report: {paper / 'report_infogap.html'}" in printed.out
    assert all(f"{file} is yours" in printed.err for file in own)


@pytest.mark.usefixtures("two_figures")
def test_a_report_of_the_first_release_is_refreshed_in_place(tmp_path):
    build.write_report([make_sweep(tmp_path, **SMALL | WORSE)])
    names = sorted(path.stem for path in tmp_path.glob("figures/*.png"))
    (tmp_path / "figures/.infogap.json").write_text(json.dumps({"figures": names}))
    before = {path: path.read_bytes() for path in tmp_path.glob("[fr]*/[!.]*")}
    before[tmp_path / "report.html"] = (tmp_path / "report.html").read_bytes()
    build.write_report([make_sweep(tmp_path, **SMALL)])
    assert len(before) == 5
    assert all(path.read_bytes() != content for path, content in before.items())
    assert not list(tmp_path.rglob("*_infogap*"))


def test_later_pages_are_drawn_again_until_they_are_deleted(tmp_path, monkeypatch):
    def two_pages(families):
        plan = plan_figures(families)[1]
        return [dataclasses.replace(plan, cells=plan.cells * 2)]

    monkeypatch.setattr(build, "plan_figures", two_pages)
    monkeypatch.setattr("infogap.report.charts.layout._CELLS_A_PAGE", 1)
    build.write_report([make_sweep(tmp_path, **SMALL | WORSE)], all_figures=True)
    second = tmp_path / "figures/gap_against_n_page_2.png"
    before = second.read_bytes()
    folder = make_sweep(tmp_path, **SMALL)
    assert "(2 of 2)" in build.write_report([folder]).read_text()
    assert second.read_bytes() != before
    shutil.rmtree(second.parent)
    assert build.write_report([folder]) == tmp_path / "report.html"
    assert not second.exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "not a sweep's output folder"),
        (["--wandb", "--project", "a/b"], "project's name"),
        (["--project", "mine"], "need --wandb"),
    ],
)
def test_wrong_input_gets_one_line_and_nothing_is_written(tmp_path, capsys, arguments, said):
    make_sweep(tmp_path, seeds=[0], lambdas=[0])
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path), *arguments])
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    assert not (tmp_path / "report.html").exists()
