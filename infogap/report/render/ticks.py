"""An axis's scale, ticks and their labels. None needs mathtext."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, FuncFormatter, Locator, MaxNLocator, NullLocator

from infogap.report.charts.chart import Scale
from infogap.report.style import log_tick, power_of_ten
from infogap.report.wording import shorten

_STEPS = [1, 2, 5, 10]


def set_scale(axis: Axis, scale: Scale) -> None:
    choose = getattr(axis.axes, f"set_{axis.axis_name}scale")  # type: ignore[attr-defined]
    if scale.floor:
        choose("symlog", linthresh=scale.floor, linscale=0.9)  # which makes that part a decade long
    elif scale.log:
        choose("log")


def category_places(axis: Axis, names: Sequence[str]) -> np.ndarray:
    """Matplotlib keeps an axis's categories, so those of an earlier plot keep their places."""
    axis.update_units(np.array(names, object))
    known = axis.get_major_formatter()
    if not isinstance(known, FuncFormatter):
        axis.set_major_formatter(FuncFormatter(lambda at, _: shorten(known(at), 26)))
    return np.asarray(axis.convert_units(np.array(names, object)))


def set_ticks(axis: Axis, scale: Scale, most: int) -> None:
    axis.set_minor_locator(NullLocator())
    if scale.ticks is not None:
        axis.set_ticks(list(scale.ticks), list(scale.ticks.values()))
    elif not scale.names:
        is_log = axis.get_scale() in ("log", "symlog")
        even = MaxNLocator(most, steps=_STEPS, integer=scale.whole, min_n_ticks=min(most, 3))
        axis.set_major_locator(_LogLocator(most + 1) if is_log else even)
        axis.set_major_formatter(_Formatter(scale.percent, is_log))


class _LogLocator(Locator):
    """Powers of ten, thinned to fit; finer steps where the range holds few."""

    def __init__(self, most: int) -> None:
        self._most = most

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        floor = getattr(self.axis.get_transform(), "linthresh", 0)
        zero, low = [0.0] * bool(low <= 0), max(low, 0.999 * floor)
        if high < 5 * low:
            return list(
                MaxNLocator(self._most - 1, steps=_STEPS).tick_values(0 if zero else low, high)
            )
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for steps in ((1,), (1, 3), (1, 2, 5), range(1, 10)):
            ticks = [step * 10.0**decade for decade in decades for step in steps]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) >= (4 if steps == (1, 3) else 3) - len(zero):
                break
        least_ratio, kept = (high / low) ** (1 / (self._most - len(zero) + 0.5)), ticks[-1:]
        for tick in reversed(ticks):
            if tick * least_ratio <= kept[-1]:
                kept.append(tick)
        return [*zero, *reversed(kept)]


class _Formatter(Formatter):
    def __init__(self, percent: bool, is_log: bool) -> None:
        self._percent, self._is_log = percent, is_log

    def __call__(self, x: float, pos: int | None = None) -> str:
        size = round(abs(x), 12)
        text = f"{size:g}" if size == 0 or 0.001 <= size < 1e5 else log_tick(size)
        text = f"{100 * size:g}%" if self._percent else text
        return f"−{text}" if x < 0 and size else text

    def format_ticks(self, values: list[float]) -> list[str]:
        """If one tick needs a power of ten, all get one."""
        if (
            self._is_log
            and not self._percent
            and min(values, default=0) >= 0
            and any(it and not 0.002 <= it <= 1e4 for it in values)
        ):
            return [power_of_ten(it) if it else "0" for it in values]
        return [self(it) for it in values]
