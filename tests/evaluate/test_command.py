import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn import metrics

import infogap
from infogap.evaluate.__main__ import main

CLASSES = ["cat", "car", "wild cat"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)  # one test draws in earnest
    rng = np.random.default_rng(0)
    y, kind = rng.integers(2, size=120), rng.integers(3, size=120)
    logit = 3 * (2 * y - 1) + rng.normal(0, 2, 120)
    logits = 2 * np.eye(3)[kind] + rng.normal(size=(120, 3))
    frame = pd.DataFrame({"id": range(120), "y": y, "z": logit, "good": special.expit(logit)})
    frame["poor"], frame["kind"] = rng.uniform(0.1, 0.9, 120), np.array(CLASSES)[kind]
    frame["patient"], frame["site"] = frame.id // 3, np.where(frame.id < 45, "=A1", "[b]")
    frame[[f"z_{it}" for it in CLASSES]] = logits
    frame[[f"p_{it}" for it in CLASSES]] = special.softmax(logits, 1)
    frame.to_csv("t.csv", index=False)
    return frame


def run(line):
    main([*shlex.split(line), "--output", "out"])
    return pd.read_csv("out/results.csv")


def refusal(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(line)
    return capsys.readouterr().err


@pytest.mark.parametrize(
    "given",
    [
        "y --probabilities good",
        "y --logits z",
        "kind --probabilities p_*",
        "kind --logits 'z_wild cat' z_car z_cat",
    ],
)
def test_the_scores_are_scikit_learns(table, given):
    [row] = run(f"t.csv --label {given}").itertuples()
    y, p = table.y, np.column_stack([1 - table.good, table.good])
    if given.startswith("kind"):
        y, p = table.kind.map(CLASSES.index), table.filter(like="p_").to_numpy()
    right = p.argmax(1) == y
    assert (row.risk, row.accuracy) == pytest.approx((metrics.log_loss(y, p), right.mean()))
    assert row.brier == pytest.approx(metrics.brier_score_loss(y, p))
    exact = stats.binomtest(int(right.sum()), 120).proportion_ci()
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(exact)


def test_groups_sites_and_comparisons(table, capsys):
    rows = run("t.csv --label y --probabilities poor --logits z --group patient --by site")
    assert rows.subset.fillna("").tolist() == ["", "", "'=A1", "'=A1", "[b]", "[b]"]
    assert rows.pool_groups.tolist() == [40, 40, 15, 15, 25, 25]
    site = table[45:]
    losses = -np.log(np.where(site.y, site.good, 1 - site.good))
    assert rows.risk_high[5] == pytest.approx(infogap.risk_interval(losses, site.patient).high)
    pairs = pd.read_csv("out/comparisons.csv")[:3]
    assert pairs[["metric", "winner"]].to_numpy().tolist() == [
        [metric, "z"] for metric in ("risk", "accuracy", "brier")
    ]
    text = capsys.readouterr().out
    assert "Where site is [b]: 75 samples in 25 groups" in text
    assert f"z is better than poor by {rows.accuracy[1] - rows.accuracy[0]:.3f} (95%" in text
    assert text.count("guessing") == 3
    sizes = re.search(r"takes (\S+) to (\S+) samples in (\S+) to (\S+) groups", text).groups()
    samples, groups = np.reshape([int(it.replace(",", "")) for it in sizes], (2, 2))
    assert samples == pytest.approx(3 * groups, rel=0.1)


def test_a_pattern_that_catches_a_column_of_no_class(table, capsys):
    table.assign(l_0=0, l_1=table.z, l_max=table.z.clip(0), z_max=1).to_csv("t.csv", index=False)
    assert "which is 'l_max' for?" in refusal("t.csv --label y --logits l_*", capsys)
    run("t.csv --label kind --logits z_*")
    assert "No sample has the class of 'z_max'." in capsys.readouterr().out


def test_a_site_may_be_named_na(table, capsys):
    table.assign(site=np.where(table.id < 45, "NA", "EU")).to_csv("t.csv", index=False)
    run("t.csv --losses good --by site")
    assert "Where site is NA: 45 samples" in capsys.readouterr().out


def test_files_are_matched_by_a_key_and_never_mismatched(table, capsys):
    table[::-1].to_csv("u.csv", index=False)
    line = "t.csv u.csv --label y --probabilities good"
    assert "match them with --id" in refusal(line, capsys)
    assert run(f"{line} --id id").model.tolist() == ["t", "u"]
    pairs = pd.read_csv("out/comparisons.csv")
    assert np.allclose(pairs.difference, 0)
    assert pairs.high[0] < 0.02
    assert "The data cannot tell t from u" in capsys.readouterr().out


def test_a_probability_of_zero_is_told_and_not_clipped(table, capsys):
    table.loc[4, "good"] = 1 - table.y[4]
    table.assign(loss=np.where(table.id == 4, np.inf, 0.1)).to_csv("t.csv", index=False)
    rows = run("t.csv --label y --probabilities good --probabilities poor --losses loss")
    assert np.isinf(rows.risk).tolist() == [True, False, True]
    assert "probability of 0 in 1 of 120 samples, first in row 5 " in capsys.readouterr().out
    assert pd.read_csv("out/comparisons.csv").metric.tolist() == ["accuracy", "brier"]


def test_an_encoding_is_refused_for_a_file_that_is_no_text(table, capsys):
    table.to_excel("t.xlsx", index=False)
    assert "--encoding does not suit" in refusal("t.xlsx --losses good --encoding cp1252", capsys)


def test_other_losses(table, capsys):
    advice = refusal("t.csv --losses z", capsys).split()[-1]
    found = infogap.risk_interval(table.z, cross_entropy=False)
    assert run(f"t.csv --losses z {advice}").risk_low[0] == pytest.approx(found.low)
    rows = run("t.csv --losses good poor --loss-range 1")
    assert rows.risk_high[1] == pytest.approx(infogap.risk_interval(table.poor, loss_range=1).high)


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("y,p\nwell,0.1\nill x,0.2\n", "--label y --probabilities p", r"--positive=well"),
        ("y,p0\n1,0.1\n0,0.2\n", "--label y --probabilities p0", r"--positive=1"),
        ("y,p_no_x\nok,0.1\nx,0.2\n", "--label y --probabilities p_no_x", r"--positive=ok"),
        ("y,pNeg\n0,0.1\n1,0.2\n", "--label y --probabilities pNeg", r"--positive=0"),
        ("y,p_0\nno,0.1\nyes,0.2\n", "--label y --probabilities p_0", r"--positive=no"),
        ("y,a,b\n1,0.9,0.1\n0,0.8,0.2\n", "--label y --probabilities a b", r"--classes 0 1"),
        ("y,é\n1,0.1\n0,0.2\n", "--label y --probabilities é", r"--encoding=cp1252"),
        ("0.1,1\n0.2,0\n", "--probabilities column1 --label y", r"--header=false --label=\w+"),
    ],
)
def test_what_is_in_doubt_is_asked_and_the_advice_works(table, capsys, text, line, advice):
    Path("t.csv").write_text(text, "cp1252")
    offered = re.search(advice, refusal(f"t.csv {line}", capsys))[0]
    assert run(f"t.csv {line} {offered}").risk[0] == pytest.approx(-np.log(0.1 * 0.8) / 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--label y", "Name the predictions"),
        ("--probabilities good", "--label"),
        ("--label y --probabilities god", "Did you mean 'good'"),
        ("--label y --probabilities z", "use --logits"),
        ("--label y --probabilities good poor", "repeat --probabilities"),
        ("--label y --probabilities site", "'=A1' in row 1 "),
        ("--label y --probabilities good --positive 2", "the classes are '0', '1'"),
        ("--label y --probabilities good --classes 0 1", "--classes is for"),
        ("--label y --probabilities good --by id", "use --group"),
        ("--label y --probabilities good --loss-range 1", "--losses alone"),
        ("--label kind --probabilities good", "3 classes"),
        ("--label kind --logits p_*", "Use --probabilities"),
        ("--label kind --logits z_cat z_car", "Each class needs a column"),
        ("--label y --logits y z", "'y', which is the --label"),
        ("--losses p* --group patient", "'patient', which is the --group"),
        ("--losses good good", "only once"),
        ("--losses good --tolerance 1e-200", "out of reach"),
        ("--losses good --delta 95", "delta"),
        ("--losses good --encoding none", "no encoding"),
    ],
)
def test_mistakes_are_named(table, capsys, line, cause):
    assert cause in refusal(f"t.csv {line}", capsys)
    assert not Path("out").exists()


@pytest.mark.parametrize("column", ["y", "good", "patient"])
def test_an_empty_cell_is_refused(table, capsys, column):
    table.assign(**{column: table[column].where(table.id != 7)}).to_csv("t.csv", index=False)
    message = refusal("t.csv --label y --probabilities good --group patient", capsys)
    assert re.search(f"'{column}' has no value.* row 8 ", message)


def test_it_replaces_its_own_files_and_no_others(table):
    table.to_csv("results.csv", index=False)
    Path("intervals.png").write_text("mine")
    mine = Path("results.csv").read_bytes()
    for losses in (["good", "poor"], ["poor"]):
        main(["results.csv", "--losses", *losses, "--output", "."])
    assert (Path("results.csv").read_bytes(), Path("intervals.png").read_text()) == (mine, "mine")
    assert pd.read_csv("results_infogap.csv").model.tolist() == ["poor"]
    assert not list(Path().glob("comparisons*"))


def test_it_draws_its_figure_without_pytorch(table):
    program = (
        "import sys; from infogap.evaluate.__main__ import main;"
        "main('t.csv --label y --probabilities good --by site -o out'.split());"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    assert Path("out/intervals.png").read_bytes().startswith(b"\x89PNG")
