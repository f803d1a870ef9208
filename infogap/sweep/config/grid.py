"""From the command line and an experiment's grids to resolved, checked configs."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigSource
from hydra.types import RunMode
from omegaconf import OmegaConf

from infogap.cli.configs import defaults, refuse_shadowed, unknown, user_dirs
from infogap.data.shift_text import parse_augment
from infogap.data.spec import DataSpec, backbone_of
from infogap.errors import InputError
from infogap.sweep.config import checks
from infogap.sweep.config.assigning import LISTED_GROUPS, Config, assign_all, remove, unknown_key
from infogap.sweep.config.interpolation import Interpolation
from infogap.sweep.config.overrides import (
    ANY_VALUE,
    Axes,
    as_argument,
    check_job_count,
    key_of,
    parse_axes,
    spread,
)
from infogap.sweep.config.recipe_keys import changed_keys
from infogap.targets import escaped, map_leaves

Choices = tuple[tuple[str, str | tuple[str, ...]], ...]

SWEEP_WIDE_KEYS = ("output_dir", "accelerator", "devices", "logger", "predictors")
_REQUIRED_GROUPS = ("encoder", "dataset", "objective", "optimizer")
_CHOICE_OF_NOTHING = {"logger": "local", "scheduler": "constant"}
_NOT_CHOSEN = ("shift", "study", "table_defaults")  # folders of configs that are found otherwise
# A module gets these as it is built, so that all its λ and seeds are one family.
_POINT = ("${lambda}", "${seed}")


@dataclass(frozen=True)
class Variant:
    """Jobs that differ only in λ and seed, and so share a config and can share a pack."""

    config: Config
    """Resolved, without ``lambda`` and ``seed``."""
    choices: dict[str, Any]
    """The name that each group has."""
    data: DataSpec
    points: list[tuple[float, int]]
    interpolates_lambda: bool
    asked: frozenset[str]
    """The keys that the user has set. Each must apply to some job of the sweep."""
    ignored: frozenset[str] = frozenset()
    """The keys that do not apply to this one's model, once that has been tried."""

    @property
    def name(self) -> str:
        """Of the encoder, or of the user's module."""
        return self.choices["module" if self.config["module"] else "encoder"]

    @property
    def model(self) -> str:
        return f"{'module' if self.config['module'] else 'encoder'}={self.name}"


class Grid:
    """Composes once for each choice of groups, since composing takes 50 ms."""

    def __init__(self, loader: ConfigLoader, config_name: str = "config") -> None:
        self.loader, self._config_name = loader, config_name
        self._compose, self._options = (
            cache(self._compose_uncached),
            cache(loader.get_group_options),
        )
        self._interpolation = Interpolation()
        self.user_dirs = user_dirs(loader)
        self.folder: str | None = None
        """Hydra's folder, which stands for ``output_dir``."""
        self.hydra_job: Config = {}
        """What ``${hydra:job.KEY}`` reads."""
        config, hydra = self._compose(())
        if "grids" not in config:
            raise InputError("A config for --config-name starts with 'defaults: [config, _self_]'.")
        self._groups = list(hydra["runtime"]["choices"])
        refuse_shadowed(loader, [*filter(self.is_group, self._groups), "shift"])
        self._shifts = shift_definitions(loader.get_sources())

    def is_group(self, key: str) -> bool:
        if key in _NOT_CHOSEN or not re.fullmatch(r"(?!hydra\b)[\w/-]+", key):
            return False
        return key in self._groups or bool(self._options(key))

    def fixed_choices(self, arguments: list[str]) -> list[str]:
        """The groups that are not swept, in Hydra's grammar. Only these can set Hydra's keys."""
        groups = [argument for argument in arguments if self.is_group(key_of(argument))]
        return self._overrides(self._fixed(self._axes(groups)))

    def variants(self, arguments: list[str], checked: Collection[str] = ()) -> list[Variant]:
        """The keys in ``checked`` are known to apply to some job of a larger sweep."""
        typed = self._axes(arguments)
        grids = list(self._grids(typed, depth=0))
        check_job_count(sum(math.prod(map(len, axes.values())) for axes in grids))
        # Whoever types another model into an experiment cannot be blamed for the experiment's keys.
        is_lenient = any(key in typed for key in ("encoder", "module", "optimizer", "scheduler"))
        variants: list[Variant] = []
        unused: dict[str, Config] = {}
        used: set[str] = set()
        for axes in grids:
            shared = {key: values for key, values in axes.items() if key not in ("lambda", "seed")}
            groups = [key for key in shared if self.is_group(key_of(key))]
            for values in product(*shared.values()):
                chosen = dict(zip(shared, values, strict=True))
                config, hydra = self._compose(tuple((key, chosen.pop(key)) for key in groups))
                self._check_hydra(hydra, typed)
                config, runtime = deepcopy((config, hydra["runtime"]))
                for key, was_set in self._apply(config, runtime["choices"], chosen):
                    if was_set or key_of(key) in checked:
                        used.add(key)
                    elif key in typed or not is_lenient:
                        unused[key] = config
                asked = {key_of(key) for key in (typed if is_lenient else axes) if key[0] != "~"}
                asked |= set() if is_lenient else changed_keys(config)
                asked -= {key for key in checked if key != "epochs"}
                variants += self._resolve(config, runtime, axes, asked)
        # A key such as encoder.k applies to the encoders that have it; one at least must.
        for key in unused.keys() - used:
            raise unknown_key(key, unused[key])
        for variant in variants:
            check_same(variant.config, variants[0].config)
        check_job_count(sum(len(variant.points) for variant in variants))
        return variants

    def _axes(self, arguments: list[str]) -> Axes:
        """For a group, λ or the seed, a list can only mean a sweep."""
        axes: Axes = {}
        for key, values in parse_axes(arguments, self.loader).items():
            name = key_of(key)
            if self.is_group(name):
                if key[0] == "~" and values != [ANY_VALUE]:
                    raise InputError(f"~{name} takes no value. Write {name}= with those to keep.")
                key = name if name in self._groups else key.lstrip("~")
                axes[key] = _choices(name, [None] if values == [ANY_VALUE] else values)
            elif name in ("lambda", "seed"):
                axes[name] = [defaults()[name]] if key[0] == "~" else spread(name, values)
            else:
                axes[key] = values
        return axes

    def _fixed(self, axes: Axes) -> Choices:
        single = {key: values[0] for key, values in axes.items() if len(values) == 1}
        return tuple(item for item in single.items() if self.is_group(key_of(item[0])))

    def _grids(self, typed: Axes, depth: int) -> Iterator[Axes]:
        """The typed axes laid over each grid. A grid that names an experiment includes it."""
        if depth > 8:
            raise InputError(f"experiment={typed['experiment'][0]} includes itself.")
        for named in [{"experiment": it} for it in typed.get("experiment", [])] or [{}]:
            config, hydra = self._compose(tuple(named.items()))
            for grid in config["grids"] or [{}]:
                if not isinstance(grid, dict):
                    name = hydra["runtime"]["choices"]["experiment"]
                    raise InputError(f"experiment={name}: a grid maps keys to values.")
                own = self._axes([as_argument(*item) for item in grid.items()])
                axes = {key: [it] for key, it in named.items()} | own
                axes |= {key: values for key, values in typed.items() if key != "experiment"}
                yield from self._grids(axes, depth + 1) if "experiment" in own else [axes]

    def _overrides(self, choices: Choices) -> list[str]:
        overrides = []
        for key, choice in choices:
            options = self._options(group := key_of(key))
            for name in choice if isinstance(choice, tuple) else [choice]:
                if name not in options:
                    raise unknown(group, name, options)
            text = f"[{','.join(choice)}]" if isinstance(choice, tuple) else choice
            overrides.append(f"{key}={text}")
        return overrides

    def _compose_uncached(self, choices: Choices) -> tuple[Config, Config]:
        overrides = self._overrides(choices)
        composed = self.loader.load_configuration(self._config_name, overrides, RunMode.RUN)
        config = cast(Config, OmegaConf.to_container(composed))
        return config, config.pop("hydra")

    def _check_hydra(self, hydra: Config, typed: Axes) -> None:
        for key in hydra.keys() - {"runtime", "overrides", "job"}:
            is_default = hydra[key] == self._compose(())[1][key]
            if not is_default and hydra[key] != self._compose(self._fixed(typed))[1][key]:
                raise InputError(
                    f"hydra.{key} is one for the whole sweep, so a config that is swept or "
                    "included by a grid cannot set it."
                )

    def _apply(self, config: Config, names: Config, chosen: Config) -> Iterator[tuple[str, bool]]:
        """Set or remove each key, and say whether the config has it or may gain it."""
        before = checks.flatten(config) | config
        yield from assign_all(config, names, {k: it for k, it in chosen.items() if k[0] != "~"})
        for key in (key for key in chosen if key[0] == "~"):
            yield key, remove(config, key[1:], chosen[key]) or key[1:] in before
        if self.folder:
            if config["output_dir"] not in (None, self.folder, escaped(self.folder)):
                raise InputError("Hydra's folder stands for output_dir. Give only one.")
            config["output_dir"] = self.folder

    def _resolve(
        self, config: Config, runtime: Config, axes: Axes, asked: set[str]
    ) -> Iterator[Variant]:
        del config["grids"]
        points = list(
            product(*(spread(key, axes.get(key, [config[key]])) for key in ("lambda", "seed")))
        )
        points = [(checks.beta(beta), checks.seed(seed)) for beta, seed in points]
        _tidy(config, asked)
        # A key that another one refers to applies through that one.
        referred = set(re.findall(r"\$\{([\w.]+)\}", json.dumps(config, default=str)))
        asked = {key for key in asked - (referred - {"lambda"}) if not _is_off(config, key, points)}
        interpolates_lambda = "lambda}" in json.dumps(config, default=str)
        module, names = config["module"], runtime["choices"]
        config["module"] = map_leaves(lambda it: f"\\{it}" if it in _POINT else it, module)
        # A field that interpolates λ or the seed differs by job, so it splits the pack.
        text = json.dumps(config, default=str)
        by_job = re.search(r"(?<!\\\$\{)(lambda|seed)\}", text)
        for part in [[point] for point in points] if by_job else [points]:
            resolved = config | {"lambda": part[0][0], "seed": part[0][1]}
            if "${" in text:
                hydra = {"runtime": runtime, "job": self.hydra_job}
                resolved = self._interpolation.resolve(resolved, hydra)
            del resolved["lambda"], resolved["seed"]
            checks.check_config(resolved)
            parse_augment(resolved["augment"], self._shifts)
            _make_paths_absolute(resolved)
            data = data_spec(resolved, names["dataset"], self._shifts)
            yield Variant(resolved, names, data, part, interpolates_lambda, frozenset(asked))


def data_spec(config: Config, name: str, definitions: dict[str, Config]) -> DataSpec:
    shifts = config["shifts"]
    spec = DataSpec(
        name=name,
        dataset=dict(config["dataset"]),
        test_size=config["test_size"],
        val_size=config["val_size"],
        train_size=config["train_size"],
        shifts=[shifts] if isinstance(shifts, str) else shifts,
        shift_definitions=definitions,
        data_dir=config["data_dir"],
        cifar10_copy=config["cifar10_copy"],
        backbone=backbone_of(config),
    )
    spec.check()
    return spec


def shift_definitions(sources: Iterable[ConfigSource]) -> dict[str, Config]:
    return {
        name: cast(Config, OmegaConf.to_container(source.load_config(f"shift/{name}").config))
        for source in sources
        if source.is_group("shift")
        for name in source.list("shift", ObjectType.CONFIG)
    }


def _choices(group: str, values: list[Any]) -> list[str | tuple[str, ...]]:
    """A tuple is several of a group's configs at once, or none of them."""
    choices: list[str | tuple[str, ...]] = []
    for value in values if group in LISTED_GROUPS else spread(group, values):
        if value in (None, []) and group not in _REQUIRED_GROUPS:
            choices.append(_CHOICE_OF_NOTHING.get(group, ()))
        elif value is None:
            raise InputError(f"{group} cannot be removed, since every job needs one.")
        elif isinstance(value, list) and value:
            choices.append(tuple(map(str, spread(group, value))))
        else:
            choices.append(str(value))
    return choices


def _tidy(config: Config, asked: set[str]) -> None:
    """Give the spellings that Hydra and Lightning users know their one form here."""
    if isinstance(config["trainer"], dict) and "max_epochs" in config["trainer"]:
        if "epochs" in asked:
            raise InputError("epochs and trainer.max_epochs are the same setting. Give one.")
        config["epochs"] = config["trainer"].pop("max_epochs")
        asked.discard("trainer.max_epochs")
    for section in ("callbacks", "predictors"):
        if isinstance(config.get(section), dict):
            config[section] = {name: it for name, it in config[section].items() if it is not None}
    if isinstance(config["augment"], str):
        config["augment"] = [config["augment"]]
    for section in ("objective", "optimizer", "scheduler"):
        if isinstance(config[section], dict):
            config[section].pop("_partial_", None)


def _is_off(config: Config, key: str, points: list[tuple[float, int]]) -> bool:
    """Any model obeys a key that asks for nothing, such as ``early_stopping=false``."""
    if key == "lambda":
        return not any(beta for beta, _ in points)
    value = config.get(key, checks.flatten(config).get(key, True))
    return not value or value == "auto"


def check_same(config: Config, first: Config) -> None:
    for key in SWEEP_WIDE_KEYS:
        if config.get(key) != first.get(key):
            hint = (
                " For several devices, write a list: 'devices=[0,1]'." if key == "devices" else ""
            )
            raise InputError(f"{key} is one for the whole sweep, so it cannot be swept.{hint}")


def _make_paths_absolute(config: Config) -> None:
    """Workers may start in another folder, and so may whoever reads a job's samples back."""
    dataset = config["dataset"] = dict(config["dataset"])
    has_files = str(dataset.get("_target_")).endswith(("read_folder", "read_arrays"))
    for key in dataset.keys() & ({"path", "labels"} if has_files else {"path"}):
        dataset[key] = _absolute(dataset[key])
    if isinstance(dataset.get("shifted"), dict):
        dataset["shifted"] = {key: _absolute(path) for key, path in dataset["shifted"].items()}
    config |= {key: _absolute(config[key]) for key in ("data_dir", "cifar10_copy")}


def _absolute(path: Any) -> Any:
    return str(Path(path).expanduser().absolute()) if isinstance(path, str) and path else path
