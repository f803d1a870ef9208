"""How every figure looks, and how it is rendered. Nothing here touches pyplot's global state.

Build a figure inside ``with figure_style():`` and hand it to `render_figure`. Text is never read
as mathtext, because much of it comes from users' data: write symbols in Unicode.
"""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from infogap.report.charts.chart import MARKERS as MARKERS

# Okabe and Ito's colours, which stay distinct under colour blindness, less the faint yellow.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK, GREY = "#E69F00", "#56B4E9", "#222222", "#777777"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)

CREATOR = "infogap"
"""Written into each file, which tells our figures from a user's own."""

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "figure.titlesize": 11,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.7,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "savefig.dpi": 200,
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@contextmanager
def figure_style() -> Iterator[None]:
    """Our style over matplotlib's defaults, whatever the user's matplotlibrc says."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks shows as boxes, which is no cause for alarm.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def log_tick(value: float, _position: object = None) -> str:
    """A tick on a logarithmic axis, without mathtext: 0.1, 20, 10⁻⁴ or 3·10⁻⁴."""
    if value <= 0 or 0.01 <= value <= 1000:
        return f"{value:g}"
    return power_of_ten(value)


def power_of_ten(value: float) -> str:
    exponent = math.floor(math.log10(value) + 1e-9)
    factor = f"{value / 10.0**exponent:.3g}·".removeprefix("1·")
    return f"{factor}10{str(exponent).translate(_SUPERSCRIPTS)}"


def _plain_log_ticks(axis: Axis) -> None:
    """Matplotlib labels logarithmic axes in mathtext, which is off."""
    if not type(axis.get_major_formatter()).__name__.startswith("LogFormatter"):
        return
    axis.set_major_formatter(FuncFormatter(log_tick))
    axis.set_minor_locator(NullLocator())
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and axis.isDefault_majloc and high < 50 * low:
        steps = (1, 2, 5) if high > 4 * low else (1, 1.5, 2, 3, 4, 5, 6, 8)
        axis.set_major_locator(LogLocator(subs=steps))


def render_figure(figure: Figure, extension: str) -> bytes:
    """The figure as ``png`` or ``pdf``. The same figure gives the same bytes."""
    for axes in figure.axes:
        _plain_log_ticks(axes.xaxis)
        _plain_log_ticks(axes.yaxis)
    metadata = {"png": {"Software": CREATOR}, "pdf": {"Creator": CREATOR, "CreationDate": None}}
    content = io.BytesIO()
    with figure_style():
        figure.savefig(content, format=extension, metadata=metadata[extension])
    return content.getvalue()
