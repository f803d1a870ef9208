"""W&B from a program of the user's. The client runs in another process, apart from their runs."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from infogap.report.tracking.wandb_runs import retry_advice, wandb_feed
from infogap.store.folder import OutputFolder
from infogap.store.job import JobFolder


class Tracker:
    """Sends an output folder to W&B. No method raises: `finish` says what went wrong.

    Args:
        folder: The sweep's folder.
        project, entity: Where in W&B the runs go.

    Examples:
        >>> from infogap.store.folder import OutputFolder
        >>> tracker = Tracker(OutputFolder.open("outputs/demo"), project="demo")
        >>> tracker.succeeded  # nothing is sent before send_job or finish
        False
    """

    def __init__(
        self, folder: OutputFolder, project: str | None = None, entity: str | None = None
    ) -> None:
        self._folder, self._where = folder, (project, entity)
        self._process: subprocess.Popen[str] | None = None
        self.succeeded = False
        """After `finish`: whether every run was written, and uploaded if there is a key."""

    def send_job(self, job: JobFolder) -> None:
        """Start to log a job. Sending it again changes nothing unless it has new rows."""
        with suppress(OSError):
            print(job.id, file=self._started().stdin, flush=True)

    def finish(self) -> list[str]:
        """Send what is left and the summary run. Returns lines to print."""
        retry = retry_advice(self._folder, *self._where)
        self.succeeded, lines = False, ["W&B failed: the client's process has ended", retry]
        with suppress(OSError, ValueError), self._started() as process:
            self._process = None  # used again, the tracker reads the client's settings again
            print(file=process.stdin, flush=True)
            self.succeeded, lines = json.loads("".join(process.stdout or ()))
        return lines

    def _started(self) -> "subprocess.Popen[str]":
        arguments = json.dumps([str(self._folder.path.absolute()), *self._where])
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-m", __name__, arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        return self._process


def _serve(path: str, project: str | None, entity: str | None) -> None:
    """Each line of the input is a job to send, and an empty one asks to finish."""
    folder = OutputFolder(Path(path))
    feed = wandb_feed(folder, project, entity)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # so that nothing the client prints is taken for the answer
        for line in sys.stdin:
            if line == "\n":
                threading.Thread(target=_end_with_input, daemon=True).start()
                lines = feed.finish()
                return json.dump([feed.succeeded, lines], answer)
            feed.update([folder.job(line.strip())])


def _end_with_input() -> None:
    """The input closes if the user's program dies or is interrupted."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
