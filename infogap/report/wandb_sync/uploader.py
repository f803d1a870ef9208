"""Uploads by `wandb sync`, in a process that nothing has to wait for."""

import os
import subprocess
import sys
import time
import weakref
from pathlib import Path

from infogap.report.wandb_sync.outbox import Outbox, is_sent

PATIENCE = 30.0
"""Seconds without a finished upload, after which the rest is left for later."""
_BATCH = 100


class Uploader:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._process: subprocess.Popen[bytes] | None = None
        self._batch: list[Path] = []
        self._refused = False
        self.log = outbox.path / "upload.log"

    def is_reading(self, run: Path) -> bool:
        return self._running() and run in self._batch

    def nudge(self) -> None:
        """Start on the unsent runs, unless an upload is under way or the service took none."""
        if not self._running():
            self._refused |= bool(self._batch) and not any(map(is_sent, self._batch))
            if not self._refused:
                self._start()

    def settle(self) -> bool:
        """Wait for the current upload while it gets on. Returns whether it ended by itself."""
        sent, last_progress = 0, time.monotonic()
        while self._running():
            time.sleep(0.1)
            if (now_sent := sum(map(is_sent, self._batch))) > sent:
                sent, last_progress = now_sent, time.monotonic()
            elif time.monotonic() - last_progress > PATIENCE:
                self._stop()
                return False
        return True

    def drain(self) -> None:
        """Upload until nothing is left, or until a whole batch fails or stalls."""
        while self._start() and self.settle() and any(map(is_sent, self._batch)):
            pass

    def _running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _start(self) -> bool:
        self._batch = self._outbox.unsent()[:_BATCH]
        if self._batch:
            with self.log.open("wb") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-m", "wandb", "sync", *self._batch],
                    env=os.environ | {"WANDB_SILENT": "false"},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            self._stop = weakref.finalize(self, _end, self._process)
        return bool(self._batch)


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()
