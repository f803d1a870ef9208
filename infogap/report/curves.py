"""The rows, arranged for comparison: families of models, and each family's curve under a shift."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from infogap.measures.flags import CONDITIONAL_INFORMATION, NEXT_TO_NOTHING
from infogap.report.wording import MISSING, lambda_text, printable
from infogap.store.results import Row, setting_columns

CLEAN = "clean"
_ENCODER_ORDER = ("vae", "lognormal", "rbm")  # The paper's.

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def seed_mean(grid: np.ndarray) -> np.ndarray:
    """The mean along the last axis of the values that exist, or NaN where none does."""
    exists = np.isfinite(grid)
    with np.errstate(invalid="ignore"):
        return np.where(exists, grid, 0).sum(-1) / exists.sum(-1)


@dataclass(frozen=True, eq=False)
class Curve:
    """Rows that differ only in λ and seed. Its grids are ``[λ, seed]``, as its family's are."""

    family: "Family"
    shift: str
    name: str
    """The shift, and where its data came from if another test set has the same name."""
    rows: Sequence[Row]

    @property
    def label(self) -> str:
        return f"{self.family.label}, {self.name}"

    def grid(self, measure: str) -> np.ndarray:
        return self.family.grid(measure, self.rows)

    @cached_property
    def root_information(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.grid("mi_bound"), 0))  # Rounding can leave a KL under 0.

    def rows_at(self, index: int) -> list[Row]:
        """The measured rows of one λ."""
        value = self.family.lambdas[index]
        return [row for row in self.rows if row.settings["lambda"] == value and not row.failure]


@dataclass(frozen=True, eq=False)
class Family:
    """Rows that differ only in λ, seed and shift: the models among which one λ is chosen."""

    rows: Sequence[Row]
    varied: Sequence[str]
    """The settings that tell it from other families of its encoder and data set."""

    def setting(self, name: str) -> Any:
        return _value(self.rows[0], name)

    @cached_property
    def differences(self) -> list[str]:
        row = self.rows[0]
        known = row.settings | row.fingerprints | row.origins
        return [printable(f"{name}={known[name]}") for name in self.varied if name in known]

    @cached_property
    def parts(self) -> list[str]:
        names = [printable(self.setting(name)) for name in ("encoder", "dataset")]
        bound = [f"bound on {CONDITIONAL_INFORMATION}"] if self.conditional else []
        return [*names, *self.differences, *bound]

    @property
    def label(self) -> str:
        encoder, *rest = self.parts
        return f"{encoder} on {', '.join(rest)}"

    @cached_property
    def lambdas(self) -> list[float]:
        return sorted({row.settings["lambda"] for row in self.rows})

    @cached_property
    def deterministic(self) -> bool:
        """The encoder has no noise, so there is no information to test the claim with."""
        measured = [row.measures for row in self.rows if not row.failure]
        return bool(measured) and all(measures.get("mi_bound") is None for measures in measured)

    @cached_property
    def conditional(self) -> bool:
        """The prior sees the label, so ``mi_bound`` is not the paper's bound."""
        return any(row.measures.get("mi_bound_of") == CONDITIONAL_INFORMATION for row in self.rows)

    @property
    def has_lambda(self) -> bool:
        """A user's deterministic model may still make use of λ."""
        return not self.deterministic or self.lambdas != [0]

    def lambda_name(self, index: int) -> str:
        return lambda_text(self.lambdas[index]) if self.has_lambda else MISSING

    @cached_property
    def seeds(self) -> list[int]:
        return sorted({row.settings["seed"] for row in self.rows})

    @cached_property
    def curves(self) -> list[Curve]:
        """The unshifted curve comes first, and the others as they were asked for."""
        curves = []
        for shift, rows in grouped(self.rows, lambda row: row.settings["shift"]).items():
            tests = grouped(rows, lambda row: row.fingerprints["test_data"])
            for test, part in tests.items():
                origin = part[0].origins.get("test_data", test)
                name = printable(shift if len(tests) == 1 else f"{shift} ({origin})")
                curves.append(Curve(self, shift, name, part))
        return sorted(curves, key=lambda curve: curve.shift != CLEAN)

    def curve(self, shift: str) -> Curve | None:
        return next((curve for curve in self.curves if curve.shift == shift), None)

    def grid(self, measure: str, rows: Sequence[Row] | None = None) -> np.ndarray:
        """One measure by λ and seed, NaN where it does not exist or is not finite."""
        grid = np.full((len(self.lambdas), len(self.seeds)), np.nan)
        for row in self.rows if rows is None else rows:
            if (value := row.measures.get(measure)) is not None:
                grid[self._places[row.settings["lambda"], row.settings["seed"]]] = value
        return np.where(np.isfinite(grid), grid, np.nan)

    @cached_property
    def collapsed(self) -> np.ndarray:
        return self.grid("collapsed") == 1

    @cached_property
    def overfitted(self) -> np.ndarray:
        return self.grid("overfitted") == 1

    @cached_property
    def guessing(self) -> np.ndarray:
        """The jobs that gain next to nothing even on their training set, and have not collapsed.

        Early stopping can keep such a model before its code has lost its information.
        """
        guess = self.grid("train_baseline_risk")
        return (guess - self.grid("train_risk") < NEXT_TO_NOTHING * guess) & ~self.collapsed

    @cached_property
    def failed(self) -> np.ndarray:
        """The jobs that failed, in training or under any shift."""
        return self._mask(row for row in self.rows if row.failure)

    @cached_property
    def present(self) -> np.ndarray:
        """The jobs that have ended, well or not."""
        return self._mask(self.rows)

    def _mask(self, rows: Iterable[Row]) -> np.ndarray:
        mask = np.zeros((len(self.lambdas), len(self.seeds)), bool)
        for row in rows:
            mask[self._places[row.settings["lambda"], row.settings["seed"]]] = True
        return mask

    @cached_property
    def _places(self) -> dict[tuple[float, int], tuple[int, int]]:
        return {
            (value, seed): (i, j)
            for i, value in enumerate(self.lambdas)
            for j, seed in enumerate(self.seeds)
        }


def _value(row: Row, name: str) -> Any:
    return row.settings.get(name, row.fingerprints.get(name))


def _natural(value: Any) -> tuple[Any, ...]:
    is_number = isinstance(value, int | float)
    return (value is not None, not is_number, value if is_number else str(value))


def _rank(family: Family) -> tuple[Any, ...]:
    dataset, encoder = family.setting("dataset"), family.setting("encoder")
    place = _ENCODER_ORDER.index(encoder) if encoder in _ENCODER_ORDER else len(_ENCODER_ORDER)
    settings = [_natural(family.setting(name)) for name in family.varied]
    return (dataset != "mnist", dataset, place, encoder, settings)


def _split(rows: Sequence[Row]) -> list[Family]:
    """One encoder's rows on one data set, so what merely follows from those does not vary."""
    varied = [name for name in setting_columns(rows) if name != "test_data"]
    parts = grouped(rows, lambda row: tuple(_value(row, name) for name in varied))
    return [Family(part, varied) for part in parts.values()]


def families_of(rows: Sequence[Row]) -> list[Family]:
    groups = grouped(rows, lambda row: (row.settings["dataset"], row.settings["encoder"]))
    return sorted((family for group in groups.values() for family in _split(group)), key=_rank)
