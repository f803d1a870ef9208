"""A sweep from Python, in a process that shares nothing with the caller's."""

import atexit
import json
import os
import subprocess
import sys
import uuid
from typing import IO, TYPE_CHECKING, cast

import pandas as pd

from infogap.cli.configs import quote
from infogap.errors import InputError, StoreError
from infogap.store.folder import OutputFolder
from infogap.store.results import read_rows, table

if TYPE_CHECKING:
    from infogap.sweep.server import Answer, Request

# Not multiprocessing, whose children would run a script's top level again.
_START = "import sys; sys.path[:] = sys.argv[1:]; from infogap.sweep.server import serve; serve()"
# A notebook sets these, and the progress bar would take the pipe for a terminal.
_FORCE_TERMINAL = ("FORCE_COLOR", "TTY_COMPATIBLE")

_idle: list["_Server"] = []


def run_sweep(*overrides: str, output_dir: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """Run `python -m infogap.run` with these arguments, and return the rows that it asked for.

    It prints what the command prints, and draws no report.

    Args:
        *overrides: One argument each, as in `"lambda=0.1,0.01"`, without a shell's quotes.
        output_dir: The folder to resume or extend. By default a new one under `outputs/`.

    Returns:
        A row for each job and shift, with the columns of `results.csv`. A failed job has the
        `status` `"failed"`. `attrs["output_dir"]` is the folder.

    Raises:
        InputError: A key, a value or a data file is wrong.
        StoreError: The folder cannot be written.

    Examples:
        >>> data = "dataset=table", "dataset.path=trial.csv", "dataset.label=outcome"
        >>> rows = infogap.run_sweep(*data, "lambda=0.01", "epochs=1", output_dir="outputs/mine")
        trial.csv: ...
        >>> rows[["encoder", "lambda", "shift", "status"]]
          encoder  lambda  shift status
        0     vae    0.01  clean     ok
    """
    if wrong := [it for it in overrides if not isinstance(it, str)]:
        raise TypeError(f"Each override is a string such as 'seed=0,1', not {wrong[0]!r}.")
    if output_dir is not None:
        overrides += (f"output_dir={quote(os.fspath(output_dir))}",)
    answer = _ask(overrides)
    if "wrong_input" in answer:
        raise InputError(answer["wrong_input"])
    if "store_error" in answer:
        raise StoreError(answer["store_error"])
    if not answer:
        raise RuntimeError("The sweep's process died. To go on, repeat it with its output_dir.")
    rows, asked = read_rows([OutputFolder.open(answer["folder"])]), set(answer["rows"])
    results = table(rows).loc[[row.id in asked for row in rows]].reset_index(drop=True)
    results.attrs["output_dir"] = answer["folder"]
    return results


def _ask(arguments: tuple[str, ...]) -> "Answer":
    """Calls from several threads get a server each."""
    try:
        while not (server := _idle.pop()).is_ours_and_alive:
            server.close()
    except IndexError:
        server = _Server()
    try:
        answer = server.ask(arguments)
    except BaseException:
        server.stop()
        raise
    _idle.append(server)
    return answer


class _Server:
    def __init__(self) -> None:
        self._owner = os.getpid()
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            start_new_session=True,  # an interrupt reaches the caller alone, which passes it on
        )
        self._output = cast("IO[str]", self._process.stdout)

    @property
    def is_ours_and_alive(self) -> bool:
        """A fork of the caller inherits its servers, and must not speak to them."""
        return self._owner == os.getpid() and self._process.poll() is None

    def ask(self, arguments: tuple[str, ...]) -> "Answer":
        request: Request = {
            "arguments": list(arguments),
            "cwd": os.getcwd(),  # noqa: PTH109
            "environment": {k: it for k, it in os.environ.items() if k not in _FORCE_TERMINAL},
            "path": list(map(str, sys.path)),
            "pid": os.getpid(),
            "end": (end := uuid.uuid4().hex),
        }
        print(json.dumps(request), file=self._process.stdin, flush=True)
        for line in self._output:
            text, ended, answer = line.partition(end)
            print(text, end="", flush=True)
            if ended:
                return cast("Answer", json.loads(answer))
        return {}

    def stop(self) -> None:
        """Let the sweep save. A second interrupt ends it at once."""
        self._process.terminate()
        try:
            print(self._output.read(), end="")
        finally:
            self.close()

    def close(self) -> None:
        with self._process:
            if self._owner == os.getpid():
                self._process.kill()


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()
