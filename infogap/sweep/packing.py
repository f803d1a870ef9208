"""Which jobs train together, and in which order the packs start."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from infogap.sweep.devices import Slots
from infogap.sweep.jobs import Family, Job
from infogap.training.recipe import schedule_of
from infogap.training.sizing import LARGEST_PACK, split_evenly

# Costs are rough core-seconds. They only order the packs and weigh the progress bar.
_SECONDS_A_FLOP, _SECONDS_A_WEIGHT, _SECONDS_A_STEP = 1 / 3e11, 1e-9, 4e-4
_SECONDS_A_TEST_SAMPLE, _SECONDS_A_PACK = 1e-4, 0.3
# A cluster's worker splits its share again, for its own device.
JOBS_A_CLUSTER_TASK = 16


@dataclass(frozen=True)
class PlannedPack:
    jobs: list[Job]
    threads: int | None
    """``None`` leaves it to a cluster's worker."""


def training_cost(family: Family, members: int) -> float:
    schedule, size = schedule_of(family.variant.config), family.footprint
    samples = family.data.sizes["train"]
    steps = schedule.epochs * math.ceil(samples / schedule.batch_size)
    each = 3 * size.flops * samples * schedule.epochs * _SECONDS_A_FLOP
    each += steps * size.weights * _SECONDS_A_WEIGHT
    return _SECONDS_A_PACK + steps * _SECONDS_A_STEP + members * each


def measuring_cost(job: Job) -> float:
    return len(job.rows) * (0.05 + job.family.data.sizes["test"] * _SECONDS_A_TEST_SAMPLE)


def plan_packs(jobs: Sequence[Job], slots: Slots | None, workers: int) -> list[PlannedPack]:
    """Packs that suit the slots, split further as long as that ends the sweep sooner.

    ``slots`` is ``None`` on a cluster, whose devices only its workers know.
    """
    by_family = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (job.seed, job.weight)):
        by_family[job.family.id].append(job)
    groups = list(by_family.values())
    counts = [math.ceil(len(group) / _capacity(group[0].family, slots)) for group in groups]

    def cut(counts: list[int]) -> list[list[list[Job]]]:
        return [split_evenly(group, n) for group, n in zip(groups, counts, strict=True)]

    def duration(counts: list[int]) -> float:
        return _makespan([_cost(pack) for packs in cut(counts) for pack in packs], workers)

    options = [counts]
    while sum(counts) < 8 * workers and len(options) <= 3 * workers:
        longest = [_cost(packs[0]) if len(packs[0]) > 1 else 0 for packs in cut(counts)]
        if not any(longest):
            break
        split = longest.index(max(longest))
        counts = [count + (group == split) for group, count in enumerate(counts)]
        options.append(counts)
    packs = [pack for packs in cut(min(options, key=duration)) for pack in packs]
    if slots is None:
        return [PlannedPack(pack, None) for pack in packs]
    return [PlannedPack(pack, _threads(pack, slots, len(packs))) for pack in packs]


def _capacity(family: Family, slots: Slots | None) -> int:
    if slots is None:
        return JOBS_A_CLUSTER_TASK
    if slots.on_gpu:
        return LARGEST_PACK
    batch_size, samples = family.variant.config["batch_size"], family.data.sizes["train"]
    return family.footprint.capacity(torch.device("cpu"), batch_size, samples)


def _threads(pack: list[Job], slots: Slots, packs: int) -> int:
    """Idle cores join in, where the products are large enough to share."""
    if slots.on_gpu:
        return 1
    family = pack[0].family
    useful = family.footprint.flops * family.variant.config["batch_size"] * len(pack) // 20_000_000
    return max(1, min(len(slots.devices) // packs, useful))


def _cost(pack: list[Job]) -> float:
    return training_cost(pack[0].family, len(pack)) + len(pack) * measuring_cost(pack[0])


def _makespan(costs: list[float], workers: int) -> float:
    """When the last pack ends, if each free worker takes the longest one left."""
    ends = [0.0] * workers
    for cost in sorted(costs, reverse=True):
        heapq.heapreplace(ends, ends[0] + cost)
    return max(ends)
