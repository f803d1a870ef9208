"""A stand-in for a GPU, on which PyTorch's CUDA build runs with real `cuda` tensors and graphs.

``driver.c`` replaces the CUDA runtime, and ``kernels.py`` computes each kernel's values on the CPU.
It catches mixed devices, CUDA started before a fork, and a wait inside a capture, and it counts
what is asked of the GPU. It is no GPU: it cannot show a kernel's rounding, what cuBLAS or cuDNN
do, races between streams, or speed.
"""

import ctypes
import hashlib
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import platformdirs

HERE = Path(__file__).parent
COUNTS = (
    "launches",  # kernels and copies on the GPU, outside any graph
    "captured_launches",
    "graph_launches",
    "syncs",  # times that the host waited for the GPU
    "uploaded",  # bytes, as are the next two
    "downloaded",
    "peak",
    "contexts",  # bit i is set if GPU i was used
)


def is_active():
    return "PRETEND_GPUS" in os.environ


def counts():
    """What this process has asked of the stand-in so far."""
    driver = ctypes.CDLL("libcuda.so.1")
    return {name: ctypes.c_long.in_dll(driver, name).value for name in COUNTS}


def logged_counts(log):
    """The counts of each process that used a GPU under ``environment(log=log)`` and has ended.

    ``host_seconds`` is its CPU time outside the stand-in's kernels.
    """
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def why_unavailable():
    """Why this machine cannot have the stand-in, or None. Any other failure is a fault."""
    if sys.platform != "linux":
        return "the pretend GPU needs Linux"
    if not shutil.which("gcc"):
        return "the pretend GPU needs gcc"
    if not (_cuda_version() or "").startswith("13."):
        return "the pretend GPU needs PyTorch's wheel for CUDA 13"
    return None


def environment(
    gpus=1, *, log="", megabytes=80_000, taken_megabytes=0, sm="90", old_driver=False, nvml=True
):
    """The variables that put a process and its children on the stand-in.

    ``sm`` lists the cards' architectures, as in "90,61". Below 75 no kernel runs.
    """
    built = _build()
    first = {
        "LD_PRELOAD": built / "libcuda.so.1",
        "LD_LIBRARY_PATH": built,
        "PYTHONPATH": HERE / "startup",
    }
    paths = {
        name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)]))
        for name, path in first.items()
    }
    return paths | {
        "PYTORCH_KERNEL_CACHE_PATH": str(built),  # those that PyTorch compiles on first use
        "PRETEND_GPUS": str(gpus),
        "PRETEND_LOG": str(log and Path(log).resolve()),
        "PRETEND_MB": str(megabytes),
        "PRETEND_TAKEN_MB": str(taken_megabytes),
        "PRETEND_SM": sm,
        "PRETEND_OLD_DRIVER": str(int(old_driver)),
        "PRETEND_NO_NVML": str(int(not nvml)),
    }


def _cuda_version():
    return runpy.run_path(str(_folder_of("torch") / "version.py"))["cuda"]


def _folder_of(package):
    return Path(find_spec(package).origin).parent


@cache
def _build():
    source = HERE / "driver.c"
    key = hashlib.sha256(source.read_bytes() + _cuda_version().encode()).hexdigest()[:16]
    built = platformdirs.user_cache_path("infogap") / "pretend-gpu" / key
    if (built / "libcuda.so.1").exists():
        return built
    built.mkdir(parents=True, exist_ok=True)
    headers = [
        _folder_of("torch").parent / "nvidia/cu13/include",
        _folder_of("triton") / "backends/nvidia/include",  # the compiler's own, in crt/
    ]
    with tempfile.TemporaryDirectory(dir=built) as scratch:  # another process may be building too
        library, link = Path(scratch, "libcuda.so.1"), Path(scratch, "libnvidia-ml.so.1")
        options = ["-O1", "-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
        subprocess.run(
            ["gcc", *options, *(f"-I{it}" for it in headers), source, "-o", library], check=True
        )
        link.symlink_to(library.name)
        link.replace(built / link.name)
        library.replace(built / library.name)
    return built
