"""A worker's line to its sweep: its progress and curves, and whether it is asked to stop."""

import math
import signal
import threading
import time
from collections.abc import Callable

from infogap.cli.terminal import console
from infogap.processes import STOP_SIGNALS
from infogap.store.files import write_json
from infogap.store.folder import OutputFolder
from infogap.sweep.plan.tasks import Task
from infogap.training.checkpoint import StoppedError
from infogap.training.recipe import CurvesOf

SECONDS_BETWEEN_CURVES = 2.0

_said: set[str] = set()


class Reporter:
    def __init__(self, folder: OutputFolder, task: Task, is_recalled: Callable[[], bool]) -> None:
        self._is_recalled = is_recalled
        self._folder, self._work, self._task = folder, folder.work(task.id), task
        self._curves_due = 0.0 if task.config["logger"] else math.inf
        self._signalled, self._reported_at = False, 0.0
        self.trained = self.measured = 0
        """Counts of the task's jobs."""
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, lambda *_: setattr(self, "_signalled", True))

    def should_stop(self) -> bool:
        """The file reaches workers on other machines, which our signals do not."""
        return self._signalled or self._is_recalled() or (self._work / "stop").exists()

    def check_stop(self) -> None:
        if self.should_stop():
            raise StoppedError

    def note(self, text: str) -> None:
        """Say, once in a process, how the task's model trains."""
        model = self._task.jobs[0].id.rpartition("-")[0]
        if (line := f"{model} {text}") not in _said:
            _said.add(line)
            console(stderr=True).print(line)

    def show_curves(self, so_far: Callable[[], CurvesOf]) -> None:
        """For the loggers. However long the curves grow, this takes about 1% of the time."""
        if (started := time.monotonic()) < self._curves_due:
            return
        jobs = {(job.beta, job.seed): self._folder.job(job.id) for job in self._task.jobs}
        for member, curves in so_far():
            if not (job := jobs[member.beta, member.seed]).has_curves:
                job.write_curves_so_far(curves)
        self._curves_due = started + max(SECONDS_BETWEEN_CURVES, 100 * (time.monotonic() - started))

    def report(self, training_now: float = 0) -> None:
        """``training_now`` is the work done on the running pack, counted in jobs."""
        task = self._task
        if self.measured == len(task.jobs) or time.monotonic() - self._reported_at > 0.5:
            self._reported_at = time.monotonic()
            cost = (self.trained + training_now) * task.training_cost
            cost += self.measured * task.measuring_cost
            done = {"share": cost / task.cost / len(task.jobs), "jobs": self.measured}
            write_json(self._work / "progress.json", done)
