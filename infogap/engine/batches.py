"""Which samples and which noise each member gets, as a function of the seed and the epoch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from infogap.seeding import stream

# Noise is drawn, and training can stop, a block of about this many samples at a time.
BLOCK_SAMPLES = 6400


@dataclass(frozen=True)
class Noise:
    """One sample's noise."""

    fill: Callable[[Tensor, torch.Generator], Tensor]
    shape: tuple[int, ...]


class Batches:
    """Members of one seed share their order and their noise, which smooths the curves over λ.

    ``indices`` is ``[members, samples]``, into ``x`` and ``y``, which are on the device.
    """

    def __init__(
        self,
        x: Tensor,
        y: Tensor,
        indices: Tensor,
        seeds: Sequence[int],
        batch_size: int,
        noise: Noise,
        purpose: str,
    ) -> None:
        self._x, self._y, self._noise, self.purpose = x, y, noise, purpose
        self.seeds = list(dict.fromkeys(seeds))
        shared = len(self.seeds) == 1 and bool((indices == indices[0]).all())
        self._indices = (indices[:1] if shared else indices).to(x.device)
        self._seed_of = torch.tensor([self.seeds.index(seed) for seed in seeds], device=x.device)
        self.samples = indices.shape[1]
        self._batch_size = batch_size
        self._block_size = block_size(batch_size)
        self.blocks = math.ceil(self.samples / self._block_size)
        self._order_of: tuple[int, Tensor] | None = None

    def block(self, epoch: int, block: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's rows and noise. An epoch's last batch may be short."""
        rows = self._order(epoch)[:, block * self._block_size :][:, : self._block_size]
        noise = self._x.new_empty(len(self.seeds), rows.shape[1], *self._noise.shape)
        for out, seed in zip(noise, self.seeds, strict=True):
            generator = stream(seed, epoch, block, self.purpose, "noise", device=out.device)
            self._noise.fill(out, generator)
        steps = zip(rows.split(self._batch_size, 1), noise.split(self._batch_size, 1), strict=True)
        return ((rows.contiguous(), noise.contiguous()) for rows, noise in steps)

    def gather(self, rows: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A step's x, y and noise, each with a member axis that has length 1 if it is shared."""
        flat = rows.flatten()
        x, y = (data.index_select(0, flat).unflatten(0, rows.shape) for data in (self._x, self._y))
        return x, y, noise if len(self.seeds) == 1 else noise.index_select(0, self._seed_of)

    def _order(self, epoch: int) -> Tensor:
        if self._order_of is None or self._order_of[0] != epoch:
            generators = (stream(seed, epoch, self.purpose, "order") for seed in self.seeds)
            orders = torch.stack([torch.randperm(self.samples, generator=g) for g in generators])
            by_member = orders.to(self._x.device)[self._seed_of[: len(self._indices)]]
            self._order_of = epoch, self._indices.gather(1, by_member)
        return self._order_of[1]


def block_size(batch_size: int) -> int:
    return max(1, BLOCK_SAMPLES // batch_size) * batch_size
