"""`infogap.plot`, checked on the artists that it leaves on the axes."""

import io
import itertools
import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import infogap
from infogap.errors import InputError


def results(**grid):
    grid = {"encoder": ["vae"], "lambda": [1e-3], "seed": [0, 1, 2], "shift": ["clean"]} | grid
    table = pd.DataFrame(itertools.product(*grid.values()), columns=list(grid))
    risk, accuracy, bound = np.random.default_rng(0).uniform(0.2, 1, (3, len(table)))
    return table.assign(status="ok", risk=risk, accuracy=accuracy, mi_bound=bound, failure=None)


def drawn(table, *arguments, ax=None, **options):
    ax = infogap.plot(table, *arguments, ax=ax or Figure().add_subplot(), **options)
    return ax, {line.get_label(): line for line in ax.lines if line.get_label()[0] != "_"}


def test_a_line_goes_on_across_the_folders_of_a_joint_table():
    table = results(**{"lambda": [0.001, 0.01, 0.1, 1]})
    table.insert(0, "folder", np.where(table["lambda"] < 0.1, "first", "second"))
    assert [len(line.get_xdata()) for line in drawn(table)[0].lines] == [4]
    assert list(drawn(table, hue="folder")[1]) == ["folder=first", "folder=second"]


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
def test_a_bar_can_be_the_test_interval(seeds):
    table = results(encoder=["vae", "rbm"], seed=seeds)
    table = table.assign(risk_low=table.risk / 2, risk_high=table.risk + 1)
    (bars,) = drawn(table, "encoder", band="test")[0].collections
    expected = table.groupby("encoder", sort=False)[["risk_low", "risk_high"]].mean()
    np.testing.assert_allclose(np.array(bars.get_segments())[:, :, 1], expected)
    for x, y, band, complaint in [
        ("encoder", "mi_bound", "test", "no row has them for mi_bound"),
        ("accuracy", "risk", "test", "accuracy is a measure"),
        ("encoder", "risk", "tests", "not 'tests'"),
    ]:
        with pytest.raises(InputError, match=complaint):
            drawn(table, x, y, band=band)


def test_a_legend_of_long_names_stands_beside_the_axes():
    ax, _ = drawn(results(encoder=["vae", "long " * 12]), hue="encoder")
    assert ax.get_legend().get_window_extent().x0 >= ax.bbox.x1


def test_only_seeds_are_averaged_and_the_band_holds_them_all():
    table = results(encoder=["vae", "rbm"], shift=["clean", "blur"], train_size=[1600, 100, 400])
    table.loc[4, ["status", "accuracy"]] = "failed", np.nan
    ax, lines = drawn(table.sample(frac=1, random_state=0), "train_size", "error_rate", "encoder")
    assert list(lines) == ["vae, clean", "vae, blur", "rbm, clean", "rbm, blur", "failed"]
    for (label, line), band in zip(lines.items(), ax.collections, strict=False):
        rows = table[table.encoder + ", " + table["shift"] == label]
        expected = (1 - rows.accuracy).groupby(rows.train_size)
        np.testing.assert_allclose(line.get_xydata(), expected.mean().reset_index())
        edges = pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1]
        np.testing.assert_allclose([edges.min(), edges.max()], [expected.min(), expected.max()])
    colours = [line.get_color() for line in lines.values()]
    assert colours[0] == colours[1] != colours[2]
    assert list(lines["failed"].get_xdata()) == [table.train_size[4]]


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([100, 400, 1600], "log"),
        ([10, 20, 30], "linear"),
        ([0, 0.1, 0.2, 0.4], "linear"),
        ([0, 1e-4, 1e-2], "symlog"),
        ([-5, 0, 100], "linear"),
    ],
)
def test_numbers_get_the_scale_that_spreads_them_and_all_are_in_view(values, scale):
    ax, _ = drawn(results(key=values), "key")
    assert ax.get_xscale() == scale
    assert list(ax.lines[0].get_xdata()) == values
    assert ax.get_xlim()[0] < values[0] < values[-1] < ax.get_xlim()[1]


def test_names_are_categories_that_keep_their_places_under_a_second_plot():
    table = results(hidden=["[128]", "[32]", None], seed=[0])
    ax, _ = drawn(table, "hidden")
    drawn(table[table.hidden == "[128]"], "hidden", "accuracy", ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["none", "[32]", "[128]"]
    first, second = ax.lines
    assert list(first.get_ydata()) == list(table.risk[::-1])
    assert (list(second.get_xdata()), first.get_linestyle()) == ([2], "None")
    assert first.get_color() != second.get_color()


def test_against_a_measure_each_lambda_is_a_point():
    table = results(**{"lambda": [0.1, 1e-3, 1e-2]}).assign(beta=lambda it: 1 / it["lambda"])
    for x in ("mi_bound", "beta"):
        expected = table.groupby("lambda")[[x, "risk"]].mean()
        np.testing.assert_allclose(drawn(table, x)[0].lines[0].get_xydata(), expected)


def test_joined_tables_are_never_mixed():
    first, second = results(), results(seed=[3, 4, 5])
    _, lines = drawn(pd.concat([first.assign(run="a"), second.assign(run="b")]))
    assert list(lines) == ["run=a", "run=b"]
    ax, _ = drawn(pd.concat([first.assign(rate=0.1), second.assign(rate=0.2)]), "rate")
    assert list(ax.lines[0].get_xdata()) == [0.1, 0.2]
    # A setting that changes along with x must not pass for an effect of x.
    _, lines = drawn(results(units=[2, 8], optimizer=["sgd", "adam"]).iloc[[0, 3]], "units")
    assert list(lines) == ["optimizer=adam", "optimizer=sgd"]


@pytest.mark.parametrize(
    ("table", "options", "said"),
    [
        (
            results(train_size=[1]),
            {"x": "trainsize"},
            "no column 'trainsize'. Did you mean train_size",
        ),
        (results(), {"hue": "epochs"}, "only if they were swept"),
        (results(), {"y": "encoder"}, "numbers"),
        (results().assign(risk=np.nan), {}, "No row has a value of risk"),
        (results().iloc[:0], {}, "no rows"),
        (results(a=range(4), b=range(4)), {}, r"16 lines.* a \(4 values\), b \(4 values\)"),
        (results(epochs=[1, 2])[["lambda", "seed", "epochs", "risk"]], {}, "differ in epochs"),
        (pd.concat([results()] * 2), {}, "Add a column"),
        (results(), {"ax": np.array([1, 2])}, "one Matplotlib Axes"),
        ([1], {}, "DataFrame or a folder"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_cause(table, options, said):
    with pytest.raises(InputError, match=said):
        infogap.plot(table, **options)


def test_names_stay_text_whatever_the_users_settings():
    odd = r"$\frac{$"
    table = results(encoder=[odd, "b"], shift=[odd, "_x"]).rename(columns={"risk": odd})
    with matplotlib.rc_context({"axes.prop_cycle": matplotlib.cycler(color="k")}):
        ax, lines = drawn(table, "encoder", odd)
        ax.legend()
        ax.figure.savefig(io.BytesIO(), format="png", dpi=20)  # mathtext would raise
    assert len(ax.get_legend().get_texts()) == len({it.get_color() for it in lines.values()}) == 2


def test_a_notebook_shows_every_figure_and_keeps_its_settings(tmp_path):
    script = """
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
class Shell(InteractiveShell):
    def enable_gui(self, gui=None): pass
shell = Shell.instance()
shell.display_formatter.active_types = ["image/png"]
shell.run_cell("import infogap, matplotlib; matplotlib.rcParams['font.size'] = 17")
for _ in range(2):
    with capture_output() as cell:
        shell.run_cell("infogap.plot('tests/store/format_1', x='encoder');").raise_error()
    assert ["image/png" in it.data for it in cell.outputs] == [True], cell.outputs
import matplotlib
assert matplotlib.rcParams["font.size"] == 17 and matplotlib.rcParams["text.parse_math"]
assert not matplotlib.rcParams["axes.grid"] and "inline" in matplotlib.get_backend()
"""
    backend = {
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "IPYTHONDIR": str(tmp_path),
    }
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], check=True, cwd=root, env=os.environ | backend)
