"""Held-out samples in whole batches, as they are or under a shift."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from infogap.data.backbones.features import BLOCK, Block
from infogap.data.hashes import digest, pixel_keys, place_keys
from infogap.data.part import Part
from infogap.data.scaling import Scaling, TableScaling
from infogap.data.shift_text import Shift
from infogap.data.shifting import UNSEEDED, altered, call, fault, numeric_columns
from infogap.errors import InputError
from infogap.products import on_one_thread
from infogap.seeding import stream
from infogap.targets import is_built_in, source_fingerprint

# Raise this when a built-in shift, or how its draws are made, changes.
SHIFT_REVISION = 1
CACHE_BYTES = 2**28

# By fingerprint: the scaling, which stands for the data set, and the first batches.
_cache: dict[str, tuple[Scaling, list[Tensor]]] = {}


class TestSet:
    """Held-out samples under one shift.

    The draws of a shift depend on its name alone. So every job sees the same samples, and the
    strengths of one shift share their draws, which smooths the curves over severity.
    """

    __test__ = False  # for pytest, which goes by the name

    def __init__(self, part: Part, shift: Shift, content: str) -> None:
        self.shift = shift.text
        self._part, self._steps, self._batch_size = part, shift.steps, part.batch_size
        self._kept = np.arange(len(part.rows))
        for position, step in enumerate(self._steps):
            if step.selects:
                self._kept = self._kept[self._selected(position, part.y[part.rows[self._kept]])]
        self.samples: np.ndarray = part.names[part.rows[self._kept]]
        self.labels: Tensor = torch.from_numpy(part.y[part.rows[self._kept]])
        self.groups = None if part.groups is None else part.groups[part.rows[self._kept]]
        self.grouping = None if self.groups is None else digest(self.groups)
        steps = [
            (
                it.name,
                it.target,
                it.strength,
                it.settings,
                it.selects,
                source_fingerprint(it.target),
            )
            for it in self._steps
        ]
        self._numeric = numeric_columns(part.scaling)
        self._is_own = not all(it.selects or is_built_in(it.target) for it in self._steps)
        self._content = digest(content, self.samples, steps, self._numeric, SHIFT_REVISION)
        self.fingerprint = part.fingerprint(self._content)

    def __len__(self) -> int:
        return len(self._kept)

    def batches(self) -> "Batches":
        return Batches(self)

    def blocks(self) -> Iterator[Block]:
        """The shifted images, for a backbone. Empty if they must be made to know their keys."""
        return (it for start in self._starts() if not self._is_own for it in self._blocks(start))

    @property
    def scaling(self) -> Scaling:
        return self._part.scaling

    def preview(self, count: int) -> np.ndarray | None:
        """The first images of each class in turn, as uint8 ``[count, height, width, channels]``."""
        if isinstance(self._part.scaling, TableScaling):
            return None
        with on_one_thread():
            x = self._shifted(0).numpy()
        y = self.labels.numpy()[: len(x)]
        turn = np.tril(y[:, None] == y, -1).sum(1)
        images = x[np.lexsort((y, turn))[:count]].transpose(0, 2, 3, 1)
        return (images.clip(0, 1) * 255).round().astype(np.uint8)

    def try_own_shifts(self) -> None:
        """Find a fault in a user's shift now, not after the training."""
        if not all(is_built_in(step.target) for step in self._steps):
            with on_one_thread():
                repeats = torch.equal(self._shifted(0, most=8), self._shifted(0, most=8))
            if not repeats:
                raise InputError(f"shifts: {self.shift} {UNSEEDED}.")

    def _starts(self) -> range:
        return range(0, len(self), self._batch_size)

    def _inputs(self, start: int) -> Tensor:
        features = self._part.features
        return self._shifted(start) if features is None else features.inputs(self._blocks(start))

    def _blocks(self, start: int) -> Iterator[Block]:
        positions = self._kept[start : start + self._batch_size]
        if all(step.selects or step.name == "clean" for step in self._steps):
            yield from self._part.blocks(positions)
            return

        made = self._shifted(start) if self._is_own else None

        def images(first: int) -> Tensor:
            x = self._shifted(start) if made is None else made  # the draws are a whole batch's
            return x[first : first + BLOCK]

        keys = place_keys(self._content, positions) if made is None else pixel_keys(made.numpy())
        for first in range(0, len(keys), BLOCK):
            yield Block(keys[first : first + BLOCK], partial(images, first))

    def _shifted(self, start: int, most: int | None = None) -> Tensor:
        x = self._part.scaled(self._kept[start : start + self._batch_size][:most])
        for position, step in enumerate(self._steps):
            if not step.selects:
                x = altered(step, x, self._generator(position, start), self._numeric)
        return x

    def _selected(self, position: int, y: np.ndarray) -> np.ndarray:
        step = self._steps[position]
        with on_one_thread():
            chosen, again = (
                np.asarray(call(step, torch.tensor(y), self._generator(position, 0)))
                for _ in range(2)
            )
        if not np.array_equal(chosen, again):
            raise fault(step, UNSEEDED)
        if chosen.dtype == bool and chosen.shape == y.shape:
            chosen = np.flatnonzero(chosen)
        kept = np.intersect1d(chosen, np.arange(len(y))) if chosen.dtype.kind in "iu" else y[:0]
        if kept.shape != chosen.shape or len(kept) < 2:
            raise fault(step, "must return the positions of two or more samples, each once")
        return kept

    def _generator(self, position: int, start: int) -> torch.Generator:
        name = self._steps[position].name
        repeat = sum(other.name == name for other in self._steps[:position])
        return stream("shift", name, repeat, start)


class Batches:
    """``(x, y)`` for each batch of a test set. They are copies, which a model may write to."""

    def __init__(self, test_set: TestSet) -> None:
        self.test_set = test_set

    def __len__(self) -> int:
        return len(self.test_set._starts())

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        held = self.test_set
        owner = held._part.scaling
        kept = _cache.pop(held.fingerprint, (owner, []))[1]
        _cache[held.fingerprint] = owner, kept
        for index, start in enumerate(held._starts()):
            x = kept[index] if index < len(kept) else held._inputs(start)
            if index == len(kept) and _make_room(x.nbytes, owner):
                kept.append(x)
            yield x.clone(), held.labels[start : start + len(x)].clone()


def _make_room(needed: int, owner: Scaling) -> bool:
    """Drop other data sets' batches. A job reads its own in a cycle, where dropping never pays."""
    while sum(x.nbytes for _, kept in _cache.values() for x in kept) + needed > CACHE_BYTES:
        oldest = next((key for key, (other, _) in _cache.items() if other is not owner), None)
        if oldest is None:
            return False
        del _cache[oldest]
    return True
