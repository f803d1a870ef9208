"""What a figure shows, as plain data. `render` turns it into Matplotlib, in another process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Colour = str | float
"""``C0`` for our palette's first, a Matplotlib colour, or a place from 0 to 1 on a ramp."""
MARKERS = ("o", "s", "^", "D", "v", "P", "*", "<", ">")


@dataclass(frozen=True)
class Scale:
    label: str = ""
    log: bool = False
    floor: float | None = None
    """A logarithmic scale is linear under it, so that 0 stands a decade further down."""
    span: tuple[float, float] | None = None
    """A range that the axis covers, whatever is drawn on it."""
    ticks: Mapping[float, str] | None = None
    names: Sequence[str] = ()
    """Of categories, which stand at 0, 1, 2 and so on."""
    percent: bool = False
    whole: bool = False
    """Whether only whole numbers make sense as ticks."""


@dataclass(frozen=True)
class Series:
    x: np.ndarray
    y: np.ndarray
    label: str = ""
    colour: Colour = "C0"
    marker: str = ""
    line: str = "-"
    band: tuple[np.ndarray, np.ndarray] | None = None
    collapsed: np.ndarray | None = None
    """Which points are drawn hollow."""
    kind: Literal["line", "level", "cloud", "mark"] = "line"
    """A level has one y for every x. A cloud is small, faint points. A mark points something out
    on other series, so it is larger, and last in the legend."""


@dataclass(frozen=True)
class Guide:
    """A reference line across a plot."""

    value: float
    label: str
    vertical: bool = False


@dataclass(frozen=True)
class Plot:
    y: Scale
    series: Sequence[Series]
    height: float = 1.5
    """In inches."""
    right: "Plot | None" = None
    """More series, on a scale of their own."""
    guides: Sequence[Guide] = ()
    failed: Sequence[float] = ()
    """The x at which a job failed."""


@dataclass(frozen=True)
class Panel:
    """Plots stacked over one x scale."""

    title: Sequence[str]
    """Phrases, between which a line may break."""
    x: Scale
    plots: Sequence[Plot]


@dataclass(frozen=True)
class Picture:
    title: Sequence[str]
    pixels: np.ndarray
    """uint8 ``[H, W, 3]``."""


@dataclass(frozen=True)
class Chart:
    name: str
    """The files' name, without an extension."""
    title: str
    caption: str
    rows: Sequence[Sequence[Panel | Picture]]
    footnote: str = ""
    section: str = "details"
    """``results``, ``claim`` or ``details``: the part of the page that it belongs to."""
