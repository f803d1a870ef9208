"""The DataModule: a source, its splits, each seed's training subset, and the test sets."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from infogap.data import copies, splits
from infogap.data.backbones.features import Block, Features
from infogap.data.backbones.network import load_backbone
from infogap.data.classes import class_positions, distinct
from infogap.data.held_out import Batches, Part, TestSet, digest
from infogap.data.limits import check_size
from infogap.data.reading import read_source
from infogap.data.scaling import TableScaling, fit_scaling, missing_notes, scale_notes
from infogap.data.selection import Selection
from infogap.data.shift_text import Shift
from infogap.data.source import Samples, listing
from infogap.data.sources.image_files import ImageFiles, for_equality
from infogap.data.spec import DataSpec
from infogap.errors import InputError

DEFAULT_SHIFTS = {"images": ["clean", "rotate_translate"], "table": ["clean"]}


class ShiftedData(LightningDataModule):
    """The DataModule. It splits a source once, and only the training subset depends on a seed.

    Args:
        spec: What to read, and how to split and shift it.

    Examples:
        >>> from infogap.data.spec import DataSpec
        >>> reader = "infogap.data.sources.table.read_table"
        >>> table = {"_target_": reader, "path": "trial.csv", "label": "outcome"}
        >>> shifts = {"clean": {"_target_": "infogap.data.shifts.clean"}}
        >>> data = ShiftedData(DataSpec("table", table, shift_definitions=shifts))
        >>> data.setup()
        >>> data.description()["sizes"]
        {'train': 58, 'val': 6, 'test': 16}
    """

    label: str
    kind: str
    classes: list[str]
    input_shape: tuple[int, ...]
    sizes: dict[str, int]
    class_counts: dict[str, list[int]]  # "train" is the whole training part, which seeds draw from
    notes: list[str]
    training_fingerprint: str
    test_sets: list[TestSet]
    features: Features | None

    def __init__(self, spec: DataSpec) -> None:
        super().__init__()
        self.spec = spec
        self._ready = False

    def setup(self, stage: str | None = None) -> None:
        if self._ready:
            return
        self.spec.check()
        source, shifted = read_source(self.spec)
        self.label, self.kind = source.label or self.spec.name, source.kind
        selection = Selection(source, self.spec, self.label)
        self._source, self.classes = selection.source, selection.classes
        self.notes = list(source.notes)
        shifts = self.spec.parsed_shifts(DEFAULT_SHIFTS[self.kind])
        self.spec.check_suits(shifts, self.kind)
        self.features = self._features()

        tests: dict[str | None, Part] = {None: self._split()}
        for name, (samples, notes) in shifted.items():
            subject = f"dataset.shifted.{name}"
            tests[name] = self._held_out(selection.of(samples, subject), subject)
            self.notes += [f"{name}: {note}" for note in notes]
        self.notes += selection.notes
        self._build_test_sets(shifts, tests)
        self._ready = True

    def training_set(self, seeds: Iterable[int]) -> tuple[Tensor, Tensor, dict[int, Tensor]]:
        """The inputs and classes that these seeds train on, and each seed's indices into them.

        A large table of many categories gives `CompactRows`, of which ``x[rows]`` is a tensor.
        """
        y = self._pool.y[self._pool.rows]
        subsets = {seed: self._subset(seed) for seed in seeds}
        union = np.unique(np.concatenate(list(subsets.values())))
        indices = {
            seed: torch.from_numpy(np.searchsorted(union, it)) for seed, it in subsets.items()
        }
        x: Any = self._pool.compact(union) or torch.from_numpy(self._pool.inputs(union))
        return x, torch.from_numpy(y[union]), indices

    def training_samples(self, seed: int) -> np.ndarray:
        """The names of a seed's training samples, in the order of `training_set`."""
        return self._pool.names[self._pool.rows[self._subset(seed)]]

    def training_groups(self, seed: int) -> np.ndarray | None:
        """Likewise their groups, or None if they can be taken as independent."""
        if self._pool.groups is None:
            return None
        groups = self._pool.groups[self._pool.rows[self._subset(seed)]]
        return groups if copies.matter(groups) else None

    @property
    def training_part(self) -> Part:
        """All that the seeds draw from. Its groups join copies too."""
        return self._pool

    def blocks(self, seeds: Iterable[int]) -> list[Block]:
        """Every image that a backbone must see for these seeds."""
        trained_on = np.unique([it for seed in seeds for it in self._subset(seed)])
        held_out = [*filter(None, [self._val]), *self.test_sets]
        return [*self._pool.blocks(trained_on), *(it for one in held_out for it in one.blocks())]

    def val_dataloader(self) -> Batches | None:
        return None if self._val is None else self._val.batches()

    def test_dataloader(self) -> list[Batches]:
        return [test_set.batches() for test_set in self.test_sets]

    def description(self) -> dict[str, Any]:
        """Plain values that say what was read, and let `prepare` treat new data alike."""
        return {
            "label": self.label,
            "kind": self.kind,
            "classes": self.classes,
            "input_shape": list(self.input_shape),
            "sizes": self.sizes,
            "class_counts": self.class_counts,
            "notes": self.notes,
            "reading": self._source.reading,
            **self._pool.scaling.describe(),
            **({"backbone": self._backbone(self.features)} if self.features else {}),
        }

    def _backbone(self, features: Features) -> dict[str, Any]:
        return {
            **(self.spec.backbone or {}),
            "squashed": features.squashed,
            "fingerprint": features.backbone.fingerprint,
            "image_shape": list(self._source.train.x.shape[1:]),
            "is_framed": features.is_framed,
        }

    def _features(self) -> Features | None:
        if self.spec.backbone is None:
            return None
        backbone, x = load_backbone(self.spec.backbone), self._source.train.x
        backbone.check_channels(x.shape[1], self.label)
        sides = "×".join(map(str, backbone.input_shape[1:]))
        self.notes.append(
            f"{backbone.label} turns each image, at {sides}, into {backbone.width:,} features."
        )
        is_framed = isinstance(x, ImageFiles) and x.frame is not None
        return Features(backbone, is_framed, self.spec.backbone.get("squashed", False))

    def _subset(self, seed: int) -> np.ndarray:
        y = self._pool.y[self._pool.rows]
        return splits.stratified(y, self.sizes["train"], seed, "train_size", first="take")

    def _split(self) -> Part:
        """Set the test and validation samples aside, fit the scaling, and return the test part."""
        spec, source, train = self.spec, self._source, self._source.train
        y = class_positions(train.y, self.classes, self.label)
        group_names, groups = ([], None) if train.groups is None else distinct(train.groups)
        groupings = [it for it in (groups, train.links, self._copies_within(y)) if it is not None]
        together = copies.joined(*groupings) if groupings else None
        splitter, rest = splits.Splitter(y, together, self.classes), np.arange(len(y))
        if source.test is None:
            test, rest = splitter.set_aside(
                rest, spec.test_size or splits.TEST_FRACTION, "test_size"
            )
        self._groups = (
            set() if groups is None else {group_names[it] for it in np.unique(groups[rest])}
        )
        val_size = spec.val_size
        if val_size is None:
            val_size = min(
                splits.as_count(splits.VAL_FRACTION, len(rest)), splits.MAX_DEFAULT_VAL_SIZE
            )
        if train.is_val is not None and spec.val_size is None:
            val, rest = rest[train.is_val[rest]], rest[~train.is_val[rest]]
        else:
            val, rest = splitter.set_aside(rest, val_size, "val_size")

        scaling, notes = fit_scaling(source, rest)
        self.notes += notes + missing_notes(train.x, scaling)
        self._pool = Part(train.x, y, _names(train), rest, scaling, together, self.features)
        self.input_shape = tuple(self._pool.scaled(slice(1)).shape[1:])
        if self.features:
            self.input_shape = (self.features.backbone.width,)
        check_size(self.label, len(y), int(np.prod(self.input_shape)))
        if source.test is None:
            test_part = self._mixed(train, y, test, together)
        else:
            test_part = self._held_out(
                source.test, f"The test split of {self.label}", spec.test_size
            )
        self.sizes = {"train": self._train_size(), "val": len(val), "test": len(test_part.rows)}

        val_part = self._mixed(train, y, val, together)
        self.class_counts = {
            name: np.bincount(part.y[part.rows], minlength=len(self.classes)).tolist()
            for name, part in (("train", self._pool), ("val", val_part), ("test", test_part))
        }
        val_content = val_part.content()
        self._val = TestSet(val_part, Shift("clean", None, ()), val_content) if len(val) else None
        self.training_fingerprint = self._pool.fingerprint(
            digest(self._pool.content(), self.sizes["train"], val_content, self.classes)
        )
        if groups is not None:
            parts = {"training": rest, "validation": val}
            counts = [f"{len(np.unique(groups[rows])):,} {name}" for name, rows in parts.items()]
            if test_part.groups is not None:
                counts.append(f"{len(np.unique(test_part.groups[test_part.rows])):,} test")
            self.notes.append(
                f"Groups: {', '.join(counts)}. Each is on one side of every split, and every "
                "error bar counts groups."
            )
        return test_part

    def _first_copies(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each sample, the position of the first one that it is a copy of, or its own."""
        rule = self.spec.dataset.get("equal_rows")
        if rule == "independent" or not (self._is_own or rule):
            return np.arange(len(x))
        if rule == "together" or self.kind == "images":
            return copies.first_equal(for_equality(x))
        return copies.copied_rows(x, y, self._source.columns)

    def _copies_within(self, y: np.ndarray) -> np.ndarray | None:
        first = self._first_copies(self._source.train.x, y)
        if not (count := (first != np.arange(len(y))).sum()):
            return None
        what = f"{count:,} images are exact copies of others"
        if self.kind == "table":
            what = f"Some rows are copies of others ({count:,} in all)"
        fate, is_val = "They stay on one side of every split", self._source.train.is_val
        if is_val is not None and self.spec.val_size is None and (is_val != is_val[first]).any():
            fate = "The given validation split shares some with training. val_size draws it anew"
        self.notes.append(f"{what}. {fate}.")
        return first

    def _copies_of_training(self, part: Part) -> int:
        """How many samples of a test set are copies. Only one that came apart can have any."""
        pool = self._pool
        if part.x is pool.x or not self._is_own:
            return 0
        if self.kind == "images":  # which may be too large to put in one array
            trained_on = set(pool.sample_hashes())
            return sum(it in trained_on for it in part.sample_hashes())
        x = np.concatenate([pool.x[pool.rows], part.x[part.rows]])
        y = np.concatenate([pool.y[pool.rows], part.y[part.rows]])
        return int((self._first_copies(x, y)[len(pool.rows) :] < len(pool.rows)).sum())

    @property
    def _is_own(self) -> bool:
        return self._source.train_size is None

    def _train_size(self) -> int:
        size, left = self.spec.train_size, len(self._pool.rows)
        if size is None:
            return min(self._source.train_size or left, left)
        count = left if size == "all" else splits.as_count(size, left)
        if count < len(self.classes):
            raise InputError(f"train_size={size} is too few for {len(self.classes)} classes.")
        if count > left:
            self.notes.append(f"train_size={size}, but only {left:,} samples are left to train on.")
        return min(count, left)

    def _held_out(self, samples: Samples, subject: str, size: Any = None) -> Part:
        """Samples that came apart from the training data: all of them, or ``size``."""
        if len(samples) < 2:
            raise InputError(f"{subject} needs two or more samples, but has {len(samples)} left.")
        y, rows = class_positions(samples.y, self.classes, subject), np.arange(len(samples))
        if samples.groups is not None:
            shared = sorted(self._groups.intersection(distinct(samples.groups)[0]))
            if shared:
                raise InputError(
                    f"{subject} shares groups with the training data: {listing(shared)}. Remove "
                    "them from one side, or rename them if they are not the same."
                )
        for find_notes in (missing_notes, scale_notes):
            self.notes += [f"{subject}: {it}" for it in find_notes(samples.x, self._pool.scaling)]
        if size is not None:
            if (count := splits.as_count(size, len(y))) > len(y):
                raise InputError(f"test_size={size}, but {self.label} has {len(y):,} test samples.")
            rows = splits.stratified(y, count, "test_size")
        first = self._first_copies(samples.x, y)
        if samples.groups is None and copies.matter(first[rows]):
            self.notes.append(f"{subject} has copies within it, which error bars count once.")
        return self._mixed(samples, y, rows, first)

    def _mixed(
        self, samples: Samples, y: np.ndarray, rows: np.ndarray, together: np.ndarray | None = None
    ) -> Part:
        groups = _groups(samples)
        if groups is None and together is not None and copies.matter(together[rows]):
            # Copies are not independent, so error bars count them once, under the first one's name.
            _, firsts, places = np.unique(together, return_index=True, return_inverse=True)
            groups = _names(samples)[firsts].astype(str)[places]
        # Files are often sorted by class, and estimators cut a pool into consecutive sets.
        mixed = rows[splits.shuffled(len(rows), "held out")]
        return Part(
            samples.x,
            y,
            _names(samples),
            mixed,
            self._pool.scaling,
            groups,
            self.features,
        )

    def _build_test_sets(self, shifts: list[Shift], parts: dict[str | None, Part]) -> None:
        if self.sizes["test"] < 2:
            raise InputError(f"{self.label} gives one test sample, too few. Raise test_size.")
        scaling = self._pool.scaling
        if isinstance(scaling, TableScaling) and not scaling.numeric.any():
            for step in (step for shift in shifts for step in shift.steps):
                if not step.selects and step.name != "clean":
                    raise InputError(f"shifts: {step.name} needs numbers; {self.label} has none.")
        contents = {name: part.content() for name, part in parts.items()}
        self.test_sets = [TestSet(parts[it.base], it, contents[it.base]) for it in shifts]
        for test_set in self.test_sets:
            test_set.try_own_shifts()
        what = "images" if self.kind == "images" else "rows"
        for name, part in parts.items():
            if count := self._copies_of_training(part):
                self.notes.append(
                    f"{name or 'The test set'} has {count:,} {what} that are exact copies of "
                    f"training {what}, so its results may be too good."
                )
            if self._source.train.groups is not None and part.groups is None:
                self.notes.append(
                    f"{name or 'The test set'} has no groups, so its error bars count samples."
                )
            if absent := splits.absent_classes(part.y[part.rows], self.classes):
                self.notes.append(f"{name or 'The test set'} has no sample of {listing(absent)}.")


def _names(samples: Samples) -> np.ndarray:
    if samples.names is None:
        return np.arange(len(samples))
    return samples.names if samples.names.dtype.kind in "iu" else samples.names.astype(str)


def _groups(samples: Samples) -> np.ndarray | None:
    if samples.groups is None:
        return None
    names, places = distinct(samples.groups)
    return np.array(names)[places]
