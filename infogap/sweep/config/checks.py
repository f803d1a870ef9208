"""The checks of a config that need neither the data nor PyTorch."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Any

from infogap.cli.configs import defaults, unknown
from infogap.domains import (
    COUNT,
    FINITE,
    NATURAL,
    NON_NEGATIVE,
    POSITIVE,
    UNIT,
    Domain,
    Rule,
    one_of,
)
from infogap.errors import InputError
from infogap.measures.settings import MeasureSettings
from infogap.report.tracking.choice import chosen_loggers
from infogap.targets import is_built_in

MAX_EPOCHS = 1_000_000
_LARGEST_FLOAT32 = 1e38


def _all_whole(values: Any, least: int) -> bool:
    return isinstance(values, list) and all(type(it) is int and it >= least for it in values)


def _is_pair(values: Any, holds: Callable[[Any, Any], bool]) -> bool:
    is_two = isinstance(values, list) and len(values) == 2
    return is_two and all(type(it) in (int, float) for it in values) and holds(*values)


_MOMENTUM = Domain(0, 1)
_TARGET = Rule("a class, as module.Name", lambda v: isinstance(v, str) and "." in v)
_WIDTHS = Rule("a list of widths such as [512]", lambda v: _all_whole(v, 1))
_INIT = one_of("default", "xavier")
_SECTION = Rule("a section of keys", lambda v: isinstance(v, dict))
_PATH = Rule("a path", lambda v: v is None or (isinstance(v, str) and v != ""))
_BETA = Rule(
    "a number of at least 0, or log:a:b:n",
    lambda v: type(v) in (int, float) and 0 <= v < _LARGEST_FLOAT32,
)

_RULES: dict[str, Rule | Domain] = {
    "epochs": Domain(1, MAX_EPOCHS, "[]", whole=True),
    "batch_size": COUNT,
    "precision": one_of("auto", 32, "32"),
    "accelerator": one_of("auto", "cpu", "gpu", "cuda"),
    "devices": Rule(
        "auto, a count, or a list such as [0,1]",
        lambda v: v == "auto" or _all_whole([v], 1) or (_all_whole(v, 0) and len(v) > 0),
    ),
    "output_dir": _PATH,
    "data_dir": _PATH,
    "measure.every": Rule("a number of epochs, or null", lambda v: v is None or _all_whole([v], 1)),
    "encoder.lr": Domain(0, _LARGEST_FLOAT32, "()"),
    "objective.label_smoothing": Domain(0, 1),
    "objective.warmup_epochs": NATURAL,
    "optimizer.weight_decay": NON_NEGATIVE,
    "optimizer.momentum": _MOMENTUM,
    "optimizer.betas": Rule(
        "two numbers in [0, 1) such as [0.9,0.999]",
        lambda v: _is_pair(v, lambda *both: all(0 <= it < 1 for it in both)),
    ),
    "scheduler.interval": one_of("epoch", "step"),
    "scheduler.step_size": COUNT,
    "scheduler.gamma": POSITIVE,
    "scheduler.T_max": Rule("a count, or auto", lambda v: v == "auto" or _all_whole([v], 1)),
    "scheduler.eta_min": NON_NEGATIVE,
    "average": Rule(
        "a decay between 0 and 1 such as 0.999, or null",
        lambda v: v is None or (type(v) is float and 0 < v < 1),
    ),
    "early_stopping": one_of("auto", True, False),
    "augment": Rule(
        "a list of shifts such as [rotate:10,translate:2]",
        lambda v: isinstance(v, list) and all(isinstance(it, str) for it in v),
    ),
    "label_noise": UNIT,
    "subset_seed": Rule("a seed, or null", lambda v: v is None or _all_whole([v], 0)),
    "decoder.hidden": _WIDTHS,
    "decoder.init": _INIT,
}
# A setting that has one place, and what to set there.
_SET_ELSEWHERE = {
    "optimizer.lr": "encoder.lr",
    "trainer.accelerator": "accelerator",
    "trainer.devices": "devices",
    "trainer.callbacks": "callbacks",
}
_TRAINING_RULES: dict[str, Rule | Domain] = {
    "momentum": _MOMENTUM,
    "start_momentum": _MOMENTUM,
    "start_epochs": NATURAL,
    "head_epochs_ratio": Domain(0, 100, "(]"),
    "head_momentum": one_of(True, False),
}
_BUILT_IN_ENCODER_RULES: dict[str, Rule | Domain] = {
    "units": COUNT,
    "k": Domain(1, 1000, "[]", whole=True),
    "hidden": _WIDTHS,
    "dropout": Domain(0, 1),
    "init": _INIT,
    "input_range": Rule(
        "auto or [low,high], such as [-1,1]",
        lambda v: v == "auto" or _is_pair(v, lambda a, b: a < b),
    ),
    "max_alpha": POSITIVE,
}


def beta(value: Any) -> float:
    _BETA.check(**{"lambda": value})
    return abs(float(value))


def seed(value: Any) -> int:
    NATURAL.check(seed=value)
    return int(value)


def _apply(rules: Mapping[str, Rule | Domain], section: Mapping[str, Any], prefix: str) -> None:
    for key, rule in rules.items():
        if key in section:
            rule.check(**{prefix + key: section[key]})


def check_config(config: dict[str, Any]) -> None:
    """An experiment's YAML can misspell a key too."""
    known = defaults().keys() - {"defaults"} | {"encoder", "dataset", "logger"}
    _check_keys("", config, known | {"optimizer", "scheduler"})
    for section in ("logger", "trainer", "callbacks", "predictors"):
        _SECTION.check(**{section: config[section]})
    for section in ("gap", "measure", "decoder"):
        _check_keys(f"{section}.", config[section], defaults()[section])
    _check_targets(config)
    _apply(_RULES, flatten(config), "")
    for key in flatten(config).keys() | {f"trainer.{name}" for name in config["trainer"]}:
        if key in _SET_ELSEWHERE:
            raise InputError(f"{key} cannot be set. Set {_SET_ELSEWHERE[key]} instead.")
        if key in ("trainer.strategy", "trainer.num_nodes", "trainer.plugins"):
            raise InputError(f"{key} cannot be set, since a job trains on one device.")
    if config["objective"].get("warmup_epochs", 0) >= config["epochs"]:
        raise InputError("objective.warmup_epochs must be less than epochs, or λ is never reached.")
    precision = str(config["trainer"].get("precision") or 32)
    if config["average"] and not re.fullmatch("32(-true)?|(bf)?16|.*-mixed", precision):
        # Lightning copies the model for the average before it converts the weights.
        raise InputError(
            f"average needs float32 weights, which trainer.precision={precision} converts. "
            "Use 32, or a mixed precision such as bf16-mixed."
        )
    encoder = config["encoder"]
    _check_keys("encoder.training.", encoder.get("training", {}), _TRAINING_RULES)
    _apply(_TRAINING_RULES, encoder.get("training", {}), "encoder.training.")
    if is_built_in(encoder["_target_"]):
        _apply(_BUILT_IN_ENCODER_RULES, encoder, "encoder.")
        FINITE.check(**{"encoder.softplus_shift": encoder.get("softplus_shift") or 0})
        if encoder.get("dropout") and not encoder["hidden"]:
            raise InputError("encoder.dropout needs a hidden layer, but encoder.hidden is empty.")
    measure_settings(config)
    chosen_loggers(config["logger"])


def _check_targets(config: Mapping[str, Any]) -> None:
    sections = {name: config[name] for name in ("encoder", "objective", "optimizer")}
    sections |= {name: config[name] for name in ("scheduler", "module") if config[name]}
    for group in ("callbacks", "predictors"):
        sections |= {f"{group}.{name}": it for name, it in config[group].items()}
    for name, section in sections.items():
        _SECTION.check(**{name: section})
        _TARGET.check(**{f"{name}._target_": section.get("_target_")})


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
    _SECTION.check(**{prefix.rstrip("."): section})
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
