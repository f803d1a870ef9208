"""Runs ``infogap.run`` in a real process, forked from one that has already imported PyTorch."""

import multiprocessing
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from infogap.store.files import atomic

TINY = ("encoder.units=4", "epochs=2", "train_size=200", "test_size=200", "measure.draws=4")
OFTEN = {"infogap.training.checkpoint.SECONDS_BETWEEN_CHECKPOINTS": 0.02}

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["infogap.run", "infogap.sweep.hydra_jobs", "pytest"])


@dataclass
class Ended:
    status: int
    out: str
    err: str


class Sweep:
    """``patches`` maps dotted names to the values that they take in the sweep's process."""

    def __init__(self, cwd, *arguments, report=False, patches=None, environment=None):
        self._logs = tempfile.TemporaryDirectory()
        options = (report, patches or {}, environment or {})
        arguments = [str(argument) for argument in arguments]
        self.process = _CONTEXT.Process(
            target=_main, args=(cwd, self._logs.name, arguments, *options)
        )
        self.process.start()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def wait(self):
        self.process.join(200)
        self.process.kill()
        with self._logs as logs:
            out, err = (
                Path(logs, name).read_text() if Path(logs, name).exists() else ""
                for name in ("1", "2")
            )
        return Ended(self.process.exitcode, out, err)


def run(cwd, *arguments, status=0, **options):
    ended = Sweep(cwd, *arguments, **options).wait()
    assert ended.status == status, ended.out + ended.err
    return ended


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def write_to_full_disk(path, arrays):
    with atomic(path):
        Path("/dev/full").write_bytes(b"0")


def _main(cwd, logs, arguments, report, patches, environment):
    from infogap.run import main

    os.setsid()
    os.chdir(cwd)
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(os.open(Path(logs, str(descriptor)), os.O_WRONLY | os.O_CREAT), descriptor)
    if not report:  # the report has its own tests, and would take most of the time
        patches["infogap.sweep.sweep.write_report"] = lambda *_, **__: Path("no report")
        patches["infogap.sweep.sweep.warm_up_drawing"] = lambda: None
    for name, value in patches.items():
        pytest.MonkeyPatch().setattr(name, value)
    sys.argv = ["run.py", *arguments]
    main()
