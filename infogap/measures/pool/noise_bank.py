"""Cheap noise for averaging over the code."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from infogap.laws import Bernoulli, CorrelatedGaussian, Gaussian, Law
from infogap.seeding import stream
from infogap.transfers import upload

BANK = 2**19  # different windows; the numbers stay in the cache
RUN_NUMBERS = 2**18
"""Sets the length of a run. It is a part of every sample's noise, so it is the same everywhere."""


class NoiseBank:
    """Noise for every draw of every sample, as windows into one short random sequence.

    Fresh noise would cost more than all the rest. Each sample's window starts somewhere else, so
    two samples hardly ever give the same number to the same unit, and their errors are
    uncorrelated. An even number of draws comes in mirrored pairs, whose linear errors cancel.

    The samples are cut into blocks of ``block``, and each block into runs of ``run``. Within a run
    the windows follow each other, so its noise needs no copy. A sample's window depends on its
    place alone, and not on the device or on how many are taken at once.
    """

    def __init__(self, law: Law, draws: int, shape: Sequence[int], block: int, run: int) -> None:
        mirrored = draws % 2 == 0 and isinstance(law, Gaussian | CorrelatedGaussian | Bernoulli)
        self.shape = (draws // 2 if mirrored else draws, *shape)
        self.size = math.prod(self.shape)
        self.stride = (self.size + 1) | 1  # odd, so the starts repeat only after BANK samples
        samples, like = law.shape[0], law.parameters[0]
        places = np.arange(samples)
        in_run = places % block % run
        self.starts = (places - in_run) * self.stride % BANK + in_run * self.stride
        length = min(BANK + run * self.stride, samples * self.stride)
        bank = upload(_sequence(type(law), length), like.device)
        if mirrored:
            bank = torch.cat([bank, 1 - 2**-24 - bank if isinstance(law, Bernoulli) else -bank])
        self.bank = bank.to(like.dtype, copy=not mirrored)

    def take(self, start: int, stop: int) -> Tensor:
        """``[samples, 1 or 2, draws of that half, *shape]``."""
        windows, starts = self.bank.unfold(1, self.size, 1), self.starts[start:stop]
        if starts[-1] - starts[0] == (len(starts) - 1) * self.stride:
            windows = windows[:, starts[0] : starts[-1] + 1 : self.stride]
        else:
            windows = windows[:, upload(torch.from_numpy(starts), self.bank.device)]
        return windows.transpose(0, 1).unflatten(2, self.shape)


@lru_cache(maxsize=4)  # a sweep measures the same few sets for each model
def _sequence(family: type[Law], length: int) -> Tensor:
    sequence = torch.empty(1, length, dtype=torch.float32)
    return family.fill_noise(sequence, stream("measure", "losses"))
