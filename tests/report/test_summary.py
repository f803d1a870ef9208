import io

import numpy as np
from rich.console import Console

from infogap.report.summary import print_summary
from infogap.store.results import read_rows, table
from tests.report.synthetic import make_sweep, plausible


def printed(folder):
    screen = io.StringIO()
    print_summary(read_rows([folder]), Console(file=screen, soft_wrap=True))
    return screen.getvalue().splitlines()


def test_it_shows_means_over_seeds_and_marks_trouble(tmp_path):
    def results(settings):
        broken = (settings["lambda"], settings["seed"]) == (0.1, 0)
        idle = {"risk": 2.3, "val_risk": 2.3, "train_risk": 2.3, "train_baseline_risk": 2.3}
        overconfident = {"risk": 2.3, "baseline_risk": 2.3, "train_baseline_risk": 2.3}
        changed = {0.5: idle, 1e-3: overconfident}.get(settings["lambda"], {})
        return "diverged" if broken else plausible(settings) | changed

    folder = make_sweep(tmp_path, results, lambdas=(1e-3, 0.1, 0.5, 1))
    lines = {line.split()[0]: line for line in printed(folder) if line.strip()}
    frame = table(read_rows([folder])).eval("root = mi_bound ** 0.5")
    means = frame[frame["lambda"] == 0.1].groupby("shift")[
        ["accuracy", "risk", "gap_quantile", "root"]
    ]
    shown = np.array(lines["0.1"].split()[1:9], float)
    np.testing.assert_allclose(shown, means.mean().to_numpy().ravel(), atol=5e-4)
    assert lines["0.001"].endswith("chosen")
    assert lines["0.1"].endswith("1/3 failed")
    assert lines["0.5"].endswith("  guessing")
    assert lines["1"].endswith("  collapsed")
    assert lines["Its"].endswith("still be high, because a prediction averages many draws.")


def test_a_large_sweep_stays_short_and_names_stay_text(tmp_path):
    names = [f"[red]\x1b[2J{'long ' * 30}{i}" for i in range(12)]
    shifts = ["clean", "x" * 90, "noise:1"]
    lines = printed(make_sweep(tmp_path, datasets=names, shifts=shifts, seeds=[0]))
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 80
    assert lines[1].startswith("On [red] [2Jlong")
    assert lines[-1] == "The report has 10 more answers, 24 more lines of this table, every λ."
