"""The training, validation or test part of a source, and the inputs that a model gets from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from infogap.data.backbones.features import BLOCK, Block, Features
from infogap.data.compact import LARGEST_DENSE, CompactRows
from infogap.data.hashes import digest, source_keys
from infogap.data.scaling import Scaling, TableScaling
from infogap.data.sources.image_files import ImageFiles, for_equality

BATCH_SIZE = 1_000
MAX_BATCH_VALUES = 2**24


@dataclass(frozen=True)
class Part:
    """The samples ``rows`` of raw inputs ``x``, classes ``y``, ``names`` and ``groups``."""

    x: np.ndarray
    y: np.ndarray
    names: np.ndarray
    rows: np.ndarray
    scaling: Scaling
    groups: np.ndarray | None = None
    features: Features | None = None

    def scaled(self, positions: np.ndarray | slice) -> Tensor:
        return torch.from_numpy(self.scaling(self.x[self.rows[positions]]))

    def inputs(self, positions: np.ndarray) -> np.ndarray:
        """What a model gets."""
        if self.features is None:
            return self.scaled(positions).numpy()
        return self.features.inputs(self.blocks(positions)).numpy()

    def fingerprint(self, content: str) -> str:
        """From a hash of the samples to one of what a model gets."""
        return content if self.features is None else digest(content, self.features.fingerprint)

    def blocks(self, positions: np.ndarray) -> Iterator[Block]:
        """The images, for a backbone."""
        step = min(BLOCK, self.batch_size)
        for start in range(0, len(positions), step):
            block = positions[start : start + step]
            keys = source_keys(self.x, self.rows[block], self.scaling)
            yield Block(keys, partial(self.scaled, block))

    @property
    def batch_size(self) -> int:
        return max(1, min(BATCH_SIZE, MAX_BATCH_VALUES // self.scaling(self.x[:1]).size))

    def compact(self, positions: np.ndarray | slice) -> CompactRows | None:
        """The inputs, if they are mostly the zeros of one-hot codes and would fill the memory."""
        if not isinstance(self.scaling, TableScaling):
            return None
        width, entries = len(self.scaling.features), self.scaling.entries(self.x[:1])[1].size
        if len(self.rows) * width <= LARGEST_DENSE or width < 4 * entries:
            return None
        places, values = self.scaling.entries(self.x[self.rows[positions]])
        return CompactRows(torch.from_numpy(places), torch.from_numpy(values), width)

    def sample_hashes(self) -> Iterator[int]:
        return (hash(for_equality(self.x)[row].tobytes()) for row in self.rows)

    def content(self) -> str:
        """A hash of the scaled samples, whatever file and number type they came from."""
        if (rows := self.compact(slice(None))) is not None:
            return digest(rows.places.numpy(), rows.values.numpy(), rows.width, self.y[self.rows])
        if isinstance(self.x, ImageFiles):
            pixels = self.x.digests[self.rows]
            return digest(pixels, self.x.shape[1:], self.scaling.describe(), self.y[self.rows])
        step = self.batch_size
        blocks = (slice(start, start + step) for start in range(0, len(self.rows), step))
        if self.x.dtype == np.uint8 and not isinstance(self.scaling, TableScaling):
            # Bytes are hashed as they are, which is five times faster.
            hashes = [digest(self.x[self.rows[block]]) for block in blocks]
            return digest(hashes, self.scaling.describe(), self.y[self.rows])
        return digest([digest(self.scaled(block).numpy()) for block in blocks], self.y[self.rows])
