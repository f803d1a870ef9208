"""Recipes in a sweep: identities, keys that do not apply, and the user's own module."""

import json
import math
import re
import shlex
import shutil
import signal
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from commands import OFTEN, TINY, Sweep, run, wait_for
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.utils import instantiate
from sklearn.datasets import load_wine

import infogap
from infogap.cli.configs import CONF_DIR
from infogap.data.perturbing import Augmentation, noisy_labels
from infogap.data.prepare import prepare
from infogap.errors import InputError
from infogap.report.estimates import how_to_count_groups
from infogap.seeding import stream
from infogap.store.first_release import whole_settings
from infogap.store.folder import OutputFolder
from infogap.store.results import read_rows
from infogap.sweep.config.grid import Grid
from infogap.sweep.plan.jobs import plan_jobs
from infogap.training.building import build_model
from infogap.training.trial import example_batch

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "store" / "released"
TABLE = f"dataset=table dataset.path={RELEASED / 'trial.csv'} dataset.label=outcome"
SWA = (
    "callbacks.swa._target_=pytorch_lightning.callbacks.StochasticWeightAveraging "
    "callbacks.swa.swa_lrs=0.01"
)


@pytest.fixture(scope="module")
def plan():
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        grid = Grid(GlobalHydra.instance().config_loader())
    return lambda text: plan_jobs(grid.variants(f"{TABLE} {text}".split()))


def test_every_key_of_a_recipe_makes_another_job_and_a_column(plan):
    changes = [
        "objective=ceb",
        "objective=nib",
        "objective.label_smoothing=0.1",
        "objective.warmup_epochs=2",
        "optimizer=adamw",
        "optimizer=sgd",
        "optimizer.weight_decay=0.1",
        "optimizer.betas=[0.5,0.999]",
        "scheduler=cosine",
        "scheduler=step",
        "average=0.9",
        "early_stopping=false",
        "augment=[noise]",
        "augment=[noise:0.2]",
        "label_noise=0.1",
        "decoder.hidden=[3]",
        "decoder.init=xavier",
        "encoder.init=xavier",
        "encoder.softplus_shift=0",
        "callbacks=patience",
        "trainer.max_steps=5",
        "trainer.limit_train_batches=1",
        "trainer.limit_train_batches=1.0",
        "optimizer=adamw optimizer.weight_decay=0",
        "optimizer._target_=torch.optim.AdamW",
    ]
    jobs = [plan(change)[0] for change in ["", *changes]]
    assert len({job.id for job in jobs}) == len(jobs)
    assert len({json.dumps(job.record([])["settings"]) for job in jobs}) == len(jobs)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", "early_stopping=true optimizer=adam label_noise=0.0 devices=1 gap.n=7"),
        ("epochs=3", "trainer.max_epochs=3"),
        ("optimizer.weight_decay=1", "optimizer.weight_decay=1.0"),
        ("val_size=0", "val_size=0 early_stopping=false"),
        ("trainer.limit_val_batches=0", "trainer.limit_val_batches=0 early_stopping=false"),
        (SWA, f"{SWA} early_stopping=false"),
        ("encoder=rbm", "encoder=rbm early_stopping=false average=null"),
    ],
)
def test_the_same_recipe_in_other_words_is_the_same_job(plan, one, other):
    assert plan(one)[0].id == plan(other)[0].id


def test_a_key_reaches_the_models_that_can_use_it(plan):
    jobs = plan("encoder=vae,rbm,plain objective=vib,ceb lambda=0.1,0.2 optimizer=sgd")
    found = [(job.family.variant.name, job.beta) for job in jobs]
    assert found == [("vae", 0.1), ("vae", 0.2)] * 2 + [("rbm", 0.1), ("rbm", 0.2), ("plain", 0)]
    assert jobs[4].id == plan("encoder=rbm lambda=0.1")[0].id
    assert [job.record([])["settings"].get("objective") for job in jobs[3:]] == ["ceb", *[None] * 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "+encoder.training.momentum=0.5",
            "encoder.training.momentum does not apply to encoder=vae",
        ),
        ("encoder=rbm optimizer=adam", "optimizer does not apply to encoder=rbm"),
        ("encoder=rbm average=0.9", "average does not apply"),
        ("encoder=rbm callbacks=patience", "callbacks does not apply"),
        ("encoder=plain lambda=0.1", "lambda does not apply to encoder=plain"),
        ("encoder=plain objective=ceb", "objective does not apply"),
        ("encoder=plain objective.warmup_epochs=3", "warmup_epochs does not apply"),
        ("early_stopping=true val_size=0", "needs validation samples"),
        ("early_stopping=true trainer.check_val_every_n_epoch=999", "needs validation samples"),
        ("val_size=0 callbacks=patience", "EarlyStopping monitors val_risk and needs validation"),
        (
            "val_size=0 scheduler._target_=torch.optim.lr_scheduler.ReduceLROnPlateau",
            "ReduceLROnPlateau needs validation samples, but val_size is 0",
        ),
        (f"{SWA} early_stopping=true", "would discard the average"),
        (f"{SWA} average=0.9", "average and StochasticWeightAveraging each average"),
        (
            "callbacks.ema._target_=pytorch_lightning.callbacks.EMAWeightAveraging average=0.9",
            "average and EMAWeightAveraging each average",
        ),
        (
            "callbacks.prune._target_=pytorch_lightning.callbacks.ModelPruning "
            "callbacks.prune.pruning_fn=l1_unstructured early_stopping=true",
            "would undo the work of ModelPruning",
        ),
        ("objective.warmup_epochs=200", "never reached"),
        ("augment=[rotate]", "rotate does not suit"),
        ("trainer.clip=1", "clip"),
        ("+optimizer.speed=1", "speed"),
        ("+callbacks.mine._target_=torch.nn.ReLU", "must be a pytorch_lightning.Callback"),
        (
            "scheduler._target_=torch.optim.lr_scheduler.OneCycleLR scheduler.max_lr=1 "
            "scheduler.total_steps=5000",
            "set up for 5,000 steps",
        ),
    ],
)
def test_a_setting_that_cannot_be_obeyed_is_refused(plan, text, message):
    with pytest.raises(InputError, match=message):
        plan(text)


def only_fit(terms):
    return terms.cross_entropy


def free_bits(terms):
    return terms.cross_entropy + (terms.beta * terms.kl if terms.kl > 1e9 else 0)


def smoothed(terms, label_smoothing):
    return terms.logits.sum() * 0 + label_smoothing


@pytest.fixture
def offered(monkeypatch):
    """The ``_target_`` of an object of this file."""

    def offer(found):
        monkeypatch.setattr(torch, found.__name__, found, raising=False)
        return f"_target_=torch.{found.__name__}"

    return offer


def test_an_own_objective_gets_the_settings_that_it_may_read(plan, offered):
    with pytest.raises(
        InputError, match="lambda does not apply to encoder=vae with objective=only_fit"
    ):
        plan(f"objective.{offered(only_fit)} lambda=0.1")
    assert plan(f"objective.{offered(free_bits)}")[0].beta == 1e-3
    (job,) = plan(f"objective.{offered(smoothed)} objective.label_smoothing=0.25")
    model, x = job.family.recipe.start(0, 0), job.family.data.training_set([0])[0]
    assert model.rule(*example_batch(model, x))[0] == 0.25


def test_a_callback_that_the_modules_own_would_replace_is_refused(plan, offered):
    class Patient(pl.LightningModule):
        def __init__(self, input_shape, classes):
            super().__init__()
            self.encoder, self.decoder = torch.nn.Linear(*input_shape, classes), None

        def configure_callbacks(self):
            return pl.callbacks.EarlyStopping("val_risk", patience=99)

    assert plan(f"module.{offered(Patient)} callbacks=checkpoint")
    with pytest.raises(InputError, match="would replace the EarlyStopping"):
        plan(f"module.{offered(Patient)} callbacks=patience")


def test_a_module_is_tried_with_a_lambda_of_its_sweep(plan, manual, offered):
    sys.path.append(str(manual / "mine"))

    class Logarithmic(import_module("noisy_net").NoisyNet):
        def __init__(self, beta, **sizes):
            super().__init__(beta=math.log(beta), width=2, **sizes)

    (job,) = plan(f"module.{offered(Logarithmic)} module.beta=${{lambda}} lambda=0.5")
    assert job.beta == 0.5


def test_a_released_encoder_that_builds_its_own_part_gets_it_unbuilt(offered):
    class Builder(torch.nn.Sequential):
        def __init__(self, input_shape, part):
            super().__init__(instantiate(part, in_features=input_shape[0]))

    part = {"_target_": "torch.nn.Linear", "out_features": 2}
    section = {"_target_": offered(Builder).partition("=")[2], "part": part}
    assert build_model({"encoder": section}, [3], 2, 0, 0).encoder[0].weight.shape == (2, 3)


def test_augmenting_a_table_leaves_its_categories(plan):
    data = plan("")[0].family.data
    x = data.training_set([0])[0]
    moved = (Augmentation(["noise:0.1"], data)(x.clone(), stream(0)) != x).any(0).tolist()
    names = data.description()["features"]
    assert [name for name, it in zip(names, moved, strict=True) if it] == ["dose", "seen", "weight"]


def test_label_noise_draws_its_share_anew_and_grows_by_adding():
    y = torch.zeros(30_000, dtype=torch.int64)
    some, more = (noisy_labels(y, 3, share, seed=0) for share in (0.3, 0.6))
    assert some.bincount().tolist() == pytest.approx([24_000, 3000, 3000], abs=180)
    assert torch.equal(some[some > 0], more[some > 0])
    assert not torch.equal(some, noisy_labels(y, 3, 0.3, seed=1))
    assert not noisy_labels(y, 3, 0, seed=0).any()


def test_two_files_with_equal_scaled_data_keep_their_own_name_and_scaling(tmp_path):
    heights = np.random.default_rng(0).permutation(np.arange(100, 228, 2) + 0.5)
    for name, unit in (("cm", 1), ("quarters", 4)):
        rows = (f"{height * unit},{'ab'[height > 160]}" for height in heights.tolist())
        (tmp_path / f"{name}.csv").write_text("\n".join(["height,y", *rows]))
        run(
            tmp_path,
            "dataset=table",
            f"dataset.path={name}.csv",
            "dataset.label=y",
            "epochs=1",
            "output_dir=out",
        )
    results = infogap.read_results(tmp_path / "out")
    assert results.dataset.tolist() == ["cm.csv", "quarters.csv"]
    first, second = (
        prepare(infogap.load(tmp_path / "out", row.job).data_description, tmp_path / row.dataset)
        for row in results.itertuples()
    )
    torch.testing.assert_close(first, second)


def test_a_released_folder_is_taken_up_by_its_own_recipe_and_extended(tmp_path):
    home = shutil.copytree(RELEASED, tmp_path / "home")
    sweeps = json.loads((home / "expected.json").read_text())["sweeps"]
    common = ("early_stopping=false", "output_dir=out")
    # The first release did not store which samples were right, so they are measured again.
    assert "Jobs: 2 to measure;" in run(home, *sweeps["images"], *common).out
    assert (
        "2 to train, 2 finished" in run(home, *sweeps["images"], *common, "optimizer=adam,sgd").out
    )
    results = infogap.read_results(home / "out").query("dataset == 'scans' and shift == 'clean'")
    assert results.optimizer.value_counts().to_dict() == {"adam": 2, "sgd": 2}


def test_a_released_job_reads_with_the_settings_that_it_would_have_today(plan):
    keys = "encoder.units=3 encoder.hidden=[4] encoder.input_range=[0,1] early_stopping=false"
    keys += " encoder.softplus_shift=null encoder.training.head_momentum=true"
    today = {job.family.variant.name: job for job in plan(f"encoder=vae,lognormal,rbm {keys}")}
    for job in OutputFolder(RELEASED / "out").jobs():
        if (settings := whole_settings(job.config()))["dataset"] == "trial.csv":
            expected = today[settings["encoder"]].record([])["settings"]
            other = {key for key in expected if expected[key] != settings.get(key, "absent")}
            assert {key for key in other if not key.startswith("dataset.")} <= {
                *("epochs", "batch_size", "precision", "encoder.lr")
            }


@pytest.mark.parametrize("encoder", ["vae", "lognormal", "rbm"])
def test_the_reports_advice_restores_a_released_encoder(plan, encoder):
    row = next(
        it
        for it in read_rows([OutputFolder(RELEASED / "out")])
        if (it.settings["dataset"], it.settings["encoder"]) == ("trial.csv", encoder)
    )
    advice = shlex.split(how_to_count_groups([row]).splitlines()[-1])
    (job,) = plan(" ".join([f"encoder={encoder}", *(it.replace(" ", "") for it in advice)]))
    today = {key: it for key, it in job.record([])["settings"].items() if "encoder." in key}
    assert today == {key: whole_settings(row.job.config())[key] for key in today}


def test_the_default_rbm_beats_guessing_on_a_small_table(tmp_path):
    load_wine(as_frame=True).frame.to_csv(tmp_path / "wine.csv", index=False)
    table = "dataset=table", "dataset.path=wine.csv", "dataset.label=target"
    run(tmp_path, *table, "encoder=rbm", "seed=0,1", "output_dir=out")
    results = infogap.read_results(tmp_path / "out")
    assert (results.risk < 0.9 * results.baseline_risk).tolist() == [True, True]


def test_a_config_of_ones_own_and_hydras_folder_are_obeyed(tmp_path):
    (tmp_path / "mine").mkdir()
    text = "defaults: [config, _self_, {override encoder: rbm}]\nlambda: 0.5\n"
    (tmp_path / "mine" / "study.yaml").write_text(text)
    run(tmp_path, "-cd", "mine", "-cn", "study", *TINY, "shifts=[clean]", "hydra.run.dir=there")
    results = infogap.read_results(tmp_path / "there")
    assert results[["encoder", "lambda"]].to_numpy().tolist() == [["rbm", 0.5]]


@pytest.fixture
def manual(tmp_path, monkeypatch):
    """A folder with the files of the manual's page."""
    page = (ROOT / "docs" / "your-own-encoder.md").read_text()
    for name, text in re.findall(r"^# file: (\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("noisy_net", None)


def test_an_own_module_is_swept_killed_resumed_loaded_and_reported(manual):
    keys = ("-cd", "mine", *TABLE.split(), "module=noisy", "lambda=0,1", "epochs=40", "average=0.5")
    whole = run(manual, *keys, "output_dir=whole", report=True)
    assert "module=noisy trains under Lightning's Trainer" in whole.out
    sweep = Sweep(manual, *keys, "output_dir=out", patches=OFTEN)
    wait_for(lambda: any(manual.glob("out/work/*/*.npz")))
    for process in (*sweep.children(), sweep.process):
        process.kill()
    assert sweep.wait().status == -signal.SIGKILL
    run(manual, *keys, "output_dir=out")
    assert (manual / "out/results.csv").read_text() == (manual / "whole/results.csv").read_text()

    results = infogap.read_results(manual / "out")
    assert list(results.loc[:, "encoder":"status"]) == [
        "encoder",
        "lambda",
        "seed",
        "shift",
        "status",
    ]
    assert results.mi_bound[1] < results.mi_bound[0]
    with pytest.raises(InputError, match="allow_import"):
        infogap.load(manual / "out", results.job[1])
    model = infogap.load(manual / "out", results.job[1], allow_import=True)
    assert model.module.beta == 1
    assert model(prepare(model.data_description, RELEASED / "new.csv")).shape == (5, 2)
    curves = OutputFolder(manual / "out").job(results.job[1]).curves()["train"]
    assert set(curves) == {"epoch", "loss", "val_risk", "val_accuracy"}
    assert min(curves["val_risk"]) == curves["val_risk"][int(results.kept_epoch[1]) - 1]
    assert "encoder.units does not apply" in run(manual, *keys, "encoder.units=3", status=2).err


def test_nested_targets_are_built_and_a_conditional_bound_says_so(tmp_path):
    (tmp_path / "wrapped.py").write_text(
        "import torch\n"
        "class Wrapped(torch.nn.Sequential):\n"
        "    def __init__(self, input_shape, inner):\n"
        "        super().__init__(inner)\n"
    )
    (tmp_path / "encoder").mkdir()
    (tmp_path / "encoder" / "wrapped.yaml").write_text(
        "_target_: wrapped.Wrapped\n"
        "inner: {_target_: infogap.encoders.vae.GaussianEncoder, input_shape: [784], hidden: []}\n"
    )
    keys = ("encoder=wrapped,plain", "objective=vib,ceb", "seed=0,1", "label_noise=1")
    run(tmp_path, "-cd", ".", *keys, *TINY[1:], "shifts=[clean]", "output_dir=out")
    results = infogap.read_results(tmp_path / "out").fillna({"mi_bound_of": "", "objective": ""})
    bounds = dict(zip(results.objective, results.mi_bound_of, strict=True))
    assert bounds == {"": "", "vib": "I(X;U)", "ceb": "I(X;U|Y)"}
    assert results.risk.nunique() == 6
    assert results.accuracy.max() < 0.25
