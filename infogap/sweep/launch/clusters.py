"""What a sweep asks of each stock launcher: how many workers, with what, and how to end them."""

import getpass
import os
import re
import shutil
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path

import joblib
import torch

from infogap import processes
from infogap.errors import InputError, describe
from infogap.store.identity import identity
from infogap.sweep.launch.cluster_worker import STARTED
from infogap.sweep.launch.devices import Slots
from infogap.sweep.launch.hydra_run import HydraRun

# SLURM cannot tell what share of a cluster will be ours.
SLURM_CPU_WORKERS, SLURM_GPU_WORKERS = 32, 4
SLURM_TIMEOUTS = 20
SECONDS_TO_ANSWER = 30
# The most telling first: SLURM's own verdict, Python's error, the signal or status, any error.
_CAUSES = (r"^slurmstepd.*error: .*", r"^[\w.]+Error: .*", r"^srun: error: .*", r"^.*[Ee]rror.*")
_SOME_GPUS = r"\bgpu(?![^,]*:0,)"  # in a list of SLURM's generic resources


class Cluster:
    """Any stock launcher. Making one checks that it can start, before anything is written."""

    name = "the launcher's"

    def __init__(self, hydra: HydraRun, accelerator: str, workers: int | None) -> None:
        self.hydra = hydra
        self.accelerator = accelerator
        self.workers = workers or joblib.cpu_count()
        self.threads = 1

    @property
    def on_gpu(self) -> bool:
        return self.accelerator in ("gpu", "cuda")

    @property
    def slots(self) -> Slots | None:
        """What to plan packs for. A worker splits its pack again to fit its own device."""
        return Slots([torch.device("cuda")] * self.workers) if self.on_gpu else None

    def describe(self) -> str:
        kind = "GPU" if self.on_gpu else "CPU"
        kind = "" if self.accelerator == "auto" else f"{kind} "
        return f"{self.name} {kind}workers"

    def open(self, output_dir: Path) -> None:
        """Get ready to launch into a folder that this sweep holds."""

    def enter(self, log: Path) -> None:
        """Set up a child process to talk to the launcher. All that it prints goes to `log`."""
        with log.open("ab") as file:
            for stream in (1, 2):
                os.dup2(file.fileno(), stream)

    def has_queued_jobs(self) -> bool | None:
        """Whether any of the sweep's jobs waits or runs. ``None`` where that cannot be told."""
        return None

    def cancel(self) -> None:
        """End the jobs that would outlive the launching process."""

    def last_words(self, job: str) -> str:
        """The line that says most about a job's end, from its log. ``*`` stands for any job."""
        return ""


class Submitit(Cluster):
    name = "submitit's"

    def __init__(self, hydra: HydraRun, accelerator: str, workers: int | None) -> None:
        super().__init__(hydra, accelerator, workers)
        extra = hydra.setting("additional_parameters") or {}
        asks_for_gpus = (
            hydra.setting("gpus_per_node")
            or hydra.setting("gpus_per_task")
            or re.search(_SOME_GPUS, f"{hydra.setting('gres')},{extra.get('gres')},")
            or any(key.startswith("gpus") and str(it) != "0" for key, it in extra.items())
        )
        if accelerator == "auto":  # a job may see GPUs that are not its own
            self.accelerator = "gpu" if asks_for_gpus else "cpu"
        elif self.on_gpu and not asks_for_gpus:
            hydra.set("gpus_per_node", 1)
        self.threads = hydra.setting("cpus_per_task") or 1
        self.workers = workers or (1 if self.on_gpu else max(1, self.workers // self.threads))
        for key in ("nodes", "tasks_per_node"):
            if hydra.setting(key) != 1:
                raise InputError(
                    f"hydra.launcher.{key} must be 1, since a pack is one process. "
                    "Set devices=N for N workers."
                )

    def last_words(self, job: str) -> str:
        logs = sorted(self._files.rglob(f"{job}_0_log.err"))
        # A requeued job adds to its log, and only the last attempt counts.
        text = "".join(log.read_text(errors="replace") for log in logs).rpartition(STARTED)[2]
        for pattern in _CAUSES:
            if lines := re.findall(pattern, text, re.MULTILINE):
                return str(lines[-1])
        return ""

    @property
    def _files(self) -> Path:
        return Path(self.hydra.setting("submitit_folder").partition("%")[0])


class LocalSubmitit(Submitit):
    def __init__(self, hydra: HydraRun, accelerator: str, workers: int | None) -> None:
        super().__init__(hydra, accelerator, workers)
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
        if self.on_gpu and "0" not in visible.split(","):
            raise InputError(
                f"submitit_local always takes GPU 0, which CUDA_VISIBLE_DEVICES={visible} leaves "
                "out. Use the default launcher."
            )


class Slurm(Submitit):
    name = "SLURM's"

    def __init__(self, hydra: HydraRun, accelerator: str, workers: int | None) -> None:
        super().__init__(hydra, accelerator, workers)
        for command in ("sbatch", "srun", "squeue", "scancel"):
            if not shutil.which(command):
                raise InputError(
                    f"hydra/launcher=submitit_slurm needs SLURM's {command}, which is not on the "
                    "PATH. Run this on the cluster's login node."
                )
        if (answer := _ask_slurm("squeue", "--noheader")).returncode:
            raise InputError(f"SLURM does not answer: {' '.join(answer.stderr.split())}")
        self.workers = workers or (SLURM_GPU_WORKERS if self.on_gpu else SLURM_CPU_WORKERS)
        if workers:
            hydra.prefer("array_parallelism", workers, stock=256)
        hydra.prefer("max_num_timeout", SLURM_TIMEOUTS, stock=0)

    def open(self, output_dir: Path) -> None:
        """Jobs are named for the folder, so even those that a killed sweep left can be found."""
        self.hydra.set("name", identity(self.hydra.setting("name"), str(output_dir.resolve())))
        self.cancel()

    def enter(self, log: Path) -> None:
        super().enter(log)
        for key in list(os.environ):  # a sweep that is itself a job must not hand its grant down
            if key.startswith("SLURM_") and not key.startswith(("SLURM_CONF", "SLURM_CLUSTERS")):
                del os.environ[key]
        if cores := self.hydra.setting("cpus_per_task"):  # SLURM 22.05's srun does not inherit it
            os.environ["SRUN_CPUS_PER_TASK"] = str(cores)

    def has_queued_jobs(self) -> bool | None:
        if not any(self._files.rglob("*_submitted.pkl")):  # an empty queue means nothing yet
            return None
        answer = _ask_slurm("squeue", "--noheader", f"--name={self.hydra.setting('name')}")
        return None if answer.returncode else bool(answer.stdout.strip())

    def cancel(self) -> None:
        _ask_slurm("scancel", f"--name={self.hydra.setting('name')}")


class Ray(Cluster):
    name = "Ray's"

    def __init__(self, hydra: HydraRun, accelerator: str, workers: int | None) -> None:
        super().__init__(hydra, accelerator, workers)
        # With no address, Ray would quietly start a cluster of this one machine.
        hydra.prefer("ray.init.address", os.environ.get("RAY_ADDRESS", "auto"))
        # The launcher's default for this is refused by a cluster that is already running.
        hydra.prefer("ray.init.object_store_memory", None)
        resources = self._resources()
        gpus = hydra.setting("ray.remote.num_gpus")
        if accelerator == "auto":
            self.accelerator = "gpu" if (resources.get("GPU") if gpus is None else gpus) else "cpu"
        if self.on_gpu and not gpus:
            hydra.set("ray.remote.num_gpus", gpus := 1)
        cores = hydra.setting("ray.remote.num_cpus") or 1
        self.threads = max(1, int(cores))
        needs = {"CPU": cores} | ({"GPU": gpus} if self.on_gpu else {})
        room = {kind: int(resources.get(kind, 0) / each) for kind, each in needs.items()}
        self.workers = workers or min(room.values())
        if not self.workers:
            kind = min(room, key=room.__getitem__)
            raise InputError(
                f"A worker needs {needs[kind]:g} {kind}, and the Ray cluster has "
                f"{resources.get(kind, 0):g}. If it grows on demand, set devices=N."
            )

    def enter(self, log: Path) -> None:
        super().enter(log)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

    def _resources(self) -> dict[str, float]:
        """Asked in a child, since Ray starts threads, and tries a wrong address for minutes."""
        answers, sender = processes.CONTEXT.Pipe(duplex=False)
        child = processes.start(self._send_resources, sender)
        sender.close()
        answer: dict[str, float] | str = f"no answer in {SECONDS_TO_ANSWER} s"
        try:
            answers.recv()  # importing Ray takes as long as it takes
            if answers.poll(SECONDS_TO_ANSWER):
                answer = answers.recv()
        except EOFError:
            answer = "Ray's client crashed"
        finally:
            processes.end([child], 5 if isinstance(answer, dict) else 0)
            answers.close()
        if isinstance(answer, str):
            raise InputError(
                f"Cannot reach a Ray cluster at {self.hydra.setting('ray.init.address')!r} "
                f"({answer}). Start one with 'ray start --head', or set RAY_ADDRESS."
            )
        return answer

    def _send_resources(self, answers: Connection) -> None:
        self.enter(log=Path(os.devnull))
        import ray

        answers.send("imported")
        try:
            ray.init(**self.hydra.setting("ray.init"))
            answers.send(ray.cluster_resources())
            ray.shutdown()
        except Exception as error:
            answers.send(describe(error).partition(". ")[0])


def find_cluster(hydra: HydraRun, accelerator: str, devices: str | int | list[int]) -> Cluster:
    if sys.platform != "linux":
        raise InputError("hydra/launcher: a sweep can be sent to a cluster only from Linux.")
    if isinstance(devices, list):
        raise InputError(
            f"devices={devices}: on a cluster the launcher picks the devices. "
            "Give the number of workers."
        )
    kinds = {"RayLauncher": Ray, "SlurmLauncher": Slurm, "LocalLauncher": LocalSubmitit}
    kind = kinds.get(hydra.launcher_class, Cluster)
    return kind(hydra, accelerator, None if devices == "auto" else int(devices))


def _ask_slurm(*command: str) -> subprocess.CompletedProcess[str]:
    """Run a command that concerns only this user's jobs."""
    whole = [*command, f"--user={getpass.getuser()}"]
    try:
        return subprocess.run(whole, capture_output=True, text=True, timeout=SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(whole, 1, "", f"{command[0]} timed out.")
