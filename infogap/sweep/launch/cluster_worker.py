"""A pack on one of a stock launcher's workers, and the traces by which the sweep follows it."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
from filelock import FileLock, Timeout
from omegaconf import DictConfig

from infogap.errors import describe
from infogap.processes import STOP_SIGNALS
from infogap.store.files import read_json, write_json, write_text
from infogap.store.folder import OutputFolder
from infogap.sweep.launch.devices import find_slots
from infogap.sweep.launch.worker import Worker
from infogap.sweep.plan.tasks import Task
from infogap.training.checkpoint import StoppedError
from infogap.training.recipe import CPU

STARTED = "infogap worker started"


class Post:
    """A pack's place in the output folder, which is all that a sweep and its worker share."""

    def __init__(self, folder: OutputFolder, pack: str) -> None:
        self._work = folder.work(pack)
        self._record = self._work / "worker.json"
        # The system frees a lock when its holder dies, which tells the dead from the slow.
        self._lock = FileLock(self._work / "worker.lock")

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Waits for a worker that an earlier sweep left here."""
        with self._lock:
            record = {"host": socket.gethostname(), "pid": os.getpid(), "job": _submitit_job()}
            write_json(self._record, record)
            print(f"{STARTED} on {record['host']} for {self._work.name}", file=sys.stderr)
            try:
                yield
            except StoppedError:
                write_json(self._record, record | {"stopped": self.asked_to_stop})
                raise
            except Exception as error:
                write_json(self._record, record | {"error": describe(error)})
                raise

    @property
    def is_taken(self) -> bool:
        try:
            with self._lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def worker(self) -> dict[str, Any] | None:
        """The last worker to start here, and how it left if it could say."""
        return read_json(self._record) if self._record.exists() else None

    def forget_worker(self) -> None:
        self._record.unlink(missing_ok=True)

    def ask_to_stop(self) -> None:
        write_text(self._work / "stop", "")

    @property
    def asked_to_stop(self) -> bool:
        return (self._work / "stop").exists()


def run_pack(config: DictConfig) -> None:
    """Train on the first device that the launcher shows us, with the threads that it granted."""
    folder = OutputFolder(Path(config.output_dir))
    task, post = Task.read(folder, config.pack), Post(folder, config.pack)
    if post.asked_to_stop:
        return
    try:
        with _launcher_signals_deferred(), post.taken():
            device = find_slots(config.accelerator, "auto", will_fork=False).devices[0]
            threads = min(task.threads or config.threads, config.threads, joblib.cpu_count())
            for place in (device, CPU):
                worker = Worker(folder, task, place)
                worker.start(threads)
                worker.finish()
                if not worker.needs_cpu:
                    break
            task.drop_spent_checkpoints(folder)
    except StoppedError:
        # SLURM may start this job again, and a result would tell submitit that it is over.
        if not post.asked_to_stop:
            sys.exit(128 + signal.SIGTERM)


@contextmanager
def _launcher_signals_deferred() -> Iterator[None]:
    """Save first, and only then let submitit answer the time limit's signal by requeueing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []

    def stop(number: int, frame: object) -> None:
        caught.append(number)
        signal.raise_signal(signal.SIGTERM)

    warnings = [it for it in (signal.SIGUSR1, signal.SIGUSR2) if callable(signal.getsignal(it))]
    before = {number: signal.getsignal(number) for number in (*STOP_SIGNALS, *warnings)}
    for number in warnings:
        signal.signal(number, stop)
    try:
        yield
    except (StoppedError, SystemExit):
        if caught:
            signal.signal(caught[0], before[signal.Signals(caught[0])])
            signal.raise_signal(caught[0])
        raise
    finally:  # Ray uses the process again
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def _submitit_job() -> str | None:
    if "SUBMITIT_EXECUTOR" not in os.environ:
        return None
    import submitit

    return str(submitit.JobEnvironment().job_id)
