"""What the figures show, checked on their data, and how they are drawn."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from infogap.report.charts.catalogue import plan_figures
from infogap.report.curves import families_of
from infogap.report.render.layout import draw_chart
from infogap.report.style import figure_style, log_tick, render_figure
from infogap.store.results import read_rows, table
from tests.report.synthetic import make_sweep, plausible

ENCODERS = ("vae", "lognormal", "rbm")
CELLS = {"cells": [2, 4, 8], "epsilon": [3, 1, 0.9], "r": [2, 5, 30], "weight": 0.1}
QUANTISATION = CELLS | {"r_joint": [20, 70, float("inf")], "best_cells": 4}


def charts(folder):
    return {plan.name: plan.page(1) for plan in plan_figures(families_of(read_rows([folder])))}


def titles(chart):
    return [" ".join(cell.title) for row in chart.rows for cell in row if cell]


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_methods_share_a_panel_as_means_in_bands_over_seeds(tmp_path):
    folder = make_sweep(tmp_path, encoders=ENCODERS[:2], lambdas=(0, 1e-3, 1))
    frame = table(read_rows([folder])).query("shift != 'clean'")
    frame = frame.eval("root = mi_bound ** 0.5").eval("error = 1 - accuracy")
    figures = charts(folder)
    for name, columns in {
        "results_against_lambda": ["risk", "error"],
        "gap_and_information": ["gap_quantile", "root", "error"],
    }.items():
        for plot, column in zip(figures[name].rows[0][1].plots, columns, strict=True):
            drawn = {series.label: series for series in plot.series}
            for encoder, rows in frame.groupby("encoder"):
                expected = rows.groupby("lambda")[column].agg(["mean", "min", "max"]).to_numpy().T
                np.testing.assert_allclose([drawn[encoder].y, *drawn[encoder].band], expected)
                assert list(drawn[encoder].collapsed) == [False, False, True]
            assert list(drawn["chosen λ"].x) == [1e-3]
    assert next(iter(figures)) == "results_against_lambda"
    assert ticks(draw_chart(figures["results_against_lambda"]).axes[1].xaxis)[0] == "0"


def test_another_key_is_the_axis_with_each_model_at_its_chosen_lambda(tmp_path):
    def results(settings):
        best = {100: 0.1, 1000: 1e-3, 10_000: 1e-3}[settings["train_size"]]
        errors = {100: 0.5, 1000: 0.014, 10_000: 0.011}
        wrong = settings["lambda"] != best
        accuracy = 1 - errors[settings["train_size"]] - 0.3 * wrong
        return plausible(settings) | {"val_risk": 0.3 + wrong, "accuracy": accuracy}

    more = [{"train_size": size} for size in (100, 1000, 10_000)]
    folder = make_sweep(tmp_path, results, more=more, lambdas=[1e-3, 0.1], shifts=["clean"])
    chart = charts(folder)["results_against_train_size"]
    np.testing.assert_allclose(chart.rows[0][0].plots[1].series[0].y, [0.5, 0.014, 0.011])
    axes = draw_chart(chart).axes[1]
    assert axes.get_xscale() == "log"
    low, high = axes.transData.transform([(1000, 0.011), (1000, 0.014)])[:, 1]
    assert high - low > 0.05 * axes.bbox.height


def test_without_a_validation_set_a_figure_shows_the_tables_lambda_and_says_who_chose(tmp_path):
    def results(settings):
        return plausible(settings) | {"val_risk": None, "risk": 0.5 - settings["lambda"]}

    chart = charts(make_sweep(tmp_path, results, seeds=[0]))["gap_against_n"]
    assert titles(chart) == ["vae digits λ = 0.1"]
    assert "The test set chose it" in chart.caption


def test_a_train_size_that_is_what_the_validation_set_leaves_is_no_axis(tmp_path):
    more = [{"val_size": size, "train_size": 1000 - size} for size in (50, 100)]
    folder = make_sweep(tmp_path, more=more, lambdas=[0.1], seeds=[0], shifts=["clean"])
    assert plan_figures(families_of(read_rows([folder])))[0].name == "results_against_val_size"


def test_a_setting_at_which_every_job_failed_is_marked_on_its_axis(tmp_path):
    def results(settings):
        return "diverged" if settings["encoder.lr"] == 10 else plausible(settings)

    more = [{"encoder.lr": rate} for rate in (1e-3, 0.1, 10)]
    folder = make_sweep(tmp_path, results, more=more, lambdas=[0.1], seeds=[0], shifts=["clean"])
    assert charts(folder)["results_against_encoder_lr"].rows[0][0].plots[0].failed == [10]


def test_an_axis_with_one_value_is_not_drawn(tmp_path):
    one = {"lambdas": [1e-3], "datasets": ["mnist"], "images": False}
    assert list(charts(make_sweep(tmp_path / "a", shifts=["clean"], **one))) == [
        "gap_against_n",
        "training_curves",
    ]
    assert list(charts(make_sweep(tmp_path / "b", epochs=1, **one))) == [
        "results_against_shift",
        "gap_against_n",
        "gap_against_shift",
    ]


def test_the_information_curve_has_both_ends_of_the_bracket_and_its_limit(tmp_path):
    folder = make_sweep(tmp_path, shifts=["clean"])
    means = table(read_rows([folder])).groupby("lambda").mean(numeric_only=True)
    series = charts(folder)["information_curve"].rows[0][0].plots[0].series
    lower, upper, limit = (each for each in series if each.label)
    expected = means[["mi_lower", "mi_upper", "mi_label", "mi_label"]].T
    np.testing.assert_allclose([lower.x, upper.x, lower.y, upper.y], expected)
    np.testing.assert_allclose(np.interp([1, 10], limit.x, limit.y), [1, np.log(10)])


def test_the_gap_against_n_comes_from_the_stored_losses(tmp_path):
    folder = make_sweep(tmp_path, lambdas=[1e-3], seeds=[0], shifts=["clean"])
    (series,) = charts(folder)["gap_against_n"].rows[0][0].plots[0].series
    deviation = read_rows([folder])[0].losses().std(ddof=0)
    np.testing.assert_allclose(series.y[-3:], 1.96 * deviation / np.sqrt(series.x[-3:]), rtol=0.005)


def test_the_gap_against_n_reaches_what_the_hardest_shift_needs(tmp_path):
    def results(settings):
        return plausible(settings) | {"samples_needed": 60_000 if settings["shift"] == "b" else 50}

    folder = make_sweep(tmp_path, results, lambdas=[1e-3], seeds=[0], shifts=["a", "b", "c"])
    assert charts(folder)["gap_against_n"].rows[0][0].plots[0].series[1].x[-1] == 100_000


def test_strengths_of_a_shift_are_in_order_and_other_shifts_apart(tmp_path):
    shifts = ["rotate:30", "clean", "rotate:5", "rotate:30+noise:0.1", "clinic"]
    chart = charts(make_sweep(tmp_path, shifts=shifts, seeds=[0]))["gap_against_shift"]
    assert [panel.x.names for panel in chart.rows[0]] == [
        ["clean", "5", "30"],
        ["clean", "clinic", "rotate:30+noise:0.1"],
    ]


def test_the_papers_figures_appear_with_their_rows(tmp_path):
    def paper(**grid):
        folder = make_sweep(tmp_path, results, seeds=[0], lambdas=[1e-3, 1e-2], **grid)
        return {name[-1]: c for name, c in charts(folder).items() if name.startswith("paper")}

    def results(settings):
        return plausible(settings) | {"details": {"quantisation": QUANTISATION}}

    assert not paper(datasets=["mnist_sample"])
    assert not paper(datasets=["mnist"], shifts=["clean"])
    assert list(paper(datasets=["mnist"], encoders=["rbm"])) == ["1", "4"]
    assert list(paper(datasets=["cifar10-jpeg-copy"], shifts=["clean"])) == ["1", "4", "6"]
    found = paper(datasets=["mnist", "cifar10-jpeg-copy"], encoders=ENCODERS)
    assert list(found) == list("123456")
    assert titles(found["3"]) == [
        "(a) lognormal mnist clean",
        "(b) lognormal mnist rotate_translate",
    ]
    assert [title.split()[1] for title in titles(found["5"])] == list(ENCODERS)
    assert ["JPEG" in chart.footnote for chart in found.values()] == [False] * 4 + [True] * 2
    total = found["6"].rows[0][0].plots[1].series[0]
    np.testing.assert_allclose(total.y, [6.2, 2.5, 4.8])
    assert render_figure(draw_chart(found["6"]), "png").startswith(b"\x89PNG")


def test_many_shifts_take_pages_and_each_page_names_those_that_it_lacks(tmp_path):
    shifts = [f"site_{letter}" for letter in "abcdefgh"]
    folder = make_sweep(tmp_path, shifts=shifts, seeds=[0], lambdas=[1e-3, 0.1])
    for plan in plan_figures(families_of(read_rows([folder]))):
        pages = [plan.page(number + 1) for number in range(plan.pages)]
        for shift in shifts if plan.name != "training_curves" else ():
            shown = [shift in repr(page.rows) for page in pages]
            assert any(shown), plan.name
            assert [shift not in page.caption for page in pages] == shown, plan.name
        assert [page.name for page in pages[1:]] in ([], [f"{plan.name}_page_2"])


def test_a_code_of_two_units_is_scattered_by_class(tmp_path):
    codes, labels = np.arange(60.0).reshape(30, 2), np.arange(30) % 3 + 4

    def results(settings):
        stored = {"codes": codes, "code_labels": labels} if settings["encoder"] == "vae" else {}
        return plausible(settings) | {"scores": {"losses": np.arange(30.0)} | stored}

    folder = make_sweep(tmp_path, results, encoders=ENCODERS[:2], lambdas=[1e-3], shifts=["clean"])
    ((panel,),) = charts(folder)["code"].rows
    assert [series.label for series in panel.plots[0].series] == ["4", "5", "6"]
    five = panel.plots[0].series[1]
    np.testing.assert_equal(np.transpose([five.x, five.y]), codes[labels == 5])


def test_odd_values_and_names_are_drawn_as_text_within_the_figure(tmp_path):
    def odd(settings):
        along = {"epoch": [5, 9], "shift": ["clean"] * 2, "gap_quantile": [0.2, 0.1]}
        along |= {"mi_bound": [4.0, None]}
        broken = {"mi_bound": -1e-12, "mi_upper": float("inf"), "mi_lower": None, "risk": 0.0}
        return (
            plausible(settings)
            | {"curves": {"measures": along}}
            | (broken if settings["seed"] else {})
        )

    name = r"$\frac{$ 中文 " + "long " * 40
    folder = make_sweep(tmp_path, odd, datasets=[name], shifts=["clean", "_$x^$"], lambdas=[0, 1])
    found = charts(folder)
    assert "measures_over_epochs" in found
    for chart in found.values():
        figure = draw_chart(chart)
        with figure_style():
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            box = figure.get_tightbbox(canvas.get_renderer())
        assert min(box.x0, box.y0) >= 0, chart.name
        assert box.x1 <= figure.get_figwidth(), chart.name
        texts = [text.get_text() for text in figure.findobj(Text)]
        assert any(r"$\frac{$ 中文" in text for text in texts), chart.name
        assert chart.name != "gap_against_n" or "_$x^$" in texts


@pytest.mark.parametrize(
    ("value", "text"), [(0.1, "0.1"), (20, "20"), (1e-4, "10⁻⁴"), (3e-4, "3·10⁻⁴"), (1e6, "10⁶")]
)
def test_log_ticks_need_no_mathtext(value, text):
    assert log_tick(value) == text
