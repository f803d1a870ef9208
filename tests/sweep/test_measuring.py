"""A worker's measuring, on jobs whose stored weights are untrained."""

import pickle
import threading
from concurrent.futures import Executor, Future
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pandas as pd
import pytest
import torch
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra

from infogap.cli.configs import CONF_DIR
from infogap.measures.gap import gap_quantile_paper
from infogap.store.folder import OutputFolder
from infogap.store.results import job_rows
from infogap.sweep.config.grid import Grid
from infogap.sweep.launch import measuring
from infogap.sweep.launch.measuring import Measurer
from infogap.sweep.plan.families import recipe_of
from infogap.sweep.plan.jobs import plan_jobs
from infogap.sweep.plan.resume import enter_jobs, remaining_tasks
from infogap.training.recipe import Member

CPU = torch.device("cpu")
INPUTS = np.random.default_rng(0).random((400, 1, 16, 16), np.float32)
SWEEP = (
    *("dataset=arrays", "shifts=[clean,noise]", "test_size=100", "val_size=100", "gap.n=10"),
    *("encoder.units=4", "encoder.hidden=[4]", "seed=1,2", "early_stopping=false"),
)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "images.npz"
    np.savez(path, x=INPUTS, y=np.arange(400) % 3)
    overrides = [*SWEEP, f"dataset.path={path}", "measure.theorem=true", "encoder=lognormal"]
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        return plan_jobs(Grid(GlobalHydra.instance().config_loader()).variants(overrides))


class Trained:
    def __init__(self, path, jobs, device=CPU, host=None):
        output = OutputFolder(path)
        with output.writing(on_wait=print):
            enter_jobs(output, jobs, [])
            (task,) = remaining_tasks(output, jobs, None, 1, [])
        self.jobs, self.folders = task.jobs, [output.job(job.id) for job in task.jobs]
        for job, folder in zip(self.jobs, self.folders, strict=True):
            model = recipe_of(task.config, task.data()).start(job.beta, job.seed)
            weights = {name: it.numpy() for name, it in model.state_dict().items()}
            folder.write_fit(weights, {"train": {"epoch": []}}, {})
        x, self.y, self.rows = task.data().training_set([1, 2])
        self.x, self.measurer = x.to(device), Measurer(task, device, lambda: None, host)

    def measure(self, index):
        job = self.jobs[index]
        member = Member(job.beta, job.seed, self.rows[job.seed], self.y[self.rows[job.seed]])
        return self.measurer.measure(job, self.folders[index], self.x, member)

    def results(self, index):
        return pd.DataFrame([row.measures for row in job_rows(self.folders[index])])


class Later(Executor):
    """Keeps each call as another process would get it."""

    def __init__(self):
        self.sent, self.futures = [], []

    def submit(self, call, /, *arguments):
        self.sent.append(bytes(ForkingPickler.dumps((call, arguments))))
        self.futures.append(Future())
        return self.futures[-1]

    def run(self, index):
        call, arguments = pickle.loads(self.sent[index])
        self.futures[index].set_result(call(*arguments))


@pytest.fixture(autouse=True)
def nothing_waiting():
    yield
    measuring._waiting.clear()


@pytest.fixture(scope="module")
def expected(tmp_path_factory, jobs):
    """The second job, measured alone and in process."""
    trained = Trained(tmp_path_factory.mktemp("out"), jobs)
    trained.measure(1)
    return trained


def test_the_hosts_calls_run_elsewhere_and_in_any_order(tmp_path, jobs, expected):
    trained = Trained(tmp_path, jobs, host=(host := Later()))
    trained.measure(0)
    assert trained.measure(1) == host.futures[3:]
    assert not any(b"rebuild_storage" in it for it in host.sent)  # PyTorch's shared memory
    for index in (5, 4, 3):
        assert trained.jobs[1].needs_work(trained.folders[1])
        assert trained.results(1).empty
        host.run(index)
    assert not trained.jobs[1].needs_work(trained.folders[1])
    pd.testing.assert_frame_equal(trained.results(1), expected.results(1), check_exact=True)


def test_a_rerun_makes_only_the_calls_that_were_lost(tmp_path, jobs):
    trained = Trained(tmp_path, jobs, host=(host := Later()))
    trained.measure(0)
    host.run(0)
    assert len(trained.measure(0)) == 2


def test_a_row_that_fails_on_the_host_is_recorded(tmp_path, jobs, monkeypatch):
    monkeypatch.setattr("infogap.measures.model.theory_of", lambda *_: 1 / 0)
    (trained := Trained(tmp_path, jobs)).measure(0)
    failures = [row.failure for row in job_rows(trained.folders[0])]
    assert failures == ["ZeroDivisionError: division by zero"] * 2


def test_the_papers_quantile_is_that_of_the_jobs_seed(expected):
    for row in job_rows(expected.folders[1]):
        of_seeds = [gap_quantile_paper(row.losses(), 10, 0.05, seed) for seed in (0, 2)]
        assert row.measures["gap_quantile_paper"] == of_seeds[1] != of_seeds[0]


def test_the_worker_waits_for_a_host_that_falls_behind(tmp_path, jobs, monkeypatch):
    monkeypatch.setattr(measuring, "MOST_WAITING_BYTES", 1)
    pending = []

    class Slow(Later):
        def submit(self, call, /, *arguments):
            pending.append(sum(not it.done() for it in self.futures))
            future = super().submit(call, *arguments)
            threading.Timer(0.1, future.set_result, [None]).start()
            return future

    Trained(tmp_path, jobs, host=Slow()).measure(0)
    assert pending == [0, 0, 0]


@pytest.mark.cuda
def test_a_gpu_stores_what_a_cpu_does(tmp_path, jobs, expected):
    (trained := Trained(tmp_path, jobs, torch.device("cuda", 0))).measure(1)
    pd.testing.assert_frame_equal(trained.results(1), expected.results(1), rtol=1e-3, atol=1e-5)


@pytest.mark.cuda
def test_a_model_waits_for_the_gpu_30_times_at_most_and_uploads_no_data(tmp_path, jobs, gpu_counts):
    trained = Trained(tmp_path, jobs, torch.device("cuda", 0), Later())
    trained.measure(0)
    gpu_counts()
    trained.measure(1)
    counts, noise = gpu_counts(), 500 * 257 * 4  # for the samples of all four sets
    assert counts["syncs"] <= 30
    assert counts["uploaded"] - noise < INPUTS[:100].nbytes / 2
