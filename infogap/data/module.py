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
from infogap.data.division import Division
from infogap.data.hashes import digest
from infogap.data.held_out import Batches, TestSet
from infogap.data.part import Part
from infogap.data.reading import read_source
from infogap.data.scaling import TableScaling
from infogap.data.selection import Selection
from infogap.data.shift_text import Shift
from infogap.data.sources.image_files import ImageFiles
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

        parts = Division(
            self._source, self.spec, self.label, self.classes, self.features, self.notes
        )
        self._serve(parts)
        tests: dict[str | None, Part] = {None: parts.test}
        for name, (samples, notes) in shifted.items():
            subject = f"dataset.shifted.{name}"
            tests[name] = parts.held_out(selection.of(samples, subject), subject)
            self.notes += [f"{name}: {note}" for note in notes]
        self.notes += selection.notes
        self._build_test_sets(shifts, tests)
        for base, part in tests.items():
            parts.note_faults(part, base or "The test set")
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
    def trains_on_all(self) -> bool:
        """Whether every seed takes the whole of `training_part`."""
        return self.sizes["train"] == len(self._pool.rows)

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

    def _serve(self, division: Division) -> None:
        self._pool, self.sizes, self.input_shape = (
            division.pool,
            division.sizes,
            division.input_shape,
        )
        val = division.val
        self.class_counts = {
            name: np.bincount(part.y[part.rows], minlength=len(self.classes)).tolist()
            for name, part in (("train", self._pool), ("val", val), ("test", division.test))
        }
        content = val.content()
        self._val = TestSet(val, Shift("clean", None, ()), content) if len(val.rows) else None
        self.training_fingerprint = self._pool.fingerprint(
            digest(self._pool.content(), self.sizes["train"], content, self.classes)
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
