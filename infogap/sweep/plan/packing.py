"""Which jobs train together, and in which order the packs start."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import joblib
import torch

from infogap.sweep.launch.devices import Slots
from infogap.sweep.plan.families import Family
from infogap.sweep.plan.jobs import Job
from infogap.sweep.plan.tasks import Task
from infogap.training.sizing import LARGEST_PACK, split_evenly

# Costs are rough core-seconds. They only order the packs and weigh the progress bar.
_SECONDS_A_FLOP, _SECONDS_A_WEIGHT, _SECONDS_A_STEP = 1 / 3e11, 1e-9, 4e-4
_SECONDS_A_TEST_SAMPLE, _SECONDS_A_PACK, _SECONDS_A_WORKER = 1e-4, 0.3, 1.0
# Two threads were 1.0 to 1.6 times as fast as one.
_THREAD_EXPONENT = 0.5
# A cluster's worker splits its share again, for its own device.
JOBS_A_CLUSTER_TASK = 16


@dataclass(frozen=True)
class PlannedPack:
    jobs: list[Job]
    threads: int | None
    """``None`` leaves it to a cluster's worker."""
    cost: float


def training_cost(family: Family, members: int) -> float:
    config, size = family.variant.config, family.footprint
    samples = family.data.sizes["train"]
    steps = config["epochs"] * math.ceil(samples / config["batch_size"])
    each = 3 * size.flops * samples * config["epochs"] * _SECONDS_A_FLOP
    each += steps * size.weights * _SECONDS_A_WEIGHT
    return _SECONDS_A_PACK + steps * _SECONDS_A_STEP + members * each


def measuring_cost(job: Job) -> float:
    return len(job.rows) * (0.05 + job.family.data.sizes["test"] * _SECONDS_A_TEST_SAMPLE)


def plan_packs(jobs: Sequence[Job], slots: Slots | None, workers: int) -> list[PlannedPack]:
    """Packs that suit the slots, longest first, split further if that ends the sweep sooner.

    ``slots`` is ``None`` on a cluster, whose devices only its workers know.
    """
    by_family = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (job.seed, job.beta)):
        by_family[job.fit].append(job)
    groups = list(by_family.values())
    counts = [math.ceil(len(group) / _capacity(group[0].family, slots)) for group in groups]

    def cut(counts: list[int]) -> list[list[list[Job]]]:
        return [split_evenly(group, n) for group, n in zip(groups, counts, strict=True)]

    options = [counts]
    while sum(counts) < 8 * workers and len(options) <= 3 * workers:
        longest = [_cost(packs[0]) if len(packs[0]) > 1 else 0 for packs in cut(counts)]
        if not any(longest):
            break
        split = longest.index(max(longest))
        counts = [count + (group == split) for group, count in enumerate(counts)]
        options.append(counts)
    plans = (
        plan
        for counts in options
        for plan in _with_threads([pack for packs in cut(counts) for pack in packs], slots)
    )
    return min(plans, key=lambda plan: _makespan(plan, workers, packs_that_share(plan, slots)))


def packs_that_share(packs: Sequence[PlannedPack | Task], slots: Slots | None) -> int:
    """How many of the last packs should start without a core of their own.

    Three like packs on two cores end after one and a half times one's length if they take turns,
    and after twice that length if the third waits. Only a sweep that has every core may do this, or
    it would use more than ``devices``. There are at most half as many workers again.
    """
    if slots is None or slots.on_gpu or any((pack.threads or 1) > 1 for pack in packs):
        return 0
    cores = len(slots.devices)
    last = len(packs) % cores
    if not 0 < 2 * last <= cores < len(packs) or cores < joblib.cpu_count():
        return 0
    gain = _makespan(packs, cores, 0) - _makespan(packs, cores, last)
    return last if gain > _SECONDS_A_WORKER else 0


def _capacity(family: Family, slots: Slots | None) -> int:
    if family.footprint.needs_stock:
        return 1
    if slots is None:
        return JOBS_A_CLUSTER_TASK
    if slots.on_gpu:
        return LARGEST_PACK
    batch_size, samples = family.variant.config["batch_size"], family.data.sizes["train"]
    return family.footprint.capacity(torch.device("cpu"), batch_size, samples)


def _with_threads(packs: list[list[Job]], slots: Slots | None) -> Iterator[list[PlannedPack]]:
    """One thread each; or the last few packs share out the cores that would idle beside them."""
    alone = [PlannedPack(pack, None if slots is None else 1, _cost(pack)) for pack in packs]
    alone.sort(key=lambda pack: -pack.cost)
    yield alone
    if slots and not slots.on_gpu and (last := len(packs) % len(slots.devices)):
        cores = len(slots.devices) // last
        shared = [replace(pack, threads=_threads(pack.jobs, cores)) for pack in alone[-last:]]
        yield alone[:-last] + shared


def _threads(pack: list[Job], cores: int) -> int:
    """As many as the products are large enough to share."""
    family = pack[0].family
    useful = family.footprint.flops * family.variant.config["batch_size"] * len(pack) // 20_000_000
    return max(1, min(cores, useful))


def _cost(pack: list[Job]) -> float:
    return training_cost(pack[0].family, len(pack)) + len(pack) * measuring_cost(pack[0])


def _makespan(packs: Sequence[PlannedPack | Task], workers: int, sharing: int) -> float:
    """When the last pack ends, if each starts as soon as enough workers are free.

    The last ``sharing`` packs do not wait, and all that run then slow down alike.
    """
    running: list[tuple[float, int]] = []
    elapsed = worked = 0.0  # by the clock, and by a pack that has run all along
    busy = 0
    for position, pack in enumerate([*packs, None]):
        threads = (pack.threads or 1) if pack else workers
        waits = pack is None or position < len(packs) - sharing
        while running and waits and busy + threads > workers:
            end, freed = heapq.heappop(running)
            elapsed += (end - worked) * max(1, busy / workers)
            worked, busy = end, busy - freed
        if pack:
            heapq.heappush(running, (worked + pack.cost / threads**_THREAD_EXPONENT, threads))
            busy += threads
    return elapsed
