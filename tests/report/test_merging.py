"""A report of several folders, and the tables and the command that a report writes."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import infogap
from infogap.report import build
from infogap.report.choice import choose_lambda
from infogap.report.curves import families_of
from infogap.report.origins import with_origins
from infogap.report.page import all_figures_command
from infogap.report.tracking.contents import summary_run
from infogap.store.results import read_rows, write_results
from tests.report.synthetic import make_sweep, plausible, sentences

ONE = {"lambdas": [1e-3], "seeds": [0], "shifts": ["clean"]}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(build, "plan_figures", lambda families: [])


def two_years(tmp_path, files):
    return [
        make_sweep(
            tmp_path / year / "out",
            source={"path": f"/home/someone/{file}"},
            fingerprints={"training_data": f"feed{year}"},
            **ONE,
        )
        for year, file in zip(("2023", "2024"), files, strict=True)
    ]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["old/data.csv", "new/data.csv"], ["old/data.csv", "new/data.csv"]),
        (["data.csv", "data.csv"], ["as in 2023/out", "as in 2024/out"]),
    ],
)
def test_rows_are_told_apart_by_their_file_or_else_their_folder(tmp_path, files, names):
    folders = two_years(tmp_path, files)
    page = build.write_report(folders, tmp_path / "both").read_text()
    joint = pd.read_csv(tmp_path / "both" / "results.csv")
    assert joint.folder.tolist() == ["2023/out", "2024/out"]
    assert joint.training_data.tolist() == names
    assert joint.risk.tolist() == pytest.approx([infogap.read_results(folders[0].path).risk[0]] * 2)
    assert all(f"training_data={name}" in page for name in [*names, ""])
    assert "from 2024/out" in page
    assert "feed20" not in page
    assert "someone" not in page


def test_a_file_that_was_edited_between_two_sweeps_is_named_with_its_version(tmp_path):
    for version in ("aaaaaa111111", "bbbbbb222222"):
        source, found = {"path": "/home/someone/data.csv"}, {"training_data": version}
        folder = make_sweep(tmp_path, source=source, fingerprints=found, **ONE)
    assert [it.differences for it in families_of(with_origins(read_rows([folder])))] == [
        ["training_data=data.csv version 111111"],
        ["training_data=data.csv version 222222"],
    ]


def test_a_seed_that_two_folders_hold_counts_once_in_the_choice_of_lambda(tmp_path):
    def results(settings):  # The means are 0.5 and 0.55, or 0.6 and 0.55 if seed 0 counts twice.
        risk = 0.55 if settings["lambda"] == 0.1 else 0.2 if settings["seed"] else 0.8
        return plausible(settings) | {"val_risk": risk}

    folders = [
        make_sweep(tmp_path / shift, results, lambdas=[1e-3, 0.1], seeds=seeds, shifts=[shift])
        for shift, seeds in (("clean", [0, 1]), ("north", [0]))
    ]
    (family,) = families_of(read_rows(folders))
    assert choose_lambda(family).index == 0


@pytest.mark.parametrize(
    ("python", "folder", "page", "paths"),
    [
        ("/disk/ann/env/python", "/disk/ann/out", "/disk/ann/out", ["../env/python"]),
        ("/users/ann/env/python", "/users/ann/out", "/www", ["~/env/python", "~/out"]),
    ],
)
def test_the_pages_command_does_not_name_the_user(monkeypatch, python, folder, page, paths):
    monkeypatch.setenv("HOME", "/users/ann")
    monkeypatch.setattr(sys, "executable", python)
    command = all_figures_command([Path(folder)], Path(page))
    assert [word for word in command.split() if "/" in word] == paths


def test_other_samples_under_one_name_are_not_ranked_against_each_other(tmp_path):
    folders = [make_sweep(tmp_path / f"n{n}", more=[{"val_size": n}], **ONE) for n in (50, 60)]
    said = sentences(families_of(with_origins(read_rows(folders))))
    assert all(f"On digits from n{n}, vae (val_size={n}) beats" in said for n in (50, 60))


def test_no_logger_is_told_a_file_or_a_folder(tmp_path):
    rows = with_origins(read_rows(two_years(tmp_path, ["old/data.csv", "new/data.csv"])))
    assert "data.csv" in families_of(rows)[0].label
    sent = str(summary_run(rows).tables)
    assert "data.csv" not in sent
    assert "2023/out" not in sent


def test_the_joint_table_replaces_neither_a_sweeps_own_nor_the_users(tmp_path):
    folders = two_years(tmp_path, ["a.csv", "b.csv"])
    own = write_results(folders[0], read_rows(folders[:1]))
    before = own.read_bytes()
    build.write_report(folders)
    assert own.read_bytes() == before
    assert len(pd.read_csv(own.with_name("joint_results.csv"))) == 2

    (paper := tmp_path / "paper").mkdir()
    for name in ("results.csv", "best_models.tex"):
        (paper / name).write_bytes(before)
    with pytest.warns(UserWarning, match="is yours"):
        page = build.write_report(folders, paper).read_text()
    assert {(paper / name).read_bytes() for name in ("results.csv", "best_models.tex")} == {before}
    assert len(pd.read_csv(paper / "results_infogap.csv")) == 2
    assert 'href="best_models_infogap.tex"' in page


def test_the_pages_command_runs_in_a_shell_that_has_no_python_on_its_path(tmp_path, monkeypatch):
    names = ['-Ann\'s  "runs" $HOME', "~root"]
    folders = [
        make_sweep(tmp_path / name, lambda s: "diverged", seeds=[i]) for i, name in enumerate(names)
    ]
    command = all_figures_command([folder.path for folder in folders], tmp_path)
    monkeypatch.setenv("PATH", "")
    subprocess.run(["/bin/sh", "-c", command], cwd=tmp_path, check=True, capture_output=True)
    assert set(pd.read_csv(tmp_path / "results.csv").folder) == {f"'{names[0]}", names[1]}
