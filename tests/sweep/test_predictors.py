"""Predictors in a sweep: the user's own on stored models, the subset's seed, and the report."""

import shutil

import numpy as np
import pytest
import torch
from commands import TINY, run

import infogap
from infogap.report.judging.noise import Noise
from infogap.report.judging.section import predictors_section
from infogap.store.folder import OutputFolder
from infogap.store.identity import identity
from infogap.store.results import read_rows
from infogap.store.warning import StoreWarning

GRID = (*TINY, "seed=0,1", "label_noise=0,0.9", "subset_seed=7", "output_dir=out")
MINE = """
import os
import torch

def brightness(model, batches, scale):
    model.decoder.weight.data.zero_()
    x = torch.cat([x for x, _ in batches])
    if len(x) > 50 and os.path.exists("fail"):
        raise KeyError("late")
    return scale * x.mean()
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("predictors")
    (home / "predictors").mkdir()
    (home / "bright.py").write_text(MINE)
    (home / "predictors" / "mine.yaml").write_text("mine: {_target_: bright.brightness, scale: 1}")
    run(home, *GRID)
    return home


def test_the_default_measures_are_those_of_the_stored_model(home):
    row = infogap.read_results(home / "out").iloc[0]
    weights = torch.nn.utils.parameters_to_vector(infogap.load(home / "out", row.job).parameters())
    assert row.parameters == len(weights)
    assert row.weight_norm == pytest.approx(weights.double().norm().item())
    assert row.train_test_gap == row.risk - row.train_risk
    assert row.train_test_accuracy_gap == row.train_accuracy - row.accuracy


def test_ones_own_measure_is_added_to_stored_models_and_follows_its_settings(home):
    before = infogap.read_results(home / "out")
    written = {it: it.stat().st_mtime_ns for it in home.glob("out/jobs/*/**/*.npz")}
    mine = ("-cd", ".", *GRID, "predictors=mine")
    (home / "fail").touch()
    assert "predictors.mine failed on job" in run(home, *mine).err
    (home / "fail").unlink()
    assert "4 to measure" in run(home, *mine).out
    first = infogap.read_results(home / "out")
    assert first[before.columns].equals(before)
    assert written == {it: it.stat().st_mtime_ns for it in written}
    # With one subset_seed, both seeds train on the same samples.
    assert first.train_mine.nunique() == 1
    assert first.groupby("shift").mine.nunique().tolist() == [1, 1]
    assert first.risk.nunique() == len(first)
    assert "mine" in infogap.judge(first).index
    run(home, *mine, "predictors.mine.scale=2")
    assert np.allclose(infogap.read_results(home / "out").mine, 2 * first.mine)


def test_two_versions_of_a_measure_do_not_share_a_column(home, tmp_path):
    folder = OutputFolder(shutil.copytree(home / "out", tmp_path / "out"))
    for number, job in enumerate(folder.jobs()):
        version = identity("predictor", min(number, 1))
        job.write_predictors({"mine": {"fingerprint": version, "values": {"train": number}}})
    with pytest.warns(StoreWarning, match="2 versions of predictors.mine"):
        results = infogap.read_results(tmp_path / "out")
    found = [set(it.dropna()) for _, it in results.filter(like="mine").items()]
    assert sorted(found, key=len) == [{0}, {1, 2, 3}]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("predictors=mine predictors.mine.scale=text", "predictors.mine fails on an untrained"),
        ("predictors.risk._target_=infogap.predictors.norms.parameters", "needs another name"),
        ("subset_seed=1 train_size=all", "trains on all the samples"),
    ],
)
def test_what_cannot_work_is_refused_before_training(home, keys, message):
    assert message in run(home, "-cd", ".", *keys.split(), "output_dir=other", status=2).err


def test_the_samples_shared_error_is_taken_out_of_a_pair(home):
    results = infogap.read_results(home / "out").query("shift == 'clean'")
    a, b = (infogap.read_losses(home / "out", job, "clean") for job in results.job[:2])
    pair, rows = (np.array([0]), np.array([1])), read_rows([OutputFolder(home / "out")])
    # With the intervals of a normal mean, the result must be that of the paired differences.
    errors = [it.std() for it in (a, b)] + [0] * (len(results) - 2)
    results = results.assign(risk_low=results.risk - errors, risk_high=results.risk + errors)
    paired, apart = (Noise(results, "risk", it).least_difference(*pair) for it in (rows, []))
    assert paired == pytest.approx((a - b).std(), rel=1e-4)
    assert apart == pytest.approx(np.hypot(a.std(), b.std()))


def test_the_report_judges_once_more_than_lambda_was_swept(home):
    rows = read_rows([OutputFolder(home / "out")])
    for row in rows:
        row.measures["collapsed"] = False
    section = predictors_section(rows)
    assert section.settings == ["label_noise", "shift"]
    assert "weight_norm" in [line[0].text for line in section.table.lines]
    assert predictors_section([row for row in rows if not row.settings["label_noise"]]) is None
