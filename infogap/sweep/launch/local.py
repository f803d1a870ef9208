"""The default launcher: one worker for each of this machine's GPUs or cores."""

import signal
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import joblib
import torch

from infogap import processes
from infogap.errors import StoreError
from infogap.store.folder import OutputFolder
from infogap.sweep.launch.devices import Slots
from infogap.sweep.launch.serving import Ended, Order, serve
from infogap.sweep.plan.packing import packs_that_share
from infogap.sweep.plan.tasks import Task

SECONDS_TO_SAVE = 20
MOST_HELPERS = 16  # more would wait for their GPU


def run_locally(
    folder: OutputFolder,
    tasks: list[Task],
    slots: Slots,
    on_end: Callable[[list[str]], None],
    meanwhile: Callable[[], None] = lambda: None,
) -> None:
    """Start the tasks in order as slots come free. ``on_end`` gets the jobs of each that ends.

    A task whose worker dies is started once more from its checkpoint. If it dies again, perhaps for
    lack of memory, its pack is halved, until a job that dies alone has failed. What a GPU cannot
    run goes to the cores afterwards. ``meanwhile`` is called once the first workers have started.
    """
    launcher = _Launcher(folder, tasks, slots, on_end)
    try:
        launcher.hand_out()
        meanwhile()
        while launcher.workers:
            for line in wait(list(launcher.workers)):
                launcher.hear(launcher.workers[line])
            launcher.hand_out()
    finally:
        for worker in launcher.workers.values():
            worker.send(None)
        processes.end([it.process for it in launcher.workers.values()], SECONDS_TO_SAVE)
    if left := launcher.for_the_cpu:
        cores = Slots([torch.device("cpu")] * joblib.cpu_count())
        while len(left) < len(cores.devices) and len((largest := max(left, key=_size)).jobs) > 1:
            left.remove(largest)
            left += largest.halve(folder)
        run_locally(folder, left, cores, on_end)


def _size(task: Task) -> int:
    return len(task.jobs)


@dataclass
class _Worker:
    process: BaseProcess
    line: Connection
    device: torch.device
    slots: list[torch.device] = field(default_factory=list)
    """Those that it is using."""
    orders: dict[str, Order] = field(default_factory=dict)
    """By task, until that has ended."""

    def send(self, order: Order | None) -> None:
        with suppress(ConnectionError):  # its death shows when the line is read
            self.line.send(order)


class _Launcher:
    def __init__(
        self,
        folder: OutputFolder,
        tasks: list[Task],
        slots: Slots,
        on_end: Callable[[list[str]], None],
    ) -> None:
        self._folder, self._slots, self._on_end = folder, slots, on_end
        self._waiting = deque(self._order(task, is_retry=False) for task in tasks)
        self._free = deque(slots.devices)
        self._sharing = packs_that_share(tasks, slots)
        self._idle: list[_Worker] = []
        self.workers: dict[Any, _Worker] = {}
        self.for_the_cpu: list[Task] = []
        spare = max(1, joblib.cpu_count() // len(slots.devices) - 1)
        self._helpers = min(spare, MOST_HELPERS, 3 * sum(map(_size, tasks))) if slots.on_gpu else 0

    def hand_out(self) -> None:
        while self._waiting and self._may_start(self._waiting[0]):
            order = self._waiting.popleft()
            slots = [self._free.popleft() for _ in range(min(order.threads, len(self._free)))]
            worker = self._worker_for((slots or self._slots.devices)[0])
            worker.slots, worker.orders[order.task.id] = slots, order
            worker.send(order)
        while self._idle and not self._waiting:
            self._idle.pop().send(None)

    def hear(self, worker: _Worker) -> None:
        try:
            message = worker.line.recv()
        except (EOFError, ConnectionError):
            return self._bury(worker)
        if isinstance(message, StoreError):
            raise message
        if isinstance(message, Ended):
            task = worker.orders.pop(message.task).task
            if message.needs_cpu:
                return self.for_the_cpu.append(task)
            task.drop_spent_checkpoints(self._folder)
            return self._on_end([job.id for job in task.jobs])
        self._free += worker.slots
        worker.slots = []
        self._idle.append(worker)

    def _may_start(self, order: Order) -> bool:
        shares = len(self._waiting) <= self._sharing and not order.is_retry
        return shares or len(self._free) >= order.threads

    def _order(self, task: Task, is_retry: bool) -> Order:
        cores = 1 if self._slots.on_gpu else len(self._slots.devices)
        return Order(task, min(task.threads or 1, cores), is_retry)

    def _worker_for(self, device: torch.device) -> _Worker:
        for worker in self._idle:
            if worker.device == device:
                self._idle.remove(worker)
                return worker
        ours, theirs = processes.CONTEXT.Pipe()
        process = processes.start(serve, theirs, self._folder, device, self._helpers)
        theirs.close()
        self.workers[ours] = _Worker(process, ours, device)
        return self.workers[ours]

    def _bury(self, worker: _Worker) -> None:
        worker.process.join()
        worker.line.close()
        del self.workers[worker.line]
        self._idle = [it for it in self._idle if it is not worker]
        self._free += worker.slots
        for order in worker.orders.values():
            # With earlier tasks still being stored, the death may be one of theirs.
            task, is_to_blame = order.task, order.is_retry and len(worker.orders) == 1
            if is_to_blame and len(task.jobs) == 1:
                task.fail_unfinished(self._folder, _death(worker.process.exitcode or 0))
                self._on_end([job.id for job in task.jobs])
            else:
                again = task.halve(self._folder) if is_to_blame else [task]
                self._waiting.extendleft(self._order(it, is_retry=True) for it in again)


def _death(status: int) -> str:
    if status >= 0:
        return f"its worker exited with {status}"
    name = signal.Signals(-status).name
    return f"its worker was killed by {name}" + ", perhaps for lack of memory" * (name == "SIGKILL")
