"""The devices that ``accelerator`` and ``devices`` stand for on this machine."""

import os
import warnings
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass

import joblib
import torch

from infogap.cli.terminal import console
from infogap.errors import InputError
from infogap.processes import hide_gpus, run_apart

Devices = str | int | list[int]

# SLURM sets these when it grants GPUs. Where it does not allot them, the user sets the last.
_GPU_GRANTS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Slots:
    """One entry a GPU worker, or one a core."""

    devices: list[torch.device]

    @property
    def on_gpu(self) -> bool:
        return self.devices[0].type == "cuda"

    def describe(self) -> str:
        count = len(set(self.devices)) if self.on_gpu else len(self.devices)
        return f"{count} {'GPU' if self.on_gpu else 'core'}{'s' * (count > 1)}"


def find_slots(accelerator: str, devices: Devices, *, will_fork: bool = True) -> Slots:
    """If they are cores, the GPUs are from then on hidden from this process and its children."""
    tried = {} if accelerator == "cpu" else _tried_gpus(accelerator, devices, will_fork)
    working = [index for index, fault in tried.items() if not fault]
    faults = _in_words({index: fault for index, fault in tried.items() if fault})
    if not working and accelerator in ("gpu", "cuda"):
        cause = faults or "PyTorch sees no GPU."
        raise InputError(f"accelerator={accelerator}, but {cause} Choose auto or cpu.")
    if working:
        slots = _gpus(devices, working, faults)
    else:
        hide_gpus()
        slots = _cores(devices)
    if faults:
        console().print(f"Training on {slots.describe()}, since {faults}")
    return slots


def _gpus(devices: Devices, working: list[int], faults: str) -> Slots:
    count = len(working) if isinstance(devices, list) or devices == "auto" else int(devices)
    chosen = devices if isinstance(devices, list) else working[:count]
    if count > len(working) or not set(chosen) <= set(working):
        cause = faults or f"{len(working)} GPU(s) can be used here."
        raise InputError(f"devices={devices}, but {cause}")
    return Slots([torch.device("cuda", index) for index in chosen])


def _cores(devices: Devices) -> Slots:
    if isinstance(devices, list):
        _pin(devices)
        return Slots([torch.device("cpu")] * len(set(devices)))
    available = joblib.cpu_count()  # those that the affinity mask and the container's quota leave
    if (count := available if devices == "auto" else int(devices)) > available:
        raise InputError(f"devices={devices}, but {available} core(s) can be used here.")
    return Slots([torch.device("cpu")] * count)


def _tried_gpus(accelerator: str, devices: Devices, will_fork: bool) -> dict[int, str]:
    """Starts CUDA in this process only if it will neither fork nor fall back on the CPU."""
    if not torch.backends.cuda.is_built():
        return {}
    if not will_fork and (
        accelerator != "auto" or torch.cuda.is_initialized() or not torch.cuda.device_count()
    ):
        return _try_gpus(devices)
    try:
        return dict(run_apart(_try_gpus, devices, may_fork=will_fork))
    except BrokenProcessPool:
        return {0: "crashed the process that tried it"}


def _try_gpus(devices: Devices) -> dict[int, str]:
    """Each GPU's fault, or "". A trial takes a moment, so GPUs that are not wanted get none."""
    with warnings.catch_warnings(action="ignore"):  # which repeat the fault, at length
        visible = range(torch.cuda.device_count())
        if isinstance(devices, list):
            wanted = sorted(set(devices)) if set(devices) <= set(visible) else visible
            return {index: _fault_of(index) for index in wanted}
        tried: dict[int, str] = {}
        for index in visible:
            if devices == "auto" or [*tried.values()].count("") < int(devices):
                tried[index] = _fault_of(index)
        return tried


def _fault_of(index: int) -> str:
    """PyTorch counts a GPU even if the driver, or the card, is too old for its kernels."""
    if "SLURM_JOB_ID" in os.environ and not any(name in os.environ for name in _GPU_GRANTS):
        return "may belong to another SLURM job (ask for your own with --gpus)"
    try:
        torch.ones(1, device=torch.device("cuda", index)).add_(1).item()
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        return f"cannot run PyTorch {torch.__version__} ({cause})"
    return ""


def _in_words(faults: dict[int, str]) -> str:
    sentences = []
    for fault in dict.fromkeys(faults.values()):
        gpus = [str(index) for index, its_fault in faults.items() if its_fault == fault]
        sentences.append(f"GPU{'s' * (len(gpus) > 1)} {', '.join(gpus)} {fault}.")
    return " ".join(sentences)


def _pin(cores: list[int]) -> None:
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("devices: this system cannot pick cores, so give a count.")
    if not set(cores) <= (allowed := os.sched_getaffinity(0)):
        raise InputError(f"devices={cores}, but the cores that can be used are {sorted(allowed)}.")
    os.sched_setaffinity(0, cores)
