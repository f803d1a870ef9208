"""Dividing a source into its parts, with groups and copies kept on one side."""

import numpy as np

from infogap.data import copies, splits
from infogap.data.backbones.features import Features
from infogap.data.classes import class_positions, distinct
from infogap.data.limits import check_size
from infogap.data.part import Part
from infogap.data.scaling import fit_scaling, missing_notes, scale_notes
from infogap.data.source import Samples, Source, listing
from infogap.data.sources.image_files import for_equality
from infogap.data.spec import DataSpec, Size
from infogap.errors import InputError


class Division:
    """`pool`, which the seeds draw their training sets from, `val` and `test`.

    The scaling is fitted on the pool alone. What the user should know is added to ``notes``.
    """

    def __init__(
        self,
        source: Source,
        spec: DataSpec,
        label: str,
        classes: list[str],
        features: Features | None,
        notes: list[str],
    ) -> None:
        self._source, self._spec, self._label, self._classes = source, spec, label, classes
        self._kind, self._features, self.notes = source.kind, features, notes
        train = source.train
        y = class_positions(train.y, self._classes, self._label)
        group_names, groups = ([], None) if train.groups is None else distinct(train.groups)
        groupings = [it for it in (groups, train.links, self._copies_within(y)) if it is not None]
        together = copies.joined(*groupings) if groupings else None
        splitter, rest = splits.Splitter(y, together, self._classes), np.arange(len(y))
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

        scaling, scaling_notes = fit_scaling(source, rest)
        self.notes += scaling_notes + missing_notes(train.x, scaling)
        self.pool = Part(train.x, y, _names(train), rest, scaling, together, self._features)
        self.input_shape = tuple(self.pool.scaled(slice(1)).shape[1:])
        if self._features:
            self.input_shape = (self._features.backbone.width,)
        check_size(self._label, len(y), int(np.prod(self.input_shape)))
        if source.test is None:
            self.test = self._mixed(train, y, test, together)
        else:
            self.test = self.held_out(source.test, f"The test split of {label}", spec.test_size)
        self.sizes = {"train": self._train_size(), "val": len(val), "test": len(self.test.rows)}
        self.val = self._mixed(train, y, val, together)
        if groups is not None:
            self._note_groups({"training": groups[rest], "validation": groups[val]})

    def _note_groups(self, parts: dict[str, np.ndarray]) -> None:
        if self.test.groups is not None:
            parts["test"] = self.test.groups[self.test.rows]
        counts = ", ".join(f"{len(np.unique(it)):,} {name}" for name, it in parts.items())
        self.notes.append(
            f"Groups: {counts}. Each is on one side of every split, and every error bar counts "
            "groups."
        )

    def _first_copies(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each sample, the position of the first one that it is a copy of, or its own."""
        rule = self._spec.dataset.get("equal_rows")
        if rule == "independent" or not (self._is_own or rule):
            return np.arange(len(x))
        if rule == "together" or self._kind == "images":
            return copies.first_equal(for_equality(x))
        return copies.copied_rows(x, y, self._source.columns)

    def _copies_within(self, y: np.ndarray) -> np.ndarray | None:
        first = self._first_copies(self._source.train.x, y)
        if not (count := (first != np.arange(len(y))).sum()):
            return None
        what = f"{count:,} images are exact copies of others"
        if self._kind == "table":
            what = f"Some rows are copies of others ({count:,} in all)"
        fate, is_val = "They stay on one side of every split", self._source.train.is_val
        if is_val is not None and self._spec.val_size is None and (is_val != is_val[first]).any():
            fate = "The given validation split shares some with training. val_size draws it anew"
        self.notes.append(f"{what}. {fate}.")
        return first

    def _copies_of_training(self, part: Part) -> int:
        """How many samples of a test set are copies. Only one that came apart can have any."""
        pool = self.pool
        if part.x is pool.x or not self._is_own:
            return 0
        if self._kind == "images":  # which may be too large to put in one array
            trained_on = set(pool.sample_hashes())
            return sum(it in trained_on for it in part.sample_hashes())
        x = np.concatenate([pool.x[pool.rows], part.x[part.rows]])
        y = np.concatenate([pool.y[pool.rows], part.y[part.rows]])
        return int((self._first_copies(x, y)[len(pool.rows) :] < len(pool.rows)).sum())

    @property
    def _is_own(self) -> bool:
        return self._source.train_size is None

    def _train_size(self) -> int:
        size, left = self._spec.train_size, len(self.pool.rows)
        if size is None:
            return min(self._source.train_size or left, left)
        count = left if size == "all" else splits.as_count(size, left)
        if count < len(self._classes):
            raise InputError(f"train_size={size} is too few for {len(self._classes)} classes.")
        if count > left:
            self.notes.append(f"train_size={size}, but only {left:,} samples are left to train on.")
        return min(count, left)

    def held_out(self, samples: Samples, subject: str, size: Size = None) -> Part:
        """Samples that came apart from the training data: all of them, or ``size``."""
        if len(samples) < 2:
            raise InputError(f"{subject} needs two or more samples, but has {len(samples)} left.")
        y, rows = class_positions(samples.y, self._classes, subject), np.arange(len(samples))
        if samples.groups is not None:
            shared = sorted(self._groups.intersection(distinct(samples.groups)[0]))
            if shared:
                raise InputError(
                    f"{subject} shares groups with the training data: {listing(shared)}. Remove "
                    "them from one side, or rename them if they are not the same."
                )
        for find_notes in (missing_notes, scale_notes):
            self.notes += [f"{subject}: {it}" for it in find_notes(samples.x, self.pool.scaling)]
        if size is not None:
            if (count := splits.as_count(size, len(y))) > len(y):
                raise InputError(
                    f"test_size={size}, but {self._label} has {len(y):,} test samples."
                )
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
            self.pool.scaling,
            groups,
            self._features,
        )

    def note_faults(self, part: Part, name: str) -> None:
        """Whatever may make the results on a test set mislead."""
        if count := self._copies_of_training(part):
            what = "images" if self._kind == "images" else "rows"
            self.notes.append(
                f"{name} has {count:,} {what} that are exact copies of training {what}, so its "
                "results may be too good."
            )
        if self._source.train.groups is not None and part.groups is None:
            self.notes.append(f"{name} has no groups, so its error bars count samples.")
        if absent := splits.absent_classes(part.y[part.rows], self._classes):
            self.notes.append(f"{name} has no sample of {listing(absent)}.")


def _names(samples: Samples) -> np.ndarray:
    if samples.names is None:
        return np.arange(len(samples))
    return samples.names if samples.names.dtype.kind in "iu" else samples.names.astype(str)


def _groups(samples: Samples) -> np.ndarray | None:
    if samples.groups is None:
        return None
    names, places = distinct(samples.groups)
    return np.array(names)[places]
