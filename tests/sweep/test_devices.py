"""Which devices a sweep takes. tests/sweep/test_gpus.py has sweeps that run on them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from infogap.errors import InputError
from infogap.sweep.launch.devices import find_slots

SBATCH = Path(__file__).parents[2] / "scripts" / "sweep.sbatch"


@pytest.fixture
def chosen(monkeypatch):
    """On a machine with four GPUs, of which those in ``old`` run no kernel."""
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(name, raising=False)

    def chosen(accelerator, devices, old=()):
        def ones(size, device):
            if device.index in old:
                raise RuntimeError("CUDA error: no kernel image is available\nA long hint")
            return torch.zeros(size)

        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
        monkeypatch.setattr(torch, "ones", ones)
        slots = find_slots(accelerator, devices)
        assert os.environ.get("CUDA_VISIBLE_DEVICES") == (None if slots.on_gpu else "-1")
        return [device.index for device in slots.devices] if slots.on_gpu else "cpu"

    return chosen


@pytest.mark.parametrize(
    ("accelerator", "devices", "old", "expected", "said"),
    [
        ("auto", "auto", [], [0, 1, 2, 3], ""),
        ("gpu", 2, [3], [0, 1], ""),
        ("auto", [3, 3], [0], [3, 3], ""),
        ("cpu", 1, [0], "cpu", ""),
        ("gpu", "auto", [0, 2], [1, 3], "Training on 2 GPUs, since GPUs 0, 2 cannot run PyTorch"),
        ("auto", 1, [0, 1, 2, 3], "cpu", "Training on 1 core, since GPUs 0, 1, 2, 3 cannot"),
    ],
)
def test_the_gpus_that_work_are_taken(chosen, capsys, accelerator, devices, old, expected, said):
    assert chosen(accelerator, devices, old) == expected
    printed = capsys.readouterr().out
    assert printed.startswith(said) if said else not printed


@pytest.mark.parametrize(
    ("accelerator", "devices", "old", "message"),
    [
        ("auto", [4], [], "4 GPU"),
        ("auto", 5, [], "4 GPU"),
        ("auto", [0, 1], [1], "GPU 1 cannot run"),
        ("auto", 4, [1], "GPU 1 cannot run"),
        ("gpu", 1, [0, 1, 2, 3], r"no kernel image is available\)\. Choose auto or cpu\.$"),
    ],
)
def test_gpus_that_cannot_be_had_are_refused(chosen, accelerator, devices, old, message):
    with pytest.raises(InputError, match=message):
        chosen(accelerator, devices, old)


def test_a_slurm_job_takes_gpus_only_if_it_was_granted_some(chosen, monkeypatch, capsys):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    with pytest.raises(InputError, match="--gpus"):
        chosen("gpu", 1)
    with monkeypatch.context() as granted:
        granted.setenv("SLURM_JOB_GPUS", "0")
        assert chosen("auto", 1) == [0]
    assert chosen("auto", 1) == "cpu"
    assert "another SLURM job" in " ".join(capsys.readouterr().out.split())


@pytest.mark.skipif(sys.platform != "linux", reason="the script is for SLURM")
@pytest.mark.parametrize(("grant", "visible"), [({}, "unset"), ({"SLURM_JOB_GPUS": "3"}, "0")])
def test_the_batch_script_drops_the_submitting_shells_gpus(tmp_path, grant, visible):
    (tmp_path / "python").write_text('#!/bin/sh\necho "${CUDA_VISIBLE_DEVICES-unset}"\n')
    (tmp_path / "python").chmod(0o755)
    environment = {"PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0"} | grant
    done = subprocess.run(["/bin/bash", SBATCH], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{visible}\n")
