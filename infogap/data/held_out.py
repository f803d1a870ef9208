"""Held-out samples in whole batches, as they are or under a shift."""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from infogap.data.scaling import Scaling, TableScaling
from infogap.data.shift_text import Recipe, Step
from infogap.errors import InputError
from infogap.seeding import stream
from infogap.targets import is_built_in, locate, source_fingerprint

# Raise this when a built-in shift, or how its draws are made, changes.
SHIFT_REVISION = 1
BATCH_SIZE = 1_000
MAX_BATCH_VALUES = 2**24
CACHE_BYTES = 2**29

_cache: OrderedDict[str, list[Tensor]] = OrderedDict()


def digest(*parts: Any) -> str:
    """A hash of arrays and plain values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(json.dumps(part, sort_keys=True, default=str).encode())
    return state.hexdigest()[:16]


@dataclass(frozen=True)
class Part:
    """The samples ``rows`` of raw inputs ``x``, classes ``y`` and ``names``."""

    x: np.ndarray
    y: np.ndarray
    names: np.ndarray
    rows: np.ndarray
    scaling: Scaling

    def inputs(self, positions: np.ndarray | slice) -> np.ndarray:
        return self.scaling(self.x[self.rows[positions]])

    @property
    def batch_size(self) -> int:
        return max(1, min(BATCH_SIZE, MAX_BATCH_VALUES // self.inputs(slice(1)).size))

    def content(self) -> str:
        """A hash of what a model would see, whatever file and number type it came from."""
        step = self.batch_size
        blocks = (slice(start, start + step) for start in range(0, len(self.rows), step))
        if self.x.dtype == np.uint8 and not isinstance(self.scaling, TableScaling):
            # Bytes are hashed as they are, which is five times faster.
            hashes = [digest(self.x[self.rows[block]]) for block in blocks]
            return digest(hashes, self.scaling.describe(), self.y[self.rows])
        return digest([digest(self.inputs(block)) for block in blocks], self.y[self.rows])


class TestSet:
    """Held-out samples under one shift.

    The draws of a shift depend on its name alone. So every job sees the same samples, and the
    strengths of one shift share their draws, which smooths the curves over severity.
    """

    __test__ = False  # for pytest, which goes by the name

    def __init__(self, part: Part, recipe: Recipe, content: str) -> None:
        self.shift = recipe.text
        self._part, self._steps, self._batch_size = part, recipe.steps, part.batch_size
        self._kept = np.arange(len(part.rows))
        for position, step in enumerate(self._steps):
            if step.selects:
                self._kept = self._kept[self._selected(position, part.y[part.rows[self._kept]])]
        self.samples: np.ndarray = part.names[part.rows[self._kept]]
        self.labels: Tensor = torch.from_numpy(part.y[part.rows[self._kept]])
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
        self.fingerprint = digest(content, self.samples, steps, SHIFT_REVISION)

    def __len__(self) -> int:
        return len(self._kept)

    def batches(self) -> "Batches":
        return Batches(self)

    def preview(self, count: int) -> np.ndarray | None:
        """The first images of each class in turn, as uint8 ``[count, height, width, channels]``."""
        if isinstance(self._part.scaling, TableScaling):
            return None
        x = self._inputs(0).numpy()
        y = self.labels.numpy()[: len(x)]
        turn = np.tril(y[:, None] == y, -1).sum(1)
        images = x[np.lexsort((y, turn))[:count]].transpose(0, 2, 3, 1)
        return (images.clip(0, 1) * 255).round().astype(np.uint8)

    def try_own_shifts(self) -> None:
        """Find a fault in a user's shift now, not after the training."""
        if not all(is_built_in(step.target) for step in self._steps):
            first, second = self._inputs(0, most=8), self._inputs(0, most=8)
            if not torch.equal(first, second):
                raise InputError(
                    f"shifts: {self.shift} gives other samples each time. Make every draw from "
                    "its generator, so that all jobs are tested on the same data."
                )

    def _starts(self) -> range:
        return range(0, len(self), self._batch_size)

    def _inputs(self, start: int, most: int | None = None) -> Tensor:
        x = torch.from_numpy(self._part.inputs(self._kept[start : start + self._batch_size][:most]))
        scaling = self._part.scaling
        for position, step in enumerate(self._steps):
            if step.selects:
                continue
            if isinstance(scaling, TableScaling) and not scaling.numeric.all():
                # A shift sees the numeric columns only: half a category means nothing.
                numeric = torch.from_numpy(scaling.numeric)
                x[:, numeric] = self._altered(position, x[:, numeric], start)
            else:
                x = self._altered(position, x, start)
        return x

    def _altered(self, position: int, x: Tensor, start: int) -> Tensor:
        step, shifted = self._steps[position], self._call(position, x, start)
        if not isinstance(shifted, Tensor) or shifted.shape != x.shape:
            got = tuple(shifted.shape) if isinstance(shifted, Tensor) else type(shifted).__name__
            raise _fault(step, f"must return a tensor of the shape {tuple(x.shape)}, not {got}")
        shifted = shifted.detach().to("cpu", torch.float32).contiguous()
        if not is_built_in(step.target) and not shifted.isfinite().all():
            raise _fault(step, "returned values that are not finite")
        return shifted

    def _selected(self, position: int, y: np.ndarray) -> np.ndarray:
        step, chosen = self._steps[position], np.asarray(self._call(position, torch.tensor(y), 0))
        if chosen.dtype == bool and chosen.shape == y.shape:
            chosen = np.flatnonzero(chosen)
        kept = np.intersect1d(chosen, np.arange(len(y))) if chosen.dtype.kind in "iu" else y[:0]
        if kept.shape != chosen.shape or len(kept) < 2:
            raise _fault(step, "must return the positions of two or more samples, each once")
        return kept

    def _call(self, position: int, values: Tensor, start: int) -> Any:
        step = self._steps[position]
        repeat = sum(other.name == step.name for other in self._steps[:position])
        strength = {} if step.strength is None else {"strength": step.strength}
        function, generator = locate(step.target), stream("shift", step.name, repeat, start)
        try:
            return function(values, generator=generator, **strength, **step.settings)
        except Exception as error:  # the user's code can raise anything
            raise _fault(step, f"raised {type(error).__name__}: {error}") from error


class Batches:
    """``(x, y)`` for each batch of a test set. Jobs share the tensors: do not write to them."""

    def __init__(self, test_set: TestSet) -> None:
        self._set = test_set

    def __len__(self) -> int:
        return len(self._set._starts())

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        held = self._set
        kept = _cache.setdefault(held.fingerprint, [])
        _cache.move_to_end(held.fingerprint)
        for index, start in enumerate(held._starts()):
            x = kept[index] if index < len(kept) else held._inputs(start)
            if index == len(kept) and _make_room(x.nbytes, held.fingerprint):
                kept.append(x)
            yield x, held.labels[start : start + len(x)]


def _make_room(needed: int, reader: str) -> bool:
    """Drop the test sets read longest ago, until ``needed`` more bytes fit."""
    while sum(x.nbytes for kept in _cache.values() for x in kept) + needed > CACHE_BYTES:
        oldest = next((key for key in _cache if key != reader), None)
        if oldest is None:
            return False
        del _cache[oldest]
    return True


def _fault(step: Step, cause: str) -> InputError:
    return InputError(f"shifts: {step.name} ({step.target}) {cause}.")
