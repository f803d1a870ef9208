"""Turn a command line into studies' configs. Nothing heavy is imported here."""

import argparse
from dataclasses import dataclass
from itertools import product
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from omegaconf import OmegaConf

from infogap.cli.configs import CONF_DIR, hydra_errors, quote, unknown
from infogap.errors import InputError

_PATHS = ("output_dir", "data_dir")
_SHARED = ("study", "seed", *_PATHS)


@dataclass(frozen=True)
class Run:
    """One study at one setting. ``swept`` holds the settings that differ among the runs."""

    name: str
    config: dict[str, Any]
    swept: dict[str, Any]


def study_files() -> dict[str, str]:
    """Each study's YAML, whose first line says what it does."""
    paths = sorted((CONF_DIR / "study").glob("*.yaml"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def listing() -> str:
    lines = [f"  {name:<19}{text.splitlines()[0][2:]}" for name, text in study_files().items()]
    return "\n".join(["studies:", *lines, "", "To see a study's settings: study=NAME --help"])


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        "python -m infogap.study",
        usage="%(prog)s [-m] study=NAME [output_dir=DIR] [seed=N] [study.KEY=VALUE ...]",
        description="Set generalization bounds beside the truth. Writes results.csv and a figure.",
        add_help=False,
    )
    command.add_argument("overrides", nargs="*", help=argparse.SUPPRESS)
    add = command.add_argument
    add("-h", "--help", action="store_true", help="show this, and a named study's settings")
    add("-m", "--multirun", action="store_true", help="run every combination, as in seed=0,1,2")
    add("--cfg", nargs="?", const="job", choices=["job"], help="print the settings and stop")
    return command


def plan(overrides: list[str], multirun: bool) -> list[Run]:
    """Every combination of the overrides, composed."""
    with hydra_errors(), initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        choices = _choices(overrides, multirun)
        if "study" not in choices:
            raise InputError(f"Name a study: study=NAME, one of {', '.join(study_files())}.")
        swept = [key for key, values in choices.items() if len(values) > 1 and key != "study"]
        runs = []
        for name in choices.pop("study"):
            _check_keys(name, list(choices))
            for values in product(*choices.values()):
                settings = [f"{key}={value}" for key, value in zip(choices, values, strict=True)]
                config = compose("survey", [f"study={name}", *settings])
                plain: Any = OmegaConf.to_container(config, resolve=True)
                runs.append(Run(name, plain, {key: OmegaConf.select(config, key) for key in swept}))
    return runs


def _choices(overrides: list[str], multirun: bool) -> dict[str, list[str]]:
    """Each key's values, as Hydra's text."""
    choices: dict[str, list[str]] = {}
    for text in overrides:
        key, equals, value = text.partition("=")
        if key in _PATHS and equals:
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            values = [quote(value[1:-1] if quoted else value)]
        else:
            (override,) = OverridesParser.create().parse_overrides([text])
            if not override.is_sweep_override():
                values = [override.get_value_element_as_str()]
            elif not multirun:
                raise InputError(f"{text} is a sweep, which needs -m. A list goes in [brackets].")
            elif not override.is_discrete_sweep() or isinstance(override.value(), Glob):
                raise InputError(f"Cannot sweep {text}. List the values, or use range().")
            else:
                values = list(dict.fromkeys(override.sweep_string_iterator()))
        if key not in _SHARED and "." not in key:
            key = f"study.{key}"
        if key in choices:
            raise InputError(f"{key} is given twice.")
        if not values:
            raise InputError(f"{text} has no values.")
        choices[key] = values
    return choices


def _check_keys(name: str, keys: list[str]) -> None:
    files = study_files()
    if name not in files:
        raise unknown("study", name, files)
    own = [str(key) for key in OmegaConf.create(files[name]) if key not in ("_target_", *_SHARED)]
    known = [*_SHARED, *(f"study.{key}" for key in own)]
    for key in keys:
        if key not in known:
            raise unknown(f"setting of {name}:", key, known)
