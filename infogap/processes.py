"""Child processes that never outlive the command."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import Any

# Forked workers start at once and share the data. Forking is safe because the command's own process
# starts no thread and no CUDA context. Elsewhere than on Linux, system libraries forbid it.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise `Interrupted` on Ctrl-C and on SIGTERM."""

    def interrupt(number: int, frame: object) -> None:
        raise Interrupted(number)

    before = {number: signal.signal(number, interrupt) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Keep what is imported here from the garbage collector, whose visits cost a command seconds.

    It would walk PyTorch's objects as they load, in each forked worker, and again at the exit.
    """
    atexit.register(_mute_native_libraries)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _mute_native_libraries() -> None:
    """Triton lists what was kept from the collector as leaks. Freeing it would take two seconds.

    Python's own messages still get through.
    """
    with suppress(OSError):  # the shell may have closed the stream
        sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def hide_gpus() -> None:
    """From this process and its children, provided that CUDA has not started.

    Lightning and PyTorch's optimisers start CUDA even for work on the CPU. That takes memory on a
    GPU that may be someone else's, and fails if the driver is too old.
    """
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # on Windows, an empty value would unset it
    warnings.filterwarnings("ignore", "CUDA initialization")  # of an old driver, even so


def start(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    sys.stdout.flush()  # or the child would print the buffered text again
    process = CONTEXT.Process(target=_child, args=(os.getpid(), target, arguments))
    process.start()
    return process


def end(processes: list[BaseProcess], patience: float) -> None:
    """Wait for the processes, and kill those that take too long or if we are interrupted again."""
    deadline = time.monotonic() + patience
    try:
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
    finally:
        for process in processes:
            process.kill()
            process.join()


def pool(
    workers: int,
    on_terminate: signal.Handlers = signal.SIG_DFL,
    prepare: Callable[[], None] | None = None,
) -> ProcessPoolExecutor:
    """Processes that see no GPU. Each calls ``prepare`` first."""
    sys.stdout.flush()
    context = type(CONTEXT)()
    context.Process = _PoolProcess
    return ProcessPoolExecutor(workers, context, _join_pool, (os.getpid(), on_terminate, prepare))


class _PoolProcess(CONTEXT.Process):
    def terminate(self) -> None:
        """When one dies, the pool ends the others and waits for them. They may ignore SIGTERM."""
        self.kill()


def run_apart(target: Callable[..., Any], *arguments: Any, may_fork: bool) -> Any:
    """``target(*arguments)`` in a process that then ends, and that may use the GPUs."""
    sys.stdout.flush()
    context = CONTEXT if may_fork else multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, _attach, (os.getpid(),)) as executor:
        return executor.submit(target, *arguments).result()


def run_each(
    target: Callable[..., Any], calls: Iterable[tuple[Any, ...]], workers: int
) -> list[Any]:
    """``target(*arguments)`` for each call, started in order. Raises what a call raises."""
    executor = pool(workers)
    try:
        futures = [executor.submit(target, *arguments) for arguments in calls]
        return [future.result() for future in futures]
    finally:
        executor.shutdown(cancel_futures=True)


def _child(parent: int, target: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    _attach(parent)
    target(*arguments)


def _join_pool(
    parent: int, on_terminate: signal.Handlers, prepare: Callable[[], None] | None
) -> None:
    hide_gpus()
    _attach(parent, on_terminate)
    if prepare:
        prepare()


def _attach(parent: int, on_terminate: signal.Handlers = signal.SIG_DFL) -> None:
    def exit_with_parent() -> None:
        # Windows never gives an orphan a new parent. After a fork, the handle on the parent is a
        # pipe, which a later child may hold open.
        handle: Any = multiprocessing.parent_process()
        while os.getppid() == parent and handle.is_alive():
            time.sleep(0.1)
        os._exit(1)

    # Ctrl-C reaches the whole group. The parent decides what its children do about it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, on_terminate)
    threading.Thread(target=exit_with_parent, daemon=True).start()
