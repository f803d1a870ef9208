"""The process behind `infogap.run_sweep`. It imports PyTorch once, and forks for each sweep.

It starts no thread and no CUDA context, whatever its caller has done. A request is a line of JSON
on its input. Its output is what the sweep prints, and then the request's ``end`` and the answer.
"""

import importlib
import json
import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypedDict

import psutil

from infogap import processes
from infogap.cli.terminal import tolerant_output
from infogap.cli.threads import limit_spinning
from infogap.errors import InputError, StoreError
from infogap.sweep.command import run_command
from infogap.sweep.config.command_line import CommandLine

SECONDS_TO_STOP = 60


class Request(TypedDict):
    """A command line, with the caller's surroundings at the time of the call."""

    arguments: list[str]
    cwd: str
    environment: dict[str, str]
    path: list[str]
    pid: int
    end: str


class Answer(TypedDict, total=False):
    """The folder and the ids of the rows, or one error. It is empty if the sweep's process died."""

    folder: str
    rows: list[str]
    wrong_input: str
    store_error: str


def serve() -> None:
    parent = os.getppid()
    limit_spinning()
    with processes.lasting_imports():
        import infogap.sweep.hydra_jobs  # noqa: F401
    with suppress(processes.Interrupted, psutil.NoSuchProcess), processes.interruptible():
        for request in map(json.loads, sys.stdin):
            answer = _answer(request, parent)
            print(request["end"], json.dumps(answer), flush=True)


def _answer(request: Request, parent: int) -> Answer:
    """A new child each time reads the user's code and data as they are now."""
    caller = psutil.Process(request["pid"])  # on Windows, an orphan keeps its parent's number
    answers, sender = processes.CONTEXT.Pipe(duplex=False)
    child = processes.start(_sweep, request, sender)
    sender.close()
    with answers:
        try:
            with suppress(EOFError, BrokenPipeError):  # on Windows, polling a closed pipe raises
                while not answers.poll(0.2) and child.is_alive():
                    if os.getppid() != parent or not caller.is_running():
                        raise processes.Interrupted(0)
                return answers.recv() if answers.poll() else {}
            return {}
        except processes.Interrupted:
            child.terminate()
            raise
        finally:
            processes.end([child], SECONDS_TO_STOP)


def _sweep(request: Request, answers: Connection) -> None:
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.path[:] = request["path"]
    importlib.invalidate_caches()
    with suppress(processes.Interrupted), tolerant_output():
        try:
            line = CommandLine.parse(request["arguments"])
            if line.only_prints:
                raise InputError("Flags that only print, such as --help, are for the command.")
            outcome = run_command(line, report=False)
            answers.send({"folder": str(outcome.folder), "rows": outcome.rows})
        except InputError as error:
            answers.send({"wrong_input": str(error)})
        except StoreError as error:
            answers.send({"store_error": str(error)})
