"""What a sweep asks of its GPU, and what becomes of work that the GPU cannot do."""

import numpy as np
import pretend_gpu
import pytest
from commands import run

import infogap
from infogap.store.files import read_json

pytestmark = pytest.mark.cuda

SAMPLES, WIDTH = 1000, 8192  # the data dwarf the weights and the noise
SMALL = (
    "-m",
    "dataset=arrays",
    "dataset.path=x.npz",
    "epochs=1",
    "batch_size=400",
    "encoder.units=2",
)
COMMON = (*SMALL, "measure.draws=2", "output_dir=out")
ENCODER = """
import torch

class Mixed(torch.nn.Module):
    def __init__(self, input_shape, units):
        super().__init__()
        self.mean, self.scale = torch.nn.Linear(input_shape[0], units), torch.ones(units)

    def forward(self, x):
        mean = self.mean(x)
        return torch.distributions.Normal(mean, self.scale + mean.sigmoid())
"""
MIXED = ("--config-dir", "mine", *COMMON, "encoder=mixed", "shifts=[clean]", "seed=0,1")


@pytest.fixture
def home(tmp_path):
    if not pretend_gpu.is_active():
        pytest.skip("needs the pretend GPU")
    x = np.random.default_rng(0).random((SAMPLES, WIDTH), dtype=np.float32)
    np.savez(tmp_path / "x.npz", x=x, y=np.arange(SAMPLES) % 2)
    (tmp_path / "mine" / "encoder").mkdir(parents=True)
    (tmp_path / "mine" / "mixed.py").write_text(ENCODER)
    (tmp_path / "mine" / "encoder" / "mixed.yaml").write_text("_target_: mixed.Mixed\nunits: 2")
    return tmp_path


def devices(home):
    return [read_json(file)["device"] for file in home.glob("out/jobs/*/versions.json")]


def test_one_worker_uploads_each_set_once_and_seldom_waits(home):
    packs = ("encoder=vae,lognormal", "encoder.hidden=[2]", "lambda=0.1,0.01", "shifts=[clean]")
    run(home, *COMMON, *packs, environment={"PRETEND_LOG": str(home / "log")})
    _trial, counts = pretend_gpu.logged_counts(home / "log")
    assert devices(home) == ["Pretend GPU"] * 4
    assert 1 <= counts["uploaded"] / (4 * SAMPLES * WIDTH) < 1.1
    assert counts["syncs"] / 4 <= 40


def test_an_encoder_that_mixes_devices_moves_to_the_cpu_unless_a_gpu_was_asked_for(home):
    assert "same device" in run(home, *MIXED, "accelerator=gpu", status=1).err
    assert devices(home) == []
    assert "mixed moves to the CPU, since on the GPU: RuntimeError" in run(home, *MIXED).err
    assert infogap.read_results(home / "out").status.tolist() == ["ok", "ok"]
    assert "Pretend GPU" not in devices(home)


def test_data_that_do_not_fit_the_gpu_train_on_the_cpu(home):
    small = {"PRETEND_MB": "3", "PRETEND_LOG": str(home / "log")}
    ended = run(home, *COMMON, "shifts=[clean]", "+optimizer.amsgrad=true", environment=small)
    assert "moves to the CPU, since on the GPU: OutOfMemoryError" in ended.err
    assert infogap.read_results(home / "out").status.tolist() == ["ok"]
    # Lightning would start CUDA in the CPU's worker too, on the GPU that is full.
    assert len(pretend_gpu.logged_counts(home / "log")) == 2  # the trial, and the GPU's worker
