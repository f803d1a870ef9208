"""Wall time and peak memory of a command, with all of its processes."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def timed(*arguments, status=0, memory=False):
    """Seconds, and with ``memory`` the peak in MB, counting shared pages once."""
    command = [sys.executable, *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while memory and process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.5)
    if process.wait() != status:
        sys.exit(f"This failed: {' '.join(command)}")
    return time.perf_counter() - started, peak / 2**20


def sweep(*overrides, **options):
    return timed("-m", "infogap.run", "-m", *overrides, **options)
