"""``key=value`` arguments, read as the values that each key takes."""

import json
import math
import os
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString

from infogap.errors import InputError
from infogap.targets import escaped

MAX_JOBS = 50_000

# Hydra's grammar refuses many ordinary paths, and reads the column "2024" as a number.
_PATH_KEYS = ("dataset.path", "dataset.labels", "cifar10_copy", "data_dir", "output_dir")
_UNSPLIT_KEYS = ("output_dir", "data_dir", "dataset.group", "logger.project", "logger.entity")
TEXT_KEYS = (*_PATH_KEYS, *_UNSPLIT_KEYS, "dataset.label", "dataset.sheet", "dataset.file_column")
_TEXT_LIST_KEYS = ("dataset.ignore", "dataset.categorical", "dataset.numeric")
_NOT_NUMBERS = (*TEXT_KEYS, *_TEXT_LIST_KEYS, "shifts", "augment")

Axes = dict[str, list[Any]]
"""Each key's values. A key that starts with ``+`` may be new, and one with ``~`` is removed."""
ANY_VALUE = ...


def parse_axes(arguments: Iterable[str], loader: ConfigLoader) -> Axes:
    axes: Axes = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        name, removes = key_of(key), key.startswith("~")
        if not name or not (equals or removes):
            raise InputError(f"Cannot read {argument!r}. Write key=value.")
        if name in _TEXT_LIST_KEYS and name in axes and not removes:
            # as when a message's advice is appended
            axes[name] = [_added(a, b) for a in axes[name] for b in _values(name, text, loader)]
            continue
        if name in map(key_of, axes):
            raise InputError(f"{name} is given twice. To sweep it, write {name}=first,second.")
        axes[key[: key != name] + name] = _values(name, text, loader) if equals else [ANY_VALUE]
    return axes


def check_job_count(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise InputError(f"This sweep is past the limit of {MAX_JOBS:,} jobs.")


def key_of(argument: str) -> str:
    return argument.partition("=")[0].lstrip("+~")


def as_argument(key: str, value: Any) -> str:
    """A YAML's entry as it would be typed."""
    if isinstance(value, dict) and key != "dataset.shifted":
        raise InputError(f"In a grid, write {key}.{next(iter(value), 'name')} as one dotted key.")
    if isinstance(value, dict):
        value = "{" + ",".join(f"{name}:{path}" for name, path in value.items()) + "}"
    return f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _added(*lists: Any) -> list[Any]:
    names = (name for it in lists for name in (it if isinstance(it, list) else [it]))
    return list(dict.fromkeys(str(name) for name in names if name is not None))


def _values(key: str, text: str, loader: ConfigLoader) -> list[Any]:
    if text != "null" and not text.startswith(("'", '"')):
        if key == "dataset.shifted" and text.startswith("{") and text.endswith("}"):
            return [_named_paths(text[1:-1])]
        if key in _TEXT_LIST_KEYS and not re.search("['\"]", text):
            names = text.removeprefix("[").removesuffix("]").split(",")
            return [[name.strip() for name in names if name.strip()]]
        whole_path = key in _PATH_KEYS and os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
        if whole_path:
            return [escaped(text)]
        if key in _UNSPLIT_KEYS or key.startswith("dataset.shifted."):
            return [text]
        if key in TEXT_KEYS:
            return re.split(r",(?! )", text)
    override = OverridesParser.create().parse_override(f"{key}={text}")
    override.config_loader = loader  # which glob() asks for a group's options
    try:
        values = {repr(value): value for value in islice(_swept(override), MAX_JOBS + 1)}
    except (ValueError, ArithmeticError) as error:  # such as a range in steps of 0
        raise InputError(f"Cannot sweep {key}={text}: {error}") from error
    if not values:
        raise InputError(f"{key}={text} has no values.")
    return [each for value in values.values() for each in _log_range(key, value)]


def _swept(override: Override) -> Iterable[Any]:
    if not override.is_sweep_override():
        return [override.value()]
    if not override.is_discrete_sweep():
        raise InputError("list the values, as in 1,2,3 or range(1,4).")
    return map(_plain, override.sweep_iterator())


def _plain(value: Any) -> Any:
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value


def _named_paths(text: str) -> dict[str, str]:
    paths: dict[str, str] = {}
    for item in filter(None, re.split(r",(?=\s*[\w.-]+:)", text)):
        name, colon, path = (part.strip() for part in item.partition(":"))
        if not colon or name in paths:
            raise InputError(f"dataset.shifted must be {{name:path,other:path}}, not {{{text}}}.")
        paths[name] = path[1:-1] if re.fullmatch(r"(['\"]).*\1", path) else path
    return paths


def spread(key: str, values: Iterable[Any]) -> list[Any]:
    """The values of a key that takes no list, with lists and ``log:a:b:n`` written out."""
    flat: list[Any] = []
    for value in values:
        if isinstance(value, list) and value:
            flat += spread(key, value)
        else:
            flat += _log_range(key, value)
    return flat


def _log_range(key: str, text: Any) -> list[Any]:
    """The values of ``log:a:b:n``. Any other value stands for itself."""
    if not (isinstance(text, str) and text.startswith("log:")) or key in _NOT_NUMBERS:
        return [text]
    try:
        first, last, count = text.split(":")[1:]
        low, high, n = math.log10(float(first)), math.log10(float(last)), int(count)
        if not (math.isfinite(low + high) and 2 <= n <= MAX_JOBS):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{key}={text} must be log:a:b:n, with a and b above 0 and n from 2 to {MAX_JOBS:,}."
        ) from None
    # Rounded, so that 1e-3 from any range is the same job as a typed 1e-3.
    values = [float(f"{10 ** (low + (high - low) * i / (n - 1)):.12g}") for i in range(n)]
    if first.isdecimal() and last.isdecimal() and key != "lambda":  # as in Hydra's range
        return list(dict.fromkeys(map(round, values)))
    return values
