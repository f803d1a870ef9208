"""A chart laid out as a figure. Lengths are in inches.

The places are computed here, because matplotlib's layout engines draw everything twice.
"""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from infogap.report.charts.chart import Chart, Panel, Picture, Plot
from infogap.report.render.plot import MARK, Legend, colour_of, draw_plot
from infogap.report.style import GREY, figure_style
from infogap.report.wording import shorten

_CELL_WIDTHS = {1: 5.2, 2: 3.7, 3: 3.15}
_LEFT, _RIGHT, _RIGHT_WITH_SCALE = 0.72, 0.16, 0.58
_LINE, _BETWEEN_PLOTS, _UNDER_PANEL = 0.16, 0.12, 0.52
_LETTERS_PER_INCH = 13
_MOST_TITLE_LINES = 5


class _Sheet:
    """Places axes by inches from the top left, before the figure's height is known."""

    def __init__(self, width: float) -> None:
        self.figure = Figure()
        self.width = width
        self.legend: Legend = {}
        self._boxes: list[tuple[Axes, float, float, float, float]] = []

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._boxes.append((axes, left, top, width, height))
        return axes

    def close(self, above: float, height: float) -> None:
        """``above`` is room for the legend, over everything placed so far."""
        total = above + height
        self.figure.set_size_inches(self.width, total)
        for axes, left, top, wide, high in self._boxes:
            bottom = total - above - top - high
            axes.set_position((left / self.width, bottom / total, wide / self.width, high / total))


def draw_chart(chart: Chart) -> Figure:
    with figure_style():
        columns = max(map(len, chart.rows))
        cell_width = _CELL_WIDTHS[columns]
        sheet = _Sheet(columns * cell_width)
        top = 0.0
        for row in chart.rows:
            cells = [(i * cell_width, cell) for i, cell in enumerate(row)]
            titles = [_wrap(cell.title, cell_width) for _, cell in cells]
            top += 0.12 + _LINE * max(map(len, titles))
            top += max(
                _draw_cell(sheet, cell, "\n".join(title), left, top, cell_width)
                for (left, cell), title in zip(cells, titles, strict=True)
            )
        footnote = textwrap.wrap(chart.footnote, int(sheet.width * 17))
        sheet.close(_draw_legend(sheet), top + 0.13 * len(footnote) + 0.04)
        corner = (0.1 / sheet.width, 0.05 / sheet.figure.get_figheight())
        sheet.figure.text(*corner, "\n".join(footnote), size=7, color=GREY, va="bottom")
    return sheet.figure


def _wrap(phrases: Sequence[str], width: float) -> list[str]:
    letters = int((width - 0.35) * _LETTERS_PER_INCH)
    lines: list[str] = []
    for phrase in (shorten(phrase, letters) for phrase in phrases):
        if lines and len(lines[-1]) + len(phrase) + 3 <= letters:
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return lines if len(lines) <= _MOST_TITLE_LINES else [*lines[:3], "…", lines[-1]]


def _draw_cell(
    sheet: _Sheet, cell: Panel | Picture, title: str, left: float, top: float, width: float
) -> float:
    """Returns the height that it took."""
    if isinstance(cell, Picture):
        high, wide, _ = cell.pixels.shape
        height = min((width - 0.3) * high / wide, 3.0)
        first = sheet.axes(left + 0.15, top, width - 0.3, height)
        first.imshow(cell.pixels, interpolation="none")
        first.set_axis_off()
        height += 0.1
    else:
        first, height = _draw_panel(sheet, cell, left, top, width)
    first.set_title(title, y=1, pad=5, parse_math=False)
    return height


def _draw_panel(
    sheet: _Sheet, panel: Panel, left: float, top: float, width: float
) -> tuple[Axes, float]:
    two_scales = any(plot.right for plot in panel.plots)
    width -= _LEFT + (_RIGHT_WITH_SCALE if two_scales else _RIGHT)
    stack, height = [], 0.0
    for plot in panel.plots:
        box = (left + _LEFT, top + height, width, plot.height)
        axes = sheet.axes(*box)
        draw_plot(axes, plot, panel.x, sheet.legend)
        _label_y(axes, plot, -0.51 / width, tinted=plot.right is not None)
        if plot.right:
            twin = sheet.axes(*box)
            _move_right(twin)
            draw_plot(twin, plot.right, panel.x, sheet.legend)
            _label_y(twin, plot.right, 1 + 0.36 / width, tinted=True)
        axes.tick_params(labelbottom=plot is panel.plots[-1])
        stack.append(axes)
        height += plot.height + _BETWEEN_PLOTS
    under = _label_x(stack[-1], panel, width)
    return stack[0], height - _BETWEEN_PLOTS + under


def _move_right(axes: Axes) -> None:
    axes.patch.set_visible(False)
    axes.grid(False)
    axes.xaxis.set_visible(False)
    axes.yaxis.tick_right()
    axes.yaxis.set_label_position("right")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["right"].set_visible(True)


def _label_y(axes: Axes, plot: Plot, place: float, *, tinted: bool) -> None:
    """Where a plot has two scales, each takes its series' colour."""
    colour = colour_of(plot.series[0].colour) if tinted else "black"
    axes.set_ylabel(plot.y.label, color=colour)
    axes.yaxis.set_label_coords(place, 0.5)
    axes.tick_params(axis="y", labelcolor=colour, pad=2)


def _label_x(axes: Axes, panel: Panel, width: float) -> float:
    """Returns the room needed under the axes. Names that would collide are slanted."""
    names = [shorten(it, 26) for it in panel.x.names] or list((panel.x.ticks or {}).values())
    longest = max(map(len, names), default=0) / 15
    if longest * len(names) > width * 1.2:
        for label in axes.get_xticklabels():
            label.set(rotation=35, ha="right", rotation_mode="anchor")
        axes.set_xlabel(panel.x.label)
        axes.xaxis.set_label_coords(0.5, -(0.2 + 0.58 * longest) / panel.plots[-1].height)
        return 0.46 + 0.58 * longest
    axes.set_xlabel(panel.x.label)
    axes.xaxis.set_label_coords(0.5, -0.26 / panel.plots[-1].height)
    return _UNDER_PANEL


def _draw_legend(sheet: _Sheet) -> float:
    """One legend over all panels. Returns its height."""
    labels = sorted(sheet.legend, key=lambda label: sheet.legend[label].get_gid() == MARK)
    if not labels:
        return 0.05
    texts = [shorten(label, 64) for label in labels]
    widths = [0.5 + len(text) / 16 for text in texts]
    fitting = len(labels) if sum(widths) < sheet.width else int(sheet.width / max(widths))
    lines = -(-len(labels) // max(fitting, 1))
    legend = sheet.figure.legend(
        [sheet.legend[label] for label in labels],
        [""] * len(labels),
        loc="upper center",
        ncols=-(-len(labels) // lines),
        columnspacing=1.4,
        handletextpad=0.5,
    )
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set_text(text)  # Set late, because matplotlib drops a label that starts with "_".
    return 0.13 + 0.17 * lines
