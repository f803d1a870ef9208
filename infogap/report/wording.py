"""How numbers and names are written, in the page, the figures and the terminal alike."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from infogap.domains import level_of

MISSING = "–"
TIED, UNCOMPARED = "cannot be told from", "could not be compared with"
COMPARISONS = {
    "does worse than": "is higher than",
    "is not shown to beat": TIED,
    "beats": "is lower than",
}
"""Each verdict on a model, as it is said of its risk. The bad news comes first."""


def number(value: Any, digits: int = 3) -> str:
    """A few significant digits, and a dash for what does not exist."""
    if value is None or math.isnan(value):
        return MISSING
    if 10**digits - 0.5 <= abs(value) < 1e6:
        return f"{value:.0f}"
    return _short_exponent(f"{value:#.{digits}g}".rstrip(".")) if value else "0"


def rough(value: float) -> str:
    return number(value, 2)


def percent(part: float) -> str:
    """A second decimal where the first would hide the few errors that there are."""
    return f"{part:.{2 if 0.995 < part < 1 else 1}%}".replace("100.0%", "100%")


def against_guessing(low: float, high: float) -> str:
    """The verdict on a model, from the interval of its risk minus the risk of guessing."""
    return "beats" if high < 0 else "does worse than" if low > 0 else "is not shown to beat"


def comparison(low: float, high: float) -> str:
    """How one risk stands to another, from the interval of their difference."""
    return UNCOMPARED if math.isnan(low) else COMPARISONS[against_guessing(low, high)]


def share(part: int, whole: int, noun: str) -> str:
    if whole == 1 and part == 1:
        return f"the one {noun}"
    if whole == part == 2:
        return f"both {noun}s"
    return f"all {count(whole, noun)}" if part == whole else f"{part} of {count(whole, noun)}"


def lambda_text(value: float) -> str:
    return _short_exponent(f"{value:.3g}")


def correlation_text(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def _short_exponent(text: str) -> str:
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def printable(text: object) -> str:
    """A user's text on one line, with no character that steers a terminal or the text's order."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def shorten(text: str, width: int) -> str:
    """Cut from the middle, because names tend to differ at their ends."""
    if len(text) <= width:
        return text
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def some(items: Sequence[str], limit: int = 3, between: str = "; ") -> str:
    """The first few items, and how many more there are."""
    more = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return between.join([*items[:limit], *more])


def signed(value: float) -> str:
    return f"{'+' * (value > 0)}{rough(value)}".replace("-", "−", value < 0)


def interval_text(low: float, high: float, write: Callable[[float], str] = number) -> str:
    return "" if math.isnan(low) or math.isnan(high) else f"{write(low)} to {write(high)}"


def level_text(deltas: set[float]) -> str:
    return level_of(min(deltas)) if len(deltas) == 1 else "1 − gap.delta"


def span(values: Sequence[float], write: Callable[[float], str] = rough) -> str:
    """``0.86 to 1.0``, or one number where both ends read the same."""
    return " to ".join(dict.fromkeys((write(min(values)), write(max(values)))))


def rough_size(size: float) -> int:
    """To two digits, which is as well as a test size is ever known."""
    return int(float(f"{size:.2g}"))


def setting_text(name: str, values: set[float]) -> str:
    """A setting's value, or its name where the rows differ in it."""
    return f"{min(values):g}" if len(values) == 1 else name
