"""Packs as the jobs of one of Hydra's stock launchers, such as Ray's or submitit's."""

import os
from contextlib import suppress
from pathlib import Path

from omegaconf import DictConfig

from infogap.cli.configs import quote
from infogap.store.files import write_text
from infogap.store.folder import OutputFolder
from infogap.sweep.devices import find_slots
from infogap.sweep.hydra_run import HydraRun
from infogap.sweep.tasks import Task
from infogap.sweep.worker import Worker, describe


def run_on_cluster(folder: OutputFolder, tasks: list[Task], hydra: HydraRun) -> None:
    """Jobs that the launcher leaves unfinished are marked failed, and a rerun resumes them."""
    logs = quote(str(folder.path / "launcher"))
    launcher = hydra.launcher(logs=folder.path / "launcher")
    shared = [f"output_dir={quote(str(folder.path))}", f"hydra.sweep.dir={logs}"]
    causes = dict.fromkeys((task.id for task in tasks), "its worker did not finish")
    try:
        returns = launcher.launch([[*shared, f"+pack={task.id}"] for task in tasks], 0)
    except Exception as error:  # a stock launcher raises the first death that it meets
        causes = dict.fromkeys(causes, f"the launcher stopped: {describe(error)}")
        _ask_to_stop(folder, tasks)
    except BaseException:
        _ask_to_stop(folder, tasks)
        raise
    else:
        for task, returned in zip(tasks, returns, strict=True):
            if isinstance(returned._return_value, BaseException):
                causes[task.id] = describe(returned._return_value)
    for task in tasks:
        task.fail_unfinished(folder, causes[task.id])


def run_pack(config: DictConfig) -> None:
    """What a launcher's worker runs, on the first device that it was given."""
    folder = OutputFolder(Path(config.output_dir))
    task = Task.read(folder, config.pack)
    slots = find_slots(task.config["accelerator"], "auto")
    # Ray and SLURM say how many cores a task has in these, whether or not they enforce it.
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("OMP_NUM_THREADS")
    cores = len(find_slots("cpu", "auto").devices)
    threads = min(cores, task.threads or int(granted or cores))
    Worker(folder, task, slots.devices[0]).run(threads)
    folder.clear_checkpoints(task.id)


def _ask_to_stop(folder: OutputFolder, tasks: list[Task]) -> None:
    for task in tasks:
        with suppress(OSError):
            write_text(folder.work(task.id) / "stop", "")
