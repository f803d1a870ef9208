import platform
import subprocess
import sys

import pytest

# nanobind, which Triton is built with, lists its leaks from the same hook of the interpreter.
PROGRAM = """
import atexit, ctypes, sys
from infogap.processes import lasting_imports

ctypes.pythonapi.Py_AtExit(ctypes.CDLL(None).malloc_stats)
atexit.register(lambda: print("last words", file=sys.stderr))
with lasting_imports():
    pass
sys.exit(3)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="malloc_stats is glibc's")
def test_a_command_ends_with_its_status_and_its_own_messages_only():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (3, "last words\n")


ORPHAN = """
import os, time
from infogap import processes

parent = os.getpid()
os.getppid = lambda: parent  # as on Windows
processes.start(time.sleep, 100)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the child must inherit the substitute")
def test_a_child_ends_with_its_parent_where_orphans_get_no_new_one():
    # The output stays open for as long as the child lives.
    subprocess.run([sys.executable, "-c", ORPHAN], capture_output=True, timeout=50, check=True)


BROKEN_POOL = """
import signal, time
from infogap import processes

with processes.pool(2, signal.SIG_IGN, lambda: print("prepared", flush=True)) as pool:
    pool.submit(time.sleep, 100)
    pool.submit(signal.raise_signal, signal.SIGKILL).exception()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the children must inherit the function")
def test_a_pool_that_ignores_sigterm_ends_when_one_of_its_processes_is_killed():
    command = [sys.executable, "-c", BROKEN_POOL]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=50, check=True)
    assert ended.stdout.count("prepared") == 2
