"""A local worker takes one task after another: what passes between them, and who is blamed."""

import pickle
from pathlib import Path
from unittest.mock import Mock

import torch
from commands import run

import infogap
from infogap.errors import StoreError
from infogap.store.files import DamagedFileError
from infogap.sweep.launch import local
from infogap.sweep.launch.devices import Slots
from infogap.sweep.launch.serving import Order

PREDICTORS = """
import os, torch

def process(model):
    return os.getpid()

def meddling(model):
    before = torch.backends.cudnn.benchmark
    in_a_worker = os.getpid() != os.getpgid(0)
    torch.backends.cudnn.benchmark = in_a_worker and model.decoder.in_features == 3
    return int(before)
"""


def test_a_worker_goes_on_to_the_next_task_only_if_pytorch_is_as_it_was(tmp_path):
    (tmp_path / "mine.py").write_text(PREDICTORS)
    (tmp_path / "x.csv").write_text("x,y\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(100)))
    data = "dataset=table", "dataset.path=x.csv", "dataset.label=y", "epochs=1", "devices=1"
    own = (f"+predictors.{name}._target_=mine.{name}" for name in ("process", "meddling"))
    run(tmp_path, "-m", *data, *own, "accelerator=cpu", "encoder.units=4,3,2", "output_dir=out")
    rows = infogap.read_results(tmp_path / "out").sort_values("encoder.units", ascending=False)
    assert rows.filter(like="meddling").squeeze().tolist() == [0, 0, 0]
    first, second, third = rows.filter(like="process").squeeze()
    assert first == second != third


def test_a_retry_is_not_failed_for_an_earlier_task_that_was_still_being_stored():
    tasks = [Mock(id=name, jobs=[Mock()], threads=1) for name in "ab"]
    launcher = local._Launcher(Mock(), [], Slots([torch.device("cuda", 0)]), Mock())
    orders = {"a": Order(tasks[0]), "b": Order(tasks[1], is_retry=True)}
    for _ in range(2):
        worker = local._Worker(Mock(exitcode=1), Mock(), torch.device("cuda", 0), [], orders)
        launcher.workers[worker.line] = worker
        assert not tasks[1].fail_unfinished.called
        launcher._bury(worker)
        orders = {"b": Order(tasks[1], is_retry=True)}
    tasks[1].fail_unfinished.assert_called_once()


def test_a_damaged_file_can_be_told_to_the_command():
    error = pickle.loads(pickle.dumps(DamagedFileError(Path("weights.npz"), "it is empty")))
    assert isinstance(error, StoreError)
    assert str(error).startswith("weights.npz is damaged (it is empty).")
