"""A command's arguments, divided for one of Hydra's sweepers."""

import math
import re
from dataclasses import dataclass, field
from typing import Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Quote, QuotedString
from omegaconf import DictConfig, ListConfig

from infogap.errors import InputError
from infogap.sweep.config.grid import Grid
from infogap.sweep.config.overrides import (
    TEXT_KEYS,
    as_argument,
    check_job_count,
    key_of,
    parse_axes,
)


@dataclass(frozen=True)
class SearchSpace:
    is_grid: bool
    """The sweeper is Hydra's basic one, which takes every combination and reads no result."""
    fixed: list[str] = field(default_factory=list)
    """As typed. The sweeper never sees these, so they need not be in Hydra's grammar."""
    swept: list[str] = field(default_factory=list)
    sample: list[str] = field(default_factory=list)
    """Every swept group with one value of each other key, on which the keys are checked."""

    @classmethod
    def of(cls, arguments: list[str], grid: Grid, config: DictConfig) -> Self:
        if isinstance(config.hydra.sweeper.get("direction"), ListConfig):
            raise InputError("hydra.sweeper.direction must be one: a job gives its val_risk.")
        space, sizes = cls(config.hydra.sweeper._target_.endswith(".BasicSweeper")), []
        for argument in arguments:
            key, _, text = argument.partition("=")
            if key not in TEXT_KEYS and "interval(" in text and not space.is_grid:
                interval = OverridesParser.create().parse_override(argument).value()
                assert isinstance(interval, IntervalSweep)
                space.swept.append(argument)
                low, high = interval.start or 0, interval.end or 0
                is_whole = isinstance(low + high, int)
                space.sample.append(f"{key}={(low + high) // 2 if is_whole else (low + high) / 2}")
                continue
            (values,) = parse_axes([argument], grid.loader).values()
            sizes.append(len(values))
            if len(values) == 1:
                space.fixed.append(argument)
                space.sample.append(argument)
                continue
            if key in TEXT_KEYS:
                values = [QuotedString(it, Quote.single).with_quotes() for it in values]
            if key in TEXT_KEYS or re.search(r"log:|glob\(", text):
                argument = f"{key}={','.join(map(str, values))}"
            space.swept.append(argument)
            is_group = grid.is_group(key_of(argument))
            space.sample.append(argument if is_group else as_argument(key, values[-1]))
        if space.is_grid:
            check_job_count(math.prod(sizes))
        return space
