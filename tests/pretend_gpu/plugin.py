"""Runs the tests marked ``cuda`` in a second pytest process: on a real GPU, or on the stand-in.

The stand-in must be loaded as a process starts, and a process that has used CUDA cannot fork
workers. So each such test is replaced by a proxy of the same name, which reports its outcome.
"""

import gc
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import pytest

import pretend_gpu

_SECOND = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--cuda-connection", type=int, help="set for the process that runs cuda tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: runs on a GPU, or else on tests/pretend_gpu")


@pytest.fixture
def gpu_counts():
    """A function that gives what the test has asked of the GPU since it was last called."""
    if not pretend_gpu.is_active():
        pytest.skip("only the pretend GPU counts")
    last = pretend_gpu.counts()

    def since():
        nonlocal last
        before, last = last, pretend_gpu.counts()
        totals = {name: last[name] for name in ("peak", "contexts")}
        return {name: count - before[name] for name, count in last.items()} | totals

    return since


@pytest.fixture(scope="session")
def pretend_environment():
    """`pretend_gpu.environment`, for a test that starts a process of its own on the stand-in."""
    if reason := pretend_gpu.why_unavailable():
        pytest.skip(reason)
    return pretend_gpu.environment


@pytest.hookimpl(trylast=True)  # after -k and -m have chosen
def pytest_collection_modifyitems(config, items):
    if config.getoption("cuda_connection") is not None:
        return
    by_file = defaultdict(list)
    for place, item in enumerate(items):
        if item.get_closest_marker("cuda"):
            together = by_file[item.path]
            together.append(item.nodeid)
            items[place] = _Proxy.from_parent(item.parent, name=item.name, together=together)


class _Proxy(pytest.Item):
    def __init__(self, *, together, **kwargs):
        super().__init__(**kwargs)
        self.together = together  # a file's tests run in one go, and so share their fixtures

    def runtest(self):
        if _SECOND not in self.config.stash:
            self.config.stash[_SECOND] = second = _SecondProcess(self.config)
            self.config.add_cleanup(second.close)
        outcome, text = self.config.stash[_SECOND].outcome(self.nodeid, self.together)
        if outcome == "skipped":
            pytest.skip(text)
        if outcome == "failed":
            pytest.fail(text, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class _SecondProcess:
    def __init__(self, config):
        import torch

        self.root, self.outcomes, self.process = config.rootpath, {}, None
        self.environment = dict(os.environ)
        if not torch.cuda.device_count():
            if reason := pretend_gpu.why_unavailable():
                pytest.skip(f"no GPU, and {reason}")
            self.environment |= pretend_gpu.environment()

    def outcome(self, test, together):
        if test not in self.outcomes:
            if not self.process:
                self._start()
            self._run(together[together.index(test) :])
        return self.outcomes[test]

    def _start(self):
        self.connection, theirs = Pipe()
        self.output = tempfile.TemporaryFile("w+")  # noqa: SIM115 (`close` closes it)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pytest", "-q", f"--cuda-connection={theirs.fileno()}"],
                cwd=self.root,
                env={k: v for k, v in self.environment.items() if not k.startswith("PYTEST_")},
                pass_fds=[theirs.fileno()],
                stdout=self.output,
                stderr=subprocess.STDOUT,
            )

    def _run(self, tests):
        with suppress(EOFError, ConnectionError):
            self.connection.send(tests)
            while message := self.connection.recv():
                self.outcomes[message[0]] = message[1:]
        if lost := [test for test in tests if test not in self.outcomes]:
            # The first of them ended the process, and the others get a new one.
            self.outcomes[lost[0]] = "failed", f"The process for cuda tests ended:\n{self.close()}"

    def close(self):
        """End the process, and return what it printed."""
        if not self.process:
            return ""
        self.connection.close()
        status = self.process.wait()
        self.process = None
        with self.output:
            self.output.seek(0)
            return f"{self.output.read()}\nExit status {status}"


# The rest runs in the second process.


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session):
    return True if session.config.getoption("cuda_connection") is not None else None


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    if (handle := session.config.getoption("cuda_connection")) is None:
        return None
    with Connection(handle) as connection:
        session.config.pluginmanager.register(_Sender(connection))
        while True:
            try:
                items = session.perform_collect(connection.recv())
            except EOFError:
                return True
            gc.freeze()  # each capture collects garbage, and would walk all that was imported
            for item, following in zip(items, [*items[1:], None], strict=False):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            connection.send(None)


class _Sender:
    def __init__(self, connection):
        self.connection, self.outcome = connection, ("passed", "")

    def pytest_runtest_logreport(self, report):
        if report.failed:
            printed = [f"{title}:\n{text}" for title, text in report.sections]
            self.outcome = "failed", "\n\n".join([report.longreprtext, *printed])
        elif report.skipped:
            self.outcome = (
                "skipped",
                getattr(report, "wasxfail", None) or report.longrepr[2].removeprefix("Skipped: "),
            )
        if report.when == "teardown":
            self.connection.send((report.nodeid, *self.outcome))
            self.outcome = "passed", ""
