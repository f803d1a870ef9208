"""What a job asks of the data, as plain values, and the checks that need no data."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from infogap.data.advice import setting
from infogap.data.limits import MAX_INPUTS
from infogap.data.shift_text import Shift, parse_shift
from infogap.errors import InputError

Size = int | float | str | None

_READERS = "infogap.data.sources."
_FOLDER, _TABLE = _READERS + "folder.read_folder", _READERS + "table.read_table"
_ARRAYS, _CIFAR10 = _READERS + "arrays.read_arrays", _READERS + "published.read_cifar10"

# Settings under `dataset` that every source takes, so that its reader need not.
COMMON_CHOICES = {
    "missing_label": ("drop",),
    "rare_class": ("train", "drop"),
    "class_names": ("exact",),
    "equal_rows": ("together", "independent"),
}
_OF_A_LABEL_TABLE = ("label", "file_column", "header", "encoding", "sheet")
_TABLE_CHOICES = {"decimal": ("point", "comma"), "date_order": ("day_first", "month_first")}


@dataclass(frozen=True)
class DataSpec:
    """A source, its splits and its shifts. `None` stands for a setting's default.

    Args:
        name: The data set's name in messages.
        dataset: The content of `dataset/<name>.yaml`: a reader's `_target_` and its arguments.
        test_size, val_size, train_size: A count or a fraction. `train_size` may be `"all"`.
        shifts: The test sets, such as `["clean", "noise:0.1"]`.
        shift_definitions: The content of each `shift/*.yaml`, by name.
        data_dir, cifar10_copy: As in a sweep.
        backbone: A `name`, and perhaps a `size`, `bfloat16` and `squashed`.

    Examples:
        >>> DataSpec("mine", {"_target_": "my_sources.rings"}, test_size=1.5).check()
        Traceback (most recent call last):
        infogap.errors.InputError: test_size must be a count of at least 2 or a fraction ...
    """

    name: str
    dataset: dict[str, Any]
    test_size: Size = None
    val_size: Size = None
    train_size: Size = None
    shifts: list[str] | None = None
    shift_definitions: dict[str, dict[str, Any]] = field(default_factory=dict)
    data_dir: str | None = None
    cifar10_copy: str | None = None
    backbone: dict[str, Any] | None = None

    @property
    def shifted(self) -> dict[str, str]:
        """The paths of further test sets, by name."""
        return {str(name): path for name, path in (self.dataset.get("shifted") or {}).items()}

    def advice(self, key: str, value: str) -> str:
        """How to set ``dataset.<key>``, which a user's own YAML may lack."""
        return setting(f"{'' if key in self.dataset else '+'}dataset.{key}", value)

    def parsed_shifts(self, default: list[str]) -> list[Shift]:
        """One shift a test set: the listed shifts, then the shifted sets not yet among them."""
        texts = list(default if self.shifts is None else self.shifts)
        texts += [name for name in self.shifted if name not in texts]
        return [parse_shift(text, self.shift_definitions, self.shifted) for text in texts]

    def check(self) -> None:
        """Raise `InputError` for whatever is wrong that can be seen without reading data."""
        _check_size("test_size", self.test_size, least=2)
        _check_size("val_size", self.val_size, least=0)
        _check_size("train_size", self.train_size, least=2, word="all")
        self._check_dataset()
        self._check_shifted()
        self._check_shifts()

    def _check_dataset(self) -> None:
        target, path = self.dataset.get("_target_"), self.dataset.get("path")
        if not isinstance(target, str):
            raise InputError(f"dataset/{self.name}.yaml needs a _target_, the function that reads.")
        if target in (_FOLDER, _TABLE, _ARRAYS):
            if not path:
                raise InputError(f"dataset={self.name} needs dataset.path, the data to read.")
            _check_path("dataset.path", path, folder=target == _FOLDER)
        if target == _TABLE and self.dataset.get("label") in (None, ""):
            raise InputError(f"dataset={self.name} needs dataset.label, the column to predict.")
        if target == _TABLE:
            _check_text_format(self.dataset.get("header"), self.dataset.get("encoding", "utf-8"))
        for key, choices in (COMMON_CHOICES | (_TABLE_CHOICES if target == _TABLE else {})).items():
            if (value := self.dataset.get(key)) not in (None, *choices):
                raise InputError(f"dataset.{key} must be {' or '.join(choices)}, not {value!r}.")
        if target == _FOLDER:
            _check_image_size(self.dataset.get("image_size"))
            self._check_labels()
        if target == _CIFAR10 and self.cifar10_copy is not None:
            _check_path("cifar10_copy", self.cifar10_copy, folder=True)
        if self.data_dir is not None and Path(self.data_dir).is_file():
            raise InputError(f"data_dir must be a folder, but {self.data_dir} is a file.")

    def _check_labels(self) -> None:
        given = {key for key, value in self.dataset.items() if value is not None}
        if "labels" not in given:
            for key in given.intersection(_OF_A_LABEL_TABLE):
                raise InputError(f"dataset.{key} needs dataset.labels, a table of labels.")
            return _check_pattern(self.dataset.get("group"))
        _check_path("dataset.labels", self.dataset["labels"], folder=False)
        _check_text_format(self.dataset.get("header"), self.dataset.get("encoding") or "utf-8")
        if "label" not in given:
            raise InputError("dataset.labels needs dataset.label, the column to predict.")
        if "class_level" in given:
            raise InputError("dataset.class_level does not apply to a table of labels.")

    def _check_shifted(self) -> None:
        if not isinstance(self.dataset.get("shifted"), dict | None):
            raise InputError("dataset.shifted must give names to paths, as in {clinic:clinic.csv}.")
        for name, path in self.shifted.items():
            if name in self.shift_definitions:
                raise InputError(f"dataset.shifted: {name} is already a shift. Use another name.")
            if not re.fullmatch(r"\w[\w.-]*", name):
                raise InputError(
                    f"dataset.shifted: a name has letters, digits, _, . and - only, not '{name}'."
                )
            _check_path(f"dataset.shifted.{name}", path)

    def _check_shifts(self) -> None:
        shifts = self.shifts
        if shifts is not None and not (
            isinstance(shifts, list | tuple) and shifts and all(isinstance(s, str) for s in shifts)
        ):
            raise InputError(f"shifts must be a list such as [clean,noise:0.1], not {shifts!r}.")
        parsed = self.parsed_shifts(default=[])
        for position, shift in enumerate(parsed):
            for other in parsed[:position]:
                if (other.base, other.steps) == (shift.base, shift.steps):
                    raise InputError(f"shifts: '{other.text}' and '{shift.text}' are the same.")
        kind = {_FOLDER: "images", _TABLE: "table"}.get(self.dataset["_target_"])
        if kind is not None:
            self.check_suits(parsed, kind)

    def check_suits(self, shifts: list[Shift], kind: str) -> None:
        if self.backbone and kind == "table":
            raise InputError(f"backbone needs images, but dataset={self.name} gives a table.")
        for step in (step for shift in shifts for step in shift.steps):
            if kind not in step.suits:
                definitions = sorted(self.shift_definitions.items())
                fitting = [name for name, it in definitions if kind in it.get("suits", [kind])]
                held = "a table" if kind == "table" else kind
                raise InputError(
                    f"shifts: {step.name} does not suit {held}. Choose from {', '.join(fitting)}."
                )


def backbone_of(config: dict[str, Any]) -> dict[str, Any] | None:
    """A job's config as `DataSpec.backbone`."""
    name, size = config.get("backbone"), config.get("backbone_size")
    if name is None:
        return None
    if not isinstance(name, str) or not name:
        raise InputError(f"backbone must be a timm model's name or folder, not {name!r}.")
    largest = math.isqrt(MAX_INPUTS // 3)
    if size is not None and not (type(size) is int and 0 < size <= largest):
        raise InputError(f"backbone_size must be a side of 1 to {largest} pixels, not {size!r}.")
    if config["augment"]:
        raise InputError(
            "augment cannot be used with a backbone, which sees each training image only once."
        )
    if (folder := Path(name.removeprefix("local-dir:")).expanduser()).is_dir():
        name = str(folder.absolute())  # workers may start in another folder
    squashed = not config["module"] and config["encoder"]["_target_"].endswith("RBM")
    bfloat16 = config["precision"] == "auto"
    return {"name": name, "size": size, "bfloat16": bfloat16, "squashed": squashed}


def file_of(path: str) -> str:
    """``fog.npy:3`` names one severity in the file ``fog.npy``."""
    return re.sub(r"(?<=\.npy):\d+$", "", path)


def _check_size(key: str, size: Size, least: int, word: str | None = None) -> None:
    if size is None or size == word:
        return
    if isinstance(size, int | float) and not isinstance(size, bool) and math.isfinite(size):
        # 1.0 could mean one sample or all of them.
        is_count = size == int(size) and size >= least and repr(size) != "1.0"
        if is_count or 0 < size < 1:
            return
    also = f", or {word}" if word else ""
    raise InputError(
        f"{key} must be a count of at least {least} or a fraction between 0 and 1{also}, "
        f"not {size!r}."
    )


def _check_path(key: str, path: object, folder: bool | None = None) -> None:
    if not isinstance(path, str) or not path:
        raise InputError(f"{key} must be a path, not {path!r}.")
    path = file_of(path)
    try:
        Path(path).stat()
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError)
        cause = "does not exist" if missing else f"cannot be read ({error})"
        raise InputError(f"{key}: {path} {cause}.") from error
    if folder is not None and Path(path).is_dir() != folder:
        raise InputError(f"{key} must be a {'folder' if folder else 'file'}, but {path} is not.")


def _check_image_size(size: object) -> None:
    if size is None:
        return
    sides: list[Any] = list(size) if isinstance(size, list | tuple) else [size, size]
    if len(sides) != 2 or not all(type(side) is int and side > 0 for side in sides):
        raise InputError(
            f"dataset.image_size must be a count of pixels or [height,width], not {size!r}."
        )
    if math.prod(sides) > MAX_INPUTS:
        raise InputError(f"dataset.image_size={size} is past the limit of {MAX_INPUTS:,} values.")


def _check_text_format(header: object, encoding: str) -> None:
    if not isinstance(header, bool | None):
        raise InputError(f"dataset.header must be true or false, not {header!r}.")
    try:
        "a".encode(encoding)
    except (LookupError, TypeError) as error:
        raise InputError(
            f"dataset.encoding must be one such as utf-8, utf-16 or cp1252, not {encoding!r}."
        ) from error


def _check_pattern(pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except (re.error, TypeError) as error:
        raise InputError(
            f"dataset.group: {pattern!r} is no regular expression: {error}."
        ) from error
