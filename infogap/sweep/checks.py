"""The checks of a config that need neither the data nor PyTorch."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from infogap.cli.configs import unknown
from infogap.errors import InputError
from infogap.measures.settings import MeasureSettings
from infogap.targets import is_built_in

MAX_EPOCHS = 1_000_000


@dataclass(frozen=True)
class Rule:
    wanted: str
    holds: Callable[[Any], bool]

    def check(self, key: str, value: Any) -> None:
        if not self.holds(value):
            raise InputError(f"{key} must be {self.wanted}, not {value!r}.")


def _whole(value: Any, least: int, most: float = math.inf) -> bool:
    return type(value) is int and least <= value <= most


def _real(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e38  # training is in float32


def _one_of(*choices: Any) -> Rule:
    wanted = "one of " + ", ".join(dict.fromkeys(str(choice).lower() for choice in choices))
    return Rule(wanted, lambda v: any(type(v) is type(c) and v == c for c in choices))


def _list_of_whole(value: Any, least: int) -> bool:
    return isinstance(value, list) and all(_whole(item, least) for item in value)


_COUNT = Rule("a whole number of at least 1", lambda v: _whole(v, 1))
_FROM_ZERO = Rule("a whole number of at least 0", lambda v: _whole(v, 0))
_POSITIVE = Rule("a number above 0", lambda v: _real(v) and v > 0)
_MOMENTUM = Rule("at least 0 and below 1", lambda v: _real(v) and 0 <= v < 1)
_SECTION = Rule("a section of keys", lambda v: isinstance(v, dict))
_PATH = Rule("a path", lambda v: v is None or (isinstance(v, str) and v != ""))
_WEIGHT = Rule("a number of at least 0, or log:a:b:n", lambda v: _real(v) and v >= 0)

_RULES = {
    "epochs": Rule(f"a whole number from 1 to {MAX_EPOCHS:,}", lambda v: _whole(v, 1, MAX_EPOCHS)),
    "batch_size": _COUNT,
    "precision": _one_of("auto", 32, "32"),
    "accelerator": _one_of("auto", "cpu", "gpu", "cuda"),
    "devices": Rule(
        "auto, a count, or a list such as [0,1]",
        lambda v: v == "auto" or _whole(v, 1) or (_list_of_whole(v, 0) and len(v) > 0),
    ),
    "output_dir": _PATH,
    "data_dir": _PATH,
    "measure.every": Rule("a number of epochs, or null", lambda v: v is None or _whole(v, 1)),
    "encoder._target_": Rule("a class, as module.Name", lambda v: isinstance(v, str) and "." in v),
    "encoder.lr": _POSITIVE,
}
_TRAINING_RULES = {
    "momentum": _MOMENTUM,
    "start_momentum": _MOMENTUM,
    "start_epochs": _FROM_ZERO,
    "head_epochs_ratio": Rule("above 0 and at most 100", lambda v: _real(v) and 0 < v <= 100),
    "head_momentum": _one_of(True, False),
}
_BUILT_IN_ENCODER_RULES = {
    "units": _COUNT,
    "k": Rule("a whole number from 1 to 1,000", lambda v: _whole(v, 1, 1000)),
    "hidden": Rule("a list of widths such as [512]", lambda v: _list_of_whole(v, 1)),
    "max_alpha": _POSITIVE,
}


def weight(value: Any) -> float:
    _WEIGHT.check("lambda", value)
    return abs(float(value))


def seed(value: Any) -> int:
    _FROM_ZERO.check("seed", value)
    return int(value)


def check_config(config: dict[str, Any], known_keys: Mapping[str, Any]) -> None:
    """`known_keys` is the default config: an experiment's YAML can misspell a key too."""
    _check_keys("", config, known_keys)
    for section in ("gap", "measure"):
        _check_keys(f"{section}.", config[section], known_keys[section])
    encoder, flat = config["encoder"], {"encoder._target_": None} | flatten(config)
    for key in _RULES.keys() & flat.keys():
        _RULES[key].check(key, flat[key])
    _check_keys("encoder.training.", encoder.get("training", {}), _TRAINING_RULES)
    for key, value in encoder.get("training", {}).items():
        _TRAINING_RULES[key].check(f"encoder.training.{key}", value)
    if is_built_in(encoder["_target_"]):
        for key in _BUILT_IN_ENCODER_RULES.keys() & encoder.keys():
            _BUILT_IN_ENCODER_RULES[key].check(f"encoder.{key}", encoder[key])
    measure_settings(config)


def measure_settings(config: Mapping[str, Any]) -> MeasureSettings:
    given = config["gap"] | config["measure"]
    try:
        return MeasureSettings(
            **{f.name: given[f.name] for f in fields(MeasureSettings) if f.name in given}
        )
    except InputError as error:  # which begins with the field's name
        section = "gap" if str(error).split()[0] in config["gap"] else "measure"
        raise InputError(f"{section}.{error}") from error


def _check_keys(prefix: str, section: Any, known: Collection[str]) -> None:
    _SECTION.check(prefix.rstrip("."), section)
    for key in section:
        if key not in known:
            raise unknown("key", f"{prefix}{key}", [prefix + name for name in known])


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """``{"gap": {"n": 1}}`` becomes ``{"gap.n": 1}``."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, dict)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat
