"""Sweeps under a stock launcher. ``submitit_local`` has real workers; SLURM and Ray do not run."""

import os
import signal
import time

import numpy as np
import psutil
import pytest
from commands import Sweep, run
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

import infogap
from infogap.errors import InputError
from infogap.store.files import read_json
from infogap.sweep.launch import clusters as launchers
from infogap.sweep.launch.cluster_worker import STARTED
from infogap.sweep.launch.clusters import find_cluster
from infogap.sweep.launch.hydra_run import HydraRun

pytest.importorskip("hydra_plugins.hydra_submitit_launcher.config")

# While the file "slow" exists, training dawdles, so that a test can act in the middle of it.
ENCODER = """
import time
from pathlib import Path
from torch import nn
from infogap.laws import Gaussian
from infogap.sweep.launch.reporting import Reporter

def dawdle(self, training_now=0):
    if training_now and Path(__file__).with_name("slow").exists():
        Path(__file__).with_name("training").touch()
        time.sleep(0.5)

Reporter.report = dawdle

class Mine(nn.Module):
    def __init__(self, input_shape):
        super().__init__()
        self.mean, self.log_var = nn.Linear(input_shape[0], 2), nn.Linear(input_shape[0], 2)

    def forward(self, x):
        return Gaussian(self.mean(x), self.log_var(x))
"""
SUBMITIT = "hydra/launcher=submitit_local"
# submitit gives a dead job's result 15 s to appear on a slow file system.
NO_WAIT = {"submitit.core.core.Job._results_timeout_s": 0}


@pytest.fixture
def mine(tmp_path):
    (folder := tmp_path / "mine" / "encoder").mkdir(parents=True)
    (folder / "mine.yaml").write_text("_target_: my_encoder.Mine\n")
    (folder.parent / "my_encoder.py").write_text(ENCODER)
    y = np.arange(60) % 2
    x = np.random.default_rng(0).normal(size=(60, 3)) + y[:, None]
    np.savez(folder.parent / "data.npz", x=x, y=y)
    (tmp_path / "cwd").mkdir()
    return folder.parent


def job(mine):
    return (
        *("--config-dir", mine, "encoder=mine", "lambda=0.01,0.1", "epochs=60", "batch_size=10"),
        *("dataset=arrays", f"dataset.path={mine / 'data.npz'}", "train_size=20", "test_size=25"),
        *("measure.draws=4", "accelerator=cpu", "devices=1"),
    )


def wait_for(condition):
    deadline = time.monotonic() + 150
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def started(mine, cwd, out, until=None):
    """A sweep and its worker, once the file `until` exists."""
    sweep = Sweep(cwd, *job(mine), SUBMITIT, f"output_dir={out}", patches=dict(NO_WAIT))
    if until:
        wait_for(until.exists)
    (record,) = wait_for(lambda: list((cwd / out).glob("work/*/worker.json")))
    return sweep, psutil.Process(read_json(record)["pid"])


def stored(folder):
    files = [folder / "results.csv", *folder.glob("jobs/*/weights.npz")]
    files += folder.glob("jobs/*/rows/*")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_a_stopped_sweep_and_a_requeued_worker_end_with_the_local_results(mine):
    cwd, out = mine.parent / "cwd", "my results (1)"
    (mine / "slow").touch()
    sweep, worker = started(mine, cwd, out, until=mine / "training")
    family = sweep.children()
    os.kill(sweep.process.pid, signal.SIGTERM)
    ended = sweep.wait()
    assert (ended.status, ended.err) == (143, "")
    assert worker in family
    wait_for(lambda: all(map(is_gone, family)))
    (checkpoint,) = (cwd / out).glob("work/*/*.npz")
    first = checkpoint.read_bytes()

    (mine / "training").unlink()
    sweep, worker = started(mine, cwd, out, until=mine / "training")
    worker.send_signal(signal.SIGUSR2)  # which SLURM sends ahead of the time limit
    wait_for(lambda: is_gone(worker))
    assert checkpoint.read_bytes() != first
    (mine / "slow").unlink()
    ended = sweep.wait()
    assert ended.status == 0, ended
    assert "submitit " not in ended.out + ended.err
    assert [path.name for path in cwd.iterdir()] == [out]

    run(cwd, *job(mine), "output_dir=local")
    assert len(stored(cwd / "local")) > 4
    assert stored(cwd / out) == stored(cwd / "local")


def test_a_dead_worker_fails_its_jobs_with_the_cause(mine):
    cwd = mine.parent / "cwd"
    (mine / "slow").touch()
    sweep, worker = started(mine, cwd, "out")
    worker.kill()
    ended = sweep.wait()
    assert ended.status == 1
    assert f"Failed: its worker on {os.uname().nodename} died: " in ended.err
    assert "has not produced any output" in ended.err
    assert "Traceback" not in ended.err
    assert list(infogap.read_results(cwd / "out")["status"]) == ["failed", "failed"]


def slurm_commands(folder, **scripts):
    """Stand-ins for SLURM's commands, as an environment. They succeed unless given a script."""
    for name in ("sbatch", "srun", "squeue", "scancel", "sacct"):
        path = folder / name
        path.write_text(f'#!/bin/sh\necho "$@" >> "$0.calls"\n{scripts.get(name, "")}\n')
        path.chmod(0o755)
    return {"PATH": str(folder)}


@pytest.mark.parametrize(
    ("scripts", "message"),
    [
        (None, "needs SLURM's sbatch, which is not on the PATH"),
        ({"squeue": "echo 'no controller' >&2; exit 1"}, "SLURM does not answer: no controller"),
        ({"sbatch": "echo 'invalid partition' >&2; exit 1"}, "invalid partition"),
        ({"sbatch": "echo 'Submitted batch job 7'"}, "left the queue without a result"),
    ],
)
def test_a_launcher_that_cannot_start_gets_one_line(mine, tmp_path, scripts, message):
    environment = slurm_commands(tmp_path, **scripts) if scripts else {"PATH": str(tmp_path)}
    ended = run(
        tmp_path / "cwd",
        *job(mine),
        "hydra/launcher=submitit_slurm",
        status=2,
        environment=environment,
        patches={"infogap.sweep.launch.submit.SECONDS_BETWEEN_QUEUE_CHECKS": 0.1},
    )
    (line,) = ended.err.splitlines()
    assert message in line


def test_ctrl_c_cancels_the_queued_jobs_which_ask_for_a_gpu(mine, tmp_path):
    environment = slurm_commands(
        tmp_path,
        sbatch=f"echo 7 > {tmp_path}/queue; echo 'Submitted batch job 7'",
        squeue=f"read -r id < {tmp_path}/queue; echo $id",
        scancel=f"echo > {tmp_path}/queue",
    )
    arguments = [it for it in job(mine) if it != "accelerator=cpu"]
    arguments += ["accelerator=gpu", "hydra/launcher=submitit_slurm", "output_dir=out"]
    sweep = Sweep(tmp_path / "cwd", *arguments, environment=environment)
    submitted = wait_for(lambda: list(tmp_path.glob("cwd/out/launcher/**/7_submitted.pkl")))
    os.killpg(sweep.process.pid, signal.SIGINT)
    assert sweep.wait().status == 130
    assert not (tmp_path / "queue").read_text().strip()
    script = submitted[0].with_name("7_submission.sh").read_text()
    assert "#SBATCH --gpus-per-node=1\n" in script
    name = (tmp_path / "scancel.calls").read_text().split()[-2].removeprefix("--name=")
    assert f"#SBATCH --job-name={name}\n" in script


def test_a_missing_launcher_names_its_extra(tmp_path):
    if "ray.yaml" in ConfigStore.instance().list("hydra/launcher"):
        pytest.skip("the Ray launcher is installed")
    (line,) = run(tmp_path, "hydra/launcher=ray", status=2).err.splitlines()
    assert line.endswith("pip install -e '.[ray]'")


def hydra_with(launcher, typed=()):
    config = {"hydra": {"launcher": launcher, "overrides": {"hydra": list(typed)}}}
    return HydraRun(OmegaConf.create(config), None)


@pytest.mark.parametrize(
    ("settings", "devices", "expected"),
    [
        ({}, "auto", ("cpu", launchers.SLURM_CPU_WORKERS, 1, 256)),
        ({"cpus_per_task": 4}, 3, ("cpu", 3, 4, 3)),
        ({"gres": "gpu:0,tmp:5"}, 1, ("cpu", 1, 1, 1)),
        ({"additional_parameters": {"gpus": 0}}, 1, ("cpu", 1, 1, 1)),
        ({"gres": "gpu:a100:1"}, "auto", ("gpu", launchers.SLURM_GPU_WORKERS, 1, 256)),
        ({"additional_parameters": {"gpus": 1}, "array_parallelism": 9}, 2, ("gpu", 2, 1, 9)),
    ],
)
def test_slurm_workers_use_what_was_asked_for(tmp_path, monkeypatch, settings, devices, expected):
    monkeypatch.setenv("PATH", slurm_commands(tmp_path)["PATH"])
    stock = ConfigStore.instance().load("hydra/launcher/submitit_slurm.yaml").node
    hydra = hydra_with(OmegaConf.merge(stock, settings))
    cluster = find_cluster(hydra, "auto", devices)
    parallel = hydra.setting("array_parallelism")
    assert (cluster.accelerator, cluster.workers, cluster.threads, parallel) == expected
    assert hydra.setting("gpus_per_node") is None
    assert hydra.setting("max_num_timeout") == launchers.SLURM_TIMEOUTS


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (
            "srun: error: n1: task 0: Killed\nsrun: Force Terminated",
            "srun: error: n1: task 0: Killed",
        ),
        ("slurmstepd: error: oom-kill\nsrun: error: Killed", "slurmstepd: error: oom-kill"),
        ("ImportError: no torch\nsrun: error: Exited with 1", "ImportError: no torch"),
        (f"slurmstepd: error: DUE TO JOB REQUEUE\n{STARTED} on n1\nA warning", ""),
    ],
)
def test_the_cause_comes_from_the_last_attempt(tmp_path, log, cause):
    (tmp_path / "7_1").mkdir()
    (tmp_path / "7_1" / "7_1_0_log.err").write_text(log)
    settings = {"nodes": 1, "tasks_per_node": 1, "submitit_folder": f"{tmp_path}/%j"}
    assert launchers.Submitit(hydra_with(settings), "cpu", 1).last_words("7_1") == cause


def test_submitit_local_may_not_take_a_gpu_that_is_hidden(monkeypatch):
    hydra = hydra_with({"_target_": "a.LocalLauncher", "nodes": 1, "tasks_per_node": 1})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,10")
    assert not find_cluster(hydra, "auto", "auto").on_gpu
    with pytest.raises(InputError, match="always takes GPU 0"):
        find_cluster(hydra, "gpu", "auto")


def test_a_typed_setting_stays_even_if_it_is_the_default():
    hydra = hydra_with({"max_num_timeout": 0}, typed=["hydra.launcher.max_num_timeout=0"])
    hydra.prefer("max_num_timeout", 20, stock=0)
    assert hydra.setting("max_num_timeout") == 0


def ray_cluster(monkeypatch, resources, remote, accelerator="auto", devices="auto"):
    monkeypatch.setattr(launchers.Ray, "_resources", lambda _: resources)
    ray = {"init": {"address": None}, "remote": remote}
    return find_cluster(hydra_with({"_target_": "a.RayLauncher", "ray": ray}), accelerator, devices)


@pytest.mark.parametrize(
    ("resources", "remote", "accelerator", "expected"),
    [
        ({"CPU": 64}, {}, "auto", ("cpu", 64, 1, None)),
        ({"CPU": 64}, {"num_cpus": 4}, "auto", ("cpu", 16, 4, None)),
        ({"CPU": 64, "GPU": 8}, {}, "auto", ("gpu", 8, 1, 1)),
        ({"CPU": 64, "GPU": 8}, {"num_gpus": 0.5}, "gpu", ("gpu", 16, 1, 0.5)),
        ({"CPU": 64, "GPU": 8}, {}, "cpu", ("cpu", 64, 1, None)),
    ],
)
def test_ray_workers_fill_the_cluster(monkeypatch, resources, remote, accelerator, expected):
    cluster = ray_cluster(monkeypatch, resources, remote, accelerator)
    gpus = cluster.hydra.setting("ray.remote.num_gpus")
    assert (cluster.accelerator, cluster.workers, cluster.threads, gpus) == expected


def test_ray_waits_for_gpus_only_if_told_how_many(monkeypatch):
    with pytest.raises(InputError, match="needs 1 GPU, and the Ray cluster has 0"):
        ray_cluster(monkeypatch, {"CPU": 2}, {}, "gpu")
    assert ray_cluster(monkeypatch, {"CPU": 2}, {}, "gpu", devices=3).workers == 3


def test_a_cluster_takes_no_list_of_devices():
    with pytest.raises(InputError, match="Give the number of workers"):
        find_cluster(hydra_with({"_target_": "a.RayLauncher"}), "auto", [0, 1])
