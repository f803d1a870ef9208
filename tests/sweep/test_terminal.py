"""What the commands print, wherever their output goes."""

import os
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from commands import TINY, run

from infogap.sweep import sweep
from tests.report.synthetic import make_sweep


def command(*arguments, encoding="utf-8", closed=False):
    """With ``closed``, both streams are a pipe whose reader has left."""
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": writer, "stderr": writer} if closed else {"capture_output": True}
    try:
        return subprocess.run(
            [sys.executable, "-m", *map(str, arguments)],
            env=os.environ | {"PYTHONIOENCODING": encoding},
            check=False,
            **streams,
        )
    finally:
        os.close(writer)


def test_a_sweep_that_nobody_reads_still_writes_its_results_and_report(tmp_path):
    arguments = (*TINY, "shifts=[clean]", "devices=1", f"output_dir={tmp_path}")
    assert command("infogap.run", *arguments, encoding="ascii", closed=True).returncode == 0
    assert pd.read_csv(tmp_path / "results.csv").status.tolist() == ["ok"]
    assert (tmp_path / "report.html").exists()


def test_a_report_in_ascii_is_readable_and_a_names_bytes_are_kept(tmp_path):
    folder = tmp_path / os.fsdecode(b"donn\xe9es")
    make_sweep(folder, lambda _: "diverged", datasets=["猫\udce9"], lambdas=[0], seeds=[0])
    ended = command("infogap.report", folder, encoding="ascii")
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert b"lambda" in ended.stdout
    assert rb"\u732b" in ended.stdout
    assert ended.stdout.endswith(b"Report: " + bytes(folder / "report.html") + b"\n")
    assert (folder / "report.html").exists()


def test_a_study_that_nobody_reads_writes_its_files_and_a_mistake_keeps_its_status(tmp_path):
    arguments = ("infogap.study", "study=bottleneck", "beta=5", f"output_dir={tmp_path}")
    assert command(*arguments, closed=True).returncode == 0
    assert (tmp_path / "bottleneck.png").exists()
    assert command("infogap.study", "--help", closed=True).returncode == 0
    assert command("infogap.study", "study=λ", closed=True).returncode == 2


def test_the_setting_that_resumes_a_sweep_works_as_pasted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "'Bob's' $HOME, (1); *"
    script = f"printf %s {sweep._as_argument(folder)}"
    pasted = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    ended = run(tmp_path, *TINY, "shifts=[clean]", "devices=1", pasted)
    assert list(tmp_path.iterdir()) == [folder]
    assert "10 classes (training pool/validation/test): '0' 432/48/" in ended.out
    for name in ("~", "null"):
        assert shlex.split(sweep._as_argument(tmp_path / name)) == [f"output_dir=./{name}"]


@pytest.mark.parametrize(("classes", "shown"), [(20, 20), (1000, 10)])
def test_many_classes_take_few_lines_and_show_the_largest_and_the_smallest(classes, shown):
    train = [2000, 1, *[50] * (classes - 2)]
    data = SimpleNamespace(
        classes=[f"n{number}\x1b" for number in range(classes)],
        trains_on_all=True,
        class_counts={"train": train, "val": [3] * classes, "test": [4] * classes},
    )
    text = sweep._class_lines(data)
    assert "'n0 ' 2,000/3/4" in text
    assert "'n1 ' 1/3/4" in text
    assert text.count("/3/4") == shown
    assert len(text.splitlines()) <= 6
    assert max(map(len, text.splitlines())) <= 80
