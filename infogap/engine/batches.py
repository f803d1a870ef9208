"""Which samples and which noise each member gets, as a function of the seed and the epoch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from infogap.seeding import stream, stream_seed
from infogap.transfers import upload

# Noise is drawn, and training can stop, a block of about this many samples at a time.
BLOCK_SAMPLES = 6400

Augment = Callable[[Tensor, torch.Generator], Tensor]
"""Alters a batch on the CPU, with draws from the generator."""


@dataclass(frozen=True)
class Noise:
    """One sample's noise."""

    fill: Callable[[Tensor, Any], Tensor]
    shape: tuple[int, ...]

    def draw(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        return self.fill(x.new_empty(len(x), *self.shape), generator)


class Batches:
    """Members of one seed share their order and their noise, which smooths the curves over λ.

    ``indices`` into ``x``, which is on the device, and ``labels`` are ``[members, samples]``.
    """

    def __init__(
        self,
        x: Tensor,
        indices: Tensor,
        labels: Tensor,
        seeds: Sequence[int],
        batch_size: int,
        noise: Noise,
        purpose: str,
        augment: Augment | None = None,
    ) -> None:
        self._x, self._noise, self._purpose, self._augment = x, noise, purpose, augment
        self._seeds = list(dict.fromkeys(seeds))
        samples = torch.stack([indices, labels])
        shared = len(self._seeds) == 1 and bool((samples == samples[:, :1]).all())
        # Augmentation works on the CPU, and should not wait for the GPU to hand it each batch.
        self._source = x.to(torch.device("cpu")) if augment else x
        self._samples = upload(samples[:, :1] if shared else samples, self._source.device)
        self._member_seeds = seeds[:1] if shared else seeds
        self._places = [self._seeds.index(seed) for seed in seeds]
        self._seed_of = upload(torch.tensor(self._places), x.device)
        self.size, self._batch_size = indices.shape[1], batch_size
        self.block_size = max(1, BLOCK_SAMPLES // batch_size) * batch_size
        self.blocks = math.ceil(self.size / self.block_size)
        self._order_of: tuple[int, Tensor] | None = None

    def runs(self, epoch: int, block: int) -> Iterator[tuple[Tensor, ...]]:
        """What `gather` takes, with a leading axis of steps. An epoch's last batch may be short."""
        samples = self._order(epoch)[..., block * self.block_size :][..., : self.block_size]
        noise = self._x.new_empty(len(self._seeds), samples.shape[2], *self._noise.shape)
        for out, seed in zip(noise, self._seeds, strict=True):
            generator = stream(seed, epoch, block, self._purpose, "noise", device=out.device)
            self._noise.fill(out, generator)
        in_full_batches = samples.shape[2] // self._batch_size * self._batch_size
        length = self._batch_size if self._augment else max(in_full_batches, self._batch_size)
        runs = zip(*(part.split(length, 1) for part in (*samples, noise)), strict=True)
        for step, (inputs, y, z) in enumerate(runs):
            if self._augment:
                inputs, y = self._augmented(inputs, epoch, block, step), upload(y, z.device)
            size = min(self._batch_size, y.shape[1])
            shape = y.shape[1] // size, size
            yield tuple(part.unflatten(1, shape).transpose(0, 1) for part in (inputs, y, z))

    def block(self, epoch: int, block: int) -> Iterator[tuple[Tensor, ...]]:
        """The same a step at a time."""
        return (step for run in self.runs(epoch, block) for step in zip(*run, strict=True))

    def gather(self, inputs: Tensor, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A step's x, y and noise, each with a member axis that has length 1 if it is shared."""
        if not self._augment:
            inputs = self._x.index_select(0, inputs.flatten()).unflatten(0, inputs.shape)
        return inputs, y, noise if len(self._seeds) == 1 else noise.index_select(0, self._seed_of)

    def layer_seed(self, epoch: int, block: int) -> int:
        """For layers that use the global generator, as dropout does. Such a model trains alone."""
        return stream_seed(self._seeds[0], epoch, block, "layers")

    def _augmented(self, rows: Tensor, *step: int) -> Tensor:
        assert self._augment is not None
        keys = list(zip(self._member_seeds, map(tuple, rows.tolist()), strict=True))
        batches = {
            key: self._augment(self._source[own], stream(key[0], *step, "augment"))
            for key, own in dict(zip(keys, rows, strict=True)).items()
        }
        return torch.stack([batches[key] for key in keys]).to(self._x.device, self._x.dtype)

    def _order(self, epoch: int) -> Tensor:
        if self._order_of is None or self._order_of[0] != epoch:
            generators = (stream(seed, epoch, self._purpose, "order") for seed in self._seeds)
            orders = torch.stack([torch.randperm(self.size, generator=g) for g in generators])
            orders = upload(orders, self._samples.device)
            by_member = torch.stack([orders[it] for it in self._places[: self._samples.shape[1]]])
            self._order_of = epoch, self._samples.gather(2, by_member.expand(2, -1, -1))
        return self._order_of[1]
