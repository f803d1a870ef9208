"""A sweep on samples that come in groups, and its rows as the first release stored them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run
from scipy import stats

import infogap
from infogap.errors import InputError
from infogap.measures.intervals import risk_interval
from infogap.report.charts.catalogue import plan_figures
from infogap.report.curves import families_of
from infogap.report.evidence import Evidence
from infogap.report.findings import notes
from infogap.report.model_tables import main_table
from infogap.store.files import read_arrays, write_arrays
from infogap.store.folder import OutputFolder
from infogap.store.results import read_rows, read_samples, read_validation

TESTS = Path(__file__).parents[1]
SWEEP = (
    *("dataset=table", "dataset.path=visits.csv", "dataset.label=ill", "dataset.group=patient"),
    *("dataset.shifted={north:north.csv,alone:alone.csv}", "lambda=1e-3,1e-2", "epochs=30"),
    "output_dir=out",
)
EARLIER_DEFAULTS = (
    *("early_stopping=false", "encoder.units=3", "encoder.hidden=[4]", "encoder.lr=0.02"),
    *("encoder.input_range=[0,1]", "encoder.softplus_shift=null"),
)
BARS = ["risk_low", "accuracy_high", "gap_quantile", "gap_high", "samples_needed"]


def visits(name, patients, seed):
    random = np.random.default_rng(seed)
    level, who = random.normal(size=patients), np.arange(patients).repeat(6)
    ill = level + random.normal(size=patients) > 0
    dose = level[who] + random.normal(0, 0.1, len(who))
    return pd.DataFrame({"patient": [f"{name}{it}" for it in who], "dose": dose, "ill": ill[who]})


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    cwd = tmp_path_factory.mktemp("groups")
    for seed, (name, patients) in enumerate({"visits": 80, "north": 12, "alone": 1}.items()):
        visits(name, patients, seed).to_csv(cwd / f"{name}.csv", index=False)
    return cwd, run(cwd, *SWEEP, *EARLIER_DEFAULTS)


@pytest.fixture
def home(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "home")


def said(out):
    families = families_of(read_rows([OutputFolder(out)]))
    return " ".join(f"{it.headline} {it.detail}" for it in notes(Evidence(families)))


def test_guessings_loss_is_stored_for_each_sample(finished, monkeypatch):
    monkeypatch.chdir(finished[0])
    row = next(
        it for it in read_rows([OutputFolder(Path("out"))]) if it.settings["shift"] == "clean"
    )
    splits = infogap.load_splits("out", row.job.id)
    expected = -np.log(np.bincount(splits.train.y)[splits.test.y] / len(splits.train.y))
    np.testing.assert_allclose(row.job.scores(row.id)["baseline_losses"], expected, rtol=1e-6)


def test_each_samples_group_is_stored_and_drives_the_error_bars(finished):
    home, ended = finished
    results = infogap.read_results(home / "out")
    assert "Groups: 58 training, 6 validation, 16 test." in ended.out
    for row in results[results["shift"] != "alone"].itertuples():
        table = pd.read_csv(home / ("visits.csv" if row.shift == "clean" else "north.csv"))
        samples = read_samples(home / "out", row.job, row.shift)
        patients = table.patient[samples.index].to_numpy()
        assert samples.group.tolist() == patients.tolist()
        assert (row.accuracy, row.pool_groups) == (samples.correct.mean(), len(set(patients)))
        assert row.risk_high == risk_interval(samples.loss, patients).high
        assert row.gap_quantile > 1.5 * infogap.gap_quantile(samples.loss, 100)
        validation = read_validation(home / "out", row.job)
        assert validation.loss.mean() == pytest.approx(row.val_risk)
        assert validation.group.nunique() == 6
    assert results.loc[results["shift"] == "alone", BARS].isna().all().all()
    assert re.search(r"\d to [\d,]+( \(.\))?\n.* in [\d,]+ to [\d,]+ groups", ended.out)


def test_the_manuals_comparison_runs(home, monkeypatch, capsys):
    page = (TESTS.parent / "docs" / "output-folder.md").read_text()
    (example,) = re.findall(r"## Comparing jobs.*?```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(home)
    exec(
        example.replace("outputs/demo", "out"),
        {"infogap": infogap, "results": infogap.read_results("out")},
    )
    assert capsys.readouterr().out.count("difference") == 2


def test_a_row_whose_groups_have_changed_is_measured_again_in_its_place(home):
    north = pd.read_csv(home / "north.csv")
    north.assign(patient=[f"ward{it // 18}" for it in north.index]).to_csv(
        home / "north.csv", index=False
    )
    assert "Jobs: 2 to measure;" in run(home, *SWEEP, *EARLIER_DEFAULTS).out
    results = infogap.read_results(home / "out")
    assert results.pool_groups[results["shift"] == "north"].tolist() == [4, 4]


def as_first_released(out):
    for path in out.glob("jobs/*/rows/*.json"):
        row = json.loads(path.read_text())
        new = ("risk_", "accuracy_low", "accuracy_high", "samples_needed_", "pool_groups")
        measures = {name: it for name, it in row["measures"].items() if not name.startswith(new)}
        path.write_text(json.dumps({"measures": measures | {"gap_quantile": 0.01}, "details": {}}))
        losses = read_arrays(path.with_suffix(".npz"))["losses"]
        write_arrays(path.with_suffix(".npz"), {"losses": losses})
    for path in out.glob("jobs/*/config.json"):
        config = json.loads(path.read_text())
        config["data"]["notes"] = [
            "Each group is on one side of every split. The gap assumes independent samples, "
            "and those of one group are not, so it may be too small."
        ]
        path.write_text(json.dumps(config))
        path.with_name("validation.npz").unlink()


def test_released_rows_show_no_error_bar_until_the_advice_is_followed(home):
    out = home / "out"
    before, weights = infogap.read_results(out), list(out.glob("jobs/*/weights.npz"))
    written = [path.stat().st_mtime_ns for path in weights]
    as_first_released(out)
    results = infogap.read_results(out)
    assert results[BARS].isna().all().all()
    assert results.risk.equals(before.risk)
    plans = plan_figures(families_of(read_rows([OutputFolder(out)])))
    assert "gap_against_n" not in [plan.name for plan in plans]
    with pytest.raises(InputError, match="only its losses"):
        read_samples(out, results.job[0], "clean")

    advice = re.search(r"run their sweep again with:\n(.*=null)", said(out))[1]
    assert "Jobs: 2 to measure;" in run(home, *SWEEP, *shlex.split(advice)).out
    pd.testing.assert_frame_equal(infogap.read_results(out), before, check_like=True)
    assert [path.stat().st_mtime_ns for path in weights] == written
    assert not any("may be too small" in str(row.data) for row in read_rows([OutputFolder(out)]))


def test_released_rows_without_groups_get_intervals_from_their_losses():
    out = TESTS / "store" / "released" / "out"
    for row in infogap.read_results(out).itertuples():
        exact = stats.binomtest(round(row.accuracy * row.pool_size), row.pool_size).proportion_ci()
        assert (row.accuracy_low, row.accuracy_high) == pytest.approx(exact)
        assert row.risk_high == risk_interval(infogap.read_losses(out, row.job, row.shift)).high
    table = main_table(Evidence(families_of(read_rows([OutputFolder(out)]))))
    assert all(re.match(r"[\d,]+( to [\d,]+)?$", it[-1].text) for it in table.lines if it[1:])
