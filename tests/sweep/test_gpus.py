"""Whole sweeps on one GPU and on two, and on machines whose GPUs do not work."""

import platform

import numpy as np
import pandas as pd
import pretend_gpu
import pytest
import torch
from commands import TINY, run

import infogap
from infogap.store.files import read_json

pytestmark = pytest.mark.cuda
pretend_only = pytest.mark.skipif("not pretend_gpu.is_active()", reason="needs the pretend GPU")

DATA = ("dataset=arrays", "dataset.path=../images.npz", "shifts=[clean,noise]")
SMALL = ("-m", *TINY, *DATA, "encoder.hidden=[8]", "encoder.lr=0.02", "precision=32")
# No pack has AMSGrad, so half of these jobs train under Lightning's Trainer.
BOTH_RUNNERS = (*SMALL, "+optimizer.amsgrad=false,true", "lambda=1e-3,1e-1")
MEASURES = ["risk", "train_risk", "val_risk", "loss_std", "gap_quantile", "mi_bound", "mi_upper"]


def normal_as_on_the_cpu(tensor, *moments, generator=None):
    """A GPU's generator draws other noise from the same seed, which would hide a small fault."""
    if generator is None or not tensor.is_cuda:
        return torch._C.TensorBase.normal_(tensor, *moments, generator=generator)
    twin = torch.Generator().manual_seed(generator.initial_seed())
    return tensor.copy_(torch.empty_like(tensor, device="cpu").normal_(*moments, generator=twin))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    home = tmp_path_factory.mktemp("sweeps")
    y = np.arange(500) % 2
    x = np.random.default_rng(0).integers(0, 100, (500, 3, 4, 4), dtype=np.uint8)
    x[y == 1, 0] += 150
    np.savez(home / "images.npz", x=x, y=y)

    def sweep(name, *arguments, **hardware):
        """What was printed, the folder, and the counts of each process that used a GPU."""
        (cwd := home / name).mkdir()
        environment = {f"PRETEND_{key.upper()}": str(it) for key, it in hardware.items()}
        environment |= {"PRETEND_LOG": str(cwd / "log"), "XDG_CACHE_HOME": str(cwd / "cache")}
        patches = {"torch.Tensor.normal_": normal_as_on_the_cpu}
        ended = run(cwd, *arguments, "output_dir=out", environment=environment, patches=patches)
        return ended, cwd / "out", pretend_gpu.logged_counts(cwd / "log")

    return sweep


@pytest.fixture(scope="module")
def on_cpu(sweep):
    ended, folder, counts = sweep("cpu", *BOTH_RUNNERS, "accelerator=cpu", "devices=1")
    assert "under Lightning's Trainer" in ended.out
    assert counts == []
    return results(folder)


def results(folder):
    return infogap.read_results(folder).set_index(["job", "shift"]).sort_index()


def devices_of(folder):
    return {read_json(file)["device"] for file in folder.glob("jobs/*/versions.json")}


def assert_agrees(folder, on_cpu):
    rows = results(folder)[MEASURES]
    assert rows.notna().all(axis=None)
    pd.testing.assert_frame_equal(rows, on_cpu.loc[rows.index, MEASURES], rtol=1e-3, atol=1e-5)


def test_both_runners_agree_with_the_cpu_on_one_gpu(sweep, on_cpu):
    ended, folder, counts = sweep("one", *BOTH_RUNNERS, "devices=1")
    assert ("on 1 GPU" in ended.out, ended.err) == (True, "")
    assert platform.machine() not in devices_of(folder)
    assert_agrees(folder, on_cpu)
    if pretend_gpu.is_active():
        probe, worker = counts
        assert probe["launches"] < 5
        assert worker["graph_launches"] >= 4  # the pack's steps


def test_both_runners_agree_with_the_cpu_on_two_gpus(sweep, on_cpu):
    if not pretend_gpu.is_active() and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    # On the pretend GPU, a card that is too old lies between the two.
    ended, folder, counts = sweep("two", *BOTH_RUNNERS, "devices=2", gpus=3, sm="90,61,80")
    assert "on 2 GPUs" in ended.out
    assert platform.machine() not in devices_of(folder)
    assert_agrees(folder, on_cpu)
    if pretend_gpu.is_active():
        assert "since GPU 1 cannot run PyTorch" in ended.out
        assert sorted(worker["contexts"] for worker in counts[1:]) == [0b001, 0b100]


@pretend_only
@pytest.mark.parametrize(
    ("hardware", "cause"),
    [({"old_driver": 1}, "driver on your system is too old"), ({"sm": 61}, "no kernel image")],
)
def test_a_gpu_that_cannot_run_pytorch_is_left_alone(sweep, on_cpu, hardware, cause):
    arguments = *SMALL, "+optimizer.amsgrad=true", "lambda=1e-3", "devices=1"
    ended, folder, counts = sweep(cause, *arguments, **hardware)
    assert "Training on 1 core, since GPU 0 cannot run PyTorch" in ended.out
    assert cause in " ".join(ended.out.split())
    assert ended.err == ""
    assert len(counts) <= 1  # the process that tried it
    assert_agrees(folder, on_cpu)


def test_a_backbone_runs_on_a_gpu_that_two_workers_share(sweep, tmp_path):
    from backbones import save_tiny_model

    arguments = "-m", *TINY, *DATA[:2], "shifts=[clean]", f"backbone={save_tiny_model(tmp_path)}"
    ended, folder, counts = sweep("backbone", *arguments, "encoder=plain,rbm", "devices=[0,0]")
    assert ended.out.count("Running") == 1
    assert results(folder).status.tolist() == ["ok"] * 2
    assert platform.machine() not in devices_of(folder)
    if pretend_gpu.is_active():
        _, features, *workers = counts
        assert features["uploaded"] > 430 * 3 * 32 * 32
        assert len(workers) == 2


def test_a_study_trains_its_models_on_the_gpu(tmp_path):
    from infogap.study.command import plan
    from infogap.study.output import build

    y = np.arange(200) % 2
    np.savez(tmp_path / "x.npz", x=np.random.default_rng(0).normal(4 * y)[:, None], y=y)
    data = "dataset=arrays", f"dataset.path={tmp_path / 'x.npz'}", "test_size=50", "epochs=20"
    (chosen,) = plan(["study=neural_cmi", "m=[20]", "masks=4", "supersamples=1", *data], False)
    torch.cuda.init()
    torch.cuda.reset_peak_memory_stats()
    before, study = torch.cuda.memory_allocated(), build(chosen)
    study.prepare()
    rows = list(study.run(lambda share: None))
    assert torch.cuda.max_memory_allocated() > before
    assert max(row["train_error"] for row in rows) < 0.15
