"""Placement: how jobs are split into packs, and which devices get them."""

import random
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from commands import TINY

from infogap.errors import InputError
from infogap.sweep.launch.devices import Slots, find_slots
from infogap.sweep.plan.jobs import Job
from infogap.sweep.plan.packing import PlannedPack, packs_that_share, plan_packs
from infogap.training.sizing import Footprint

CPU = torch.device("cpu")


def jobs(name, count, weights=600_000, packable=True):
    config = {"epochs": 200, "batch_size": 100, "precision": "auto", "encoder": {}}
    family = SimpleNamespace(
        variant=SimpleNamespace(config=config),
        data=SimpleNamespace(sizes={"train": 5000, "test": 10_000}),
        footprint=Footprint(weights, 5000, 256, 2 * weights, packable),
    )
    return [Job(f"{name}{i}", name, family, i // 3, i % 3) for i in range(count)]


def gpus(count):
    return Slots([torch.device("cuda", i) for i in range(count)])


@pytest.mark.parametrize("seed", range(20))
def test_every_job_is_in_one_pack_of_its_family_that_fits(seed):
    draw = random.Random(seed)
    families = [
        jobs(name, draw.randint(1, 40), 10 ** draw.randint(3, 7), draw.random() < 0.8)
        for name in "abc"
    ]
    cores = draw.choice([1, 2, 7, 64])
    everything = [job for family in families for job in family]
    packs = plan_packs(everything, Slots([CPU] * cores), cores)
    assert sorted(job.id for pack in packs for job in pack.jobs) == sorted(
        job.id for job in everything
    )
    for pack in packs:
        assert len({job.fit for job in pack.jobs}) == 1
        assert len(pack.jobs) <= pack.jobs[0].family.footprint.capacity(CPU, 100, 5000)
    assert sum(pack.threads for pack in packs if pack.threads > 1) <= cores


@pytest.mark.parametrize(("cores", "last"), [(2, [2]), (8, [2, 2, 2])])
def test_the_last_packs_take_the_cores_that_would_idle(cores, last, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    packs = plan_packs(jobs("a", 11, weights=700_000), Slots([CPU] * cores), cores)
    threads = [pack.threads for pack in packs]
    assert threads == [1] * (len(threads) - len(last)) + last


def test_eleven_jobs_keep_two_cores_busy_to_the_end(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    packs = plan_packs(jobs("a", 11, weights=700_000), Slots([CPU] * 2), 2)
    assert [(len(pack.jobs), pack.threads) for pack in packs] == [(2, 1)] * 4 + [(1, 1)] * 3
    assert packs_that_share(packs, Slots([CPU] * 2)) == 1


@pytest.mark.parametrize(
    ("costs", "cores", "machine", "sharing"),
    [
        ([10, 10, 10], 2, 2, 1),  # 15 seconds, not 20
        ([10, 10, 10], 2, 4, 0),  # it would take a third core
        ([20, 10, 10], 2, 2, 0),  # 25, not 20
        ([10] * 4, 2, 2, 0),
        ([10] * 11, 8, 8, 3),
        ([10] * 15, 8, 8, 0),  # nearly twice the memory, for little
        ([1, 1, 1], 2, 2, 0),  # less than starting a worker costs
    ],
)
def test_packs_share_cores_only_if_that_ends_sooner(costs, cores, machine, sharing, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: machine)
    packs = [PlannedPack([], 1, cost) for cost in costs]
    assert packs_that_share(packs, Slots([CPU] * cores)) == sharing
    assert packs_that_share(packs, gpus(cores)) == 0


def test_packs_are_split_so_that_no_gpu_idles():
    def sizes(count):
        return [len(pack.jobs) for pack in plan_packs(jobs("a", 33), gpus(count), count)]

    assert sizes(1) == [33]
    assert sizes(4) == [9, 8, 8, 8]


def test_one_large_job_gets_every_core_and_a_small_one_does_not():
    assert plan_packs(jobs("a", 1), Slots([CPU] * 4), 4)[0].threads == 4
    assert plan_packs(jobs("a", 1, weights=500), Slots([CPU] * 4), 4)[0].threads == 1


def test_the_cpu_quota_limits_the_cores(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert find_slots("auto", "auto") == Slots([CPU])
    with pytest.raises(InputError, match="1 core"):
        find_slots("auto", 2)
    with pytest.raises(InputError, match="no GPU"):
        find_slots("gpu", "auto")


WATCHED_SWEEP = """
import os, sys, threading, torch
command, real = os.getpid(), torch._C._cuda_getDeviceCount
def watched():
    assert os.getpid() != command, "CUDA was started before the fork"
    return real()
torch._C._cuda_getDeviceCount = watched
import infogap.sweep.sweep
def check_threads(*_, meanwhile):
    meanwhile()
    sys.exit(f"threads: {threading.active_count()}")
infogap.sweep.sweep.run_locally = check_threads
import infogap.run
infogap.run.main()
"""


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="PyTorch has no CUDA")
def test_the_command_starts_no_cuda_and_no_thread_before_it_forks(tmp_path):
    command = [sys.executable, "-c", WATCHED_SWEEP, *TINY, "encoder=vae,conv,rbm"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.strip() == "threads: 1"
