"""A user's encoder, outside the package."""

import sys

import pytest
from commands import OFTEN, TINY, Sweep, run, wait_for

import infogap
from infogap.errors import InputError
from infogap.store.folder import OutputFolder

ENCODER = """
import os, signal, torch

class Linear(torch.nn.Module):
    def __init__(self, input_shape, units, fate):
        super().__init__()
        self.mean, self.fate = torch.nn.Linear(784, units), fate

    def forward(self, x):
        from own_helper import SCALE

        if len(x) == 100 and self.fate == "stumbles" and os.path.exists("stumble"):
            raise OSError("for now")
        if len(x) == 100 and self.fate == "raises":
            raise ZeroDivisionError("as asked")
        if len(x) == 100 and self.fate == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        return torch.distributions.Normal(self.mean(x.flatten(1)), SCALE)
"""
COMMON = ("--config-dir", "mine", *TINY, "shifts=[clean]", "output_dir=out", "encoder=linear")


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "mine" / "encoder").mkdir(parents=True)
    (tmp_path / "mine" / "own_encoder.py").write_text(ENCODER)
    (tmp_path / "mine" / "own_helper.py").write_text("SCALE = 1.0")
    yaml = "_target_: own_encoder.Linear\nunits: 8\nfate: lives\n"
    (tmp_path / "mine" / "encoder" / "linear.yaml").write_text(yaml)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for module in ("own_encoder", "own_helper"):
        sys.modules.pop(module, None)


def test_edited_code_trains_again_and_the_table_tells_it_apart(home):
    run(home, *COMMON)
    (job,) = infogap.read_results(home / "out").job
    with pytest.raises(InputError, match="allow_import=True"):
        infogap.load(home / "out", job)
    assert "own_encoder" not in sys.modules
    assert infogap.load(home / "out", job, allow_import=True).encoder.mean.out_features == 4

    (home / "mine" / "own_helper.py").write_text("SCALE = 0.25")
    run(home, *COMMON)
    results = infogap.read_results(home / "out")
    assert results.job.nunique() == results.encoder_code.nunique() == results.risk.nunique() == 2
    with pytest.warns(UserWarning, match="has been edited"):
        infogap.load(home / "out", job, allow_import=True)


def test_an_error_or_a_dead_worker_ends_no_other_job(home):
    ended = run(home, *COMMON, "encoder.fate=lives,raises,dies", "seed=0,1", "devices=1", status=1)
    results = infogap.read_results(home / "out").set_index("encoder.fate")
    assert results.status["lives"].tolist() == ["ok", "ok"]
    assert results.failure["raises"].tolist() == ["ZeroDivisionError: as asked"] * 2
    assert results.failure["dies"].str.contains("killed by SIGKILL").tolist() == [True, True]
    assert all(job in ended.err for job in results.job[["raises", "dies"]])
    assert "Traceback" not in ended.err
    packs = OutputFolder(home / "out").packs().values()
    assert sorted(len(pack["members"]) for pack in packs) == [1, 1, 2, 2]


def test_a_failure_that_passes_keeps_the_checkpoint(home):
    arguments = (*(it for it in COMMON if it != "epochs=2"), "epochs=300", "encoder.fate=stumbles")
    sweep = Sweep(home, *arguments, patches=OFTEN)
    wait_for(lambda: any(home.glob("out/work/*/*.npz")))
    sweep.process.terminate()
    assert sweep.wait().status == 143
    (home / "stumble").touch()
    assert "OSError: for now" in run(home, *arguments, status=1).err
    assert any(home.glob("out/work/*/*.npz"))
    (home / "stumble").unlink()
    run(home, *arguments)
    assert not any(home.glob("out/work/*"))


def test_mistakes_in_own_files_are_named(home):
    assert (
        "unexpected keyword argument 'width'"
        in run(home, *COMMON, "+encoder.width=3", status=2).err
    )
    (home / "mine" / "encoder" / "vae.yaml").write_text("units: 3")
    assert "name of a built-in encoder" in run(home, *COMMON, status=2).err
