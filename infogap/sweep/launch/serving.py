"""A local worker's process. It takes one task after another, so it starts CUDA only once."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

import torch

from infogap import processes
from infogap.engine.host import dedicate_process
from infogap.engine.recording.cuda_graph import GraphSteps
from infogap.errors import StoreError
from infogap.products import precision_switches
from infogap.store.folder import OutputFolder
from infogap.sweep.launch.worker import Worker
from infogap.sweep.plan.tasks import Task
from infogap.training.checkpoint import StoppedError


@dataclass(frozen=True)
class Order:
    task: Task
    threads: int = 1
    is_retry: bool = False


@dataclass(frozen=True)
class Ended:
    task: str
    needs_cpu: bool


READY = "ready"
"""The worker's device is free. Beside a GPU, earlier tasks may still be being stored."""


def serve(line: Connection, folder: OutputFolder, device: torch.device, helpers: int) -> None:
    """Receives an `Order`, or None at the end. Sends `READY`, `Ended` or a `StoreError`.

    None during a task asks it to save and stop. On Windows, a signal could only kill it.
    ``helpers`` processes do the work that needs no GPU, while the next task trains.
    """
    if device.type == "cpu":  # also in a sweep on GPUs, for the work that they could not do
        processes.hide_gpus()
    dedicate_process(threads=1)
    lock, state = threading.Lock(), _torch_state()

    def send(message: object) -> None:
        with lock:
            line.send(message)

    @contextmanager
    def dying_on_errors() -> Iterator[None]:
        try:
            yield
        except StoreError as error:  # a full disk cannot hold its own failure
            send(error)
            os._exit(1)
        except BrokenExecutor:  # a helper was killed, and the sweep tries again
            os._exit(1)

    @dying_on_errors()
    def finish(worker: Worker, task: Task) -> None:
        worker.finish()
        send(Ended(task.id, worker.needs_cpu))

    with dying_on_errors(), _host(helpers) as host, ThreadPoolExecutor(1) as finisher:
        while order := line.recv():
            worker = Worker(folder, order.task, device, host, is_recalled=line.poll)
            try:
                worker.start(order.threads)
            except StoppedError:
                sys.exit(128 + signal.SIGTERM)
            # A task that is tried again runs alone, so that a second death is its own.
            if host and not (order.is_retry or worker.had_gpu_trouble):
                finisher.submit(finish, worker, order.task)
            else:
                finish(worker, order.task)
            # The next task gets a new process if CUDA may stay broken, or PyTorch is not as it was.
            if worker.had_gpu_trouble or _torch_state() != state:
                return
            send(READY)
            gc.collect()


def _torch_state() -> list[object]:
    """What a task may leave changed for the whole process, as by a Trainer or the user's code."""
    cudnn, mkldnn = torch.backends.cudnn, torch.backends.mkldnn
    return [
        *(it.fp32_precision.replace("none", "ieee") for it in precision_switches()),
        *(cudnn.enabled, cudnn.benchmark, cudnn.deterministic, mkldnn.enabled),
        *(torch.get_default_dtype(), torch.get_default_device()),
        *(torch.is_grad_enabled(), torch.is_anomaly_enabled()),
        *(torch.get_deterministic_debug_mode(), GraphSteps.failed_captures),
    ]


@contextmanager
def _host(helpers: int) -> Iterator[Executor | None]:
    if not helpers:
        yield None
        return
    # SLURM signals every process, and the worker needs its helpers until it has saved.
    with processes.pool(helpers, signal.SIG_IGN, partial(dedicate_process, threads=1)) as host:
        host.submit(int).result()  # which forks them all, before CUDA starts
        yield host
