"""Overrides to checked variants, with no data read."""

import subprocess
import sys

import pytest
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from infogap.cli.configs import CONF_DIR, hydra_errors, quote
from infogap.errors import InputError
from infogap.sweep.config.command_line import CommandLine
from infogap.sweep.config.grid import Grid


@pytest.fixture(scope="module")
def variants():
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        grid = Grid(GlobalHydra.instance().config_loader())

        def expand(*arguments):
            with hydra_errors():
                return grid.variants(list(arguments))

        yield expand


def test_the_paper_is_186_models(variants):
    paper = variants("experiment=paper")
    assert sum(len(variant.points) for variant in paper) == 186
    assert [(v.data.name, v.name) for v in paper if v.config["measure"]["theorem"]] == [
        ("cifar10", "vae")
    ]
    assert sum(len(variant.points) for variant in variants("experiment=paper_mnist")) == 93


def test_the_command_line_overrides_every_grid(variants):
    paper = variants("experiment=paper", "seed=7", "epochs=3")
    assert {seed for variant in paper for _, seed in variant.points} == {7}
    assert {variant.config["epochs"] for variant in paper} == {3}


def test_log_ranges_hit_the_decades_exactly(variants):
    (variant,) = variants("lambda=0,log:1e-5:1:11", "seed=range(1)")
    weights = [weight for weight, _ in variant.points]
    assert weights[0] == 0
    assert weights[1::2] == [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1]
    assert weights[2] == pytest.approx(10**-4.5)


def test_a_key_reaches_the_encoders_that_have_it(variants):
    vae, rbm = variants("encoder=[vae,rbm]", "encoder.k=3")
    assert "k" not in vae.config["encoder"]
    assert rbm.config["encoder"]["k"] == 3


def test_an_average_takes_the_precisions_that_keep_float32_weights(variants):
    assert len(variants("average=0.9", "trainer.precision=32,32-true,bf16,16,bf16-mixed")) == 5


def test_no_flag_ends_the_process_that_parses_it():
    assert CommandLine.parse(["--version"]).only_prints
    with pytest.raises(InputError, match="--config-dir/-cd: expected one argument"):
        CommandLine.parse(["--config-dir"])


def test_conv_has_its_own_epochs_unless_they_are_given(variants):
    assert variants("encoder=conv")[0].config["epochs"] < 200
    assert variants("encoder=conv", "epochs=200")[0].config["epochs"] == 200


def test_a_field_that_follows_lambda_splits_the_pack(variants):
    found = variants("lambda=0.1,0.2", "encoder.lr=${lambda}")
    assert [(v.config["encoder"]["lr"], v.points) for v in found] == [
        (0.1, [(0.1, 0)]),
        (0.2, [(0.2, 0)]),
    ]


@pytest.mark.parametrize("name", ["données.csv", "My Data (1).csv", "a,b.csv", "it's [1]=2.csv"])
def test_paths_and_labels_stay_text(variants, name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / name).touch()
    (variant,) = variants(
        "dataset=table",
        f"dataset.path=~/{name}",
        "dataset.label=2024",
        "dataset.ignore=[âge (y),007]",
        f"dataset.shifted={{later:~/{name}}}",
    )
    dataset, path = variant.data.dataset, str(tmp_path / name)
    assert (dataset["path"], dataset["shifted"]) == (path, {"later": path})
    assert (dataset["label"], dataset["ignore"]) == ("2024", ["âge (y)", "007"])


@pytest.mark.parametrize("text", ["", "a'b", "c:\\d\\", "\\'", "${x}", "\\${x}", "é, [1]"])
def test_quoted_text_survives_hydra_and_omegaconf(text):
    value = OverridesParser.create().parse_override(f"key={quote(text)}").value()
    assert OmegaConf.create({"key": value}).key == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lamda=1", "'lamda'. Did you mean lambda"),
        ("+lamda=1", "'lamda'. Did you mean lambda"),
        ("encoder=vea", "Choose from: conv, lognormal, plain, rbm, vae"),
        ("encoder=vae,nope", "'nope'"),
        ("experiment=papr", "Did you mean paper"),
        ("encoder.k=2", "'encoder.k'.*encoder.units"),
        ("gap.m=2", "gap.delta, gap.n"),
        *(
            (f"lambda={bad}", "lambda must be")
            for bad in ("abc", "nan", "inf", "-1", "true", "1,-1", "[]", "null")
        ),
        *(
            (f"lambda=log:{bad}", "log:a:b:n")
            for bad in ("0:1:3", "1:2", "1:2:1", "1:2:x", "1:inf:3")
        ),
        ("lambda=1e-5 lambda=1e-4", "given twice"),
        ("lambda=interval(0,1)", "list the values"),
        ("lambda=logspace(1,2)", "Unknown function 'logspace'"),
        ("lambda", "key=value"),
        ("seed=1.5", "seed must be"),
        ("seed=range(1000000000)", "limit of 50,000"),
        ("seed=range(300) lambda=log:1e-3:1:300", "limit of 50,000"),
        ("seed=range(0,5,0)", "Cannot sweep seed"),
        ("xseed=1", "Unknown key 'xseed'"),
        ("encoder={a:1}", "Unknown encoder"),
        ("epochs=0", "epochs must be"),
        ("batch_size=true", "batch_size must be"),
        ("precision=16", "one of auto, 32"),
        ("encoder.hidden=512", r"such as \[512\]"),
        ("encoder.lr=0", "encoder.lr must be"),
        ("encoder=rbm encoder.training.momentum=1", "momentum must be"),
        ("objective=vibb", "Choose from: ceb, nib, vib"),
        ("objective.label_smoothing=1", "label_smoothing must be"),
        ("optimizer.momentum=0.5", "'optimizer.momentum'.*optimizer.betas"),
        ("optimizer.betas=[0.9]", "two numbers"),
        ("+optimizer.lr=1", "Set encoder.lr"),
        ("+scheduler.gamma=0.5", "scheduler._target_ must be"),
        ("average=1", "a decay"),
        *(
            (f"average=0.9 trainer.precision={it}", "average needs float32")
            for it in ("bf16-true", "16-true", "64")
        ),
        ("early_stopping=maybe", "one of auto, true, false"),
        ("augment=[rotat]", "augment: there is no shift"),
        ("augment=[class_balance]", "picks test samples"),
        ("label_noise=2", "label_noise must be"),
        ("decoder.hidden=3", "list of widths"),
        ("encoder=plain encoder.dropout=0.5 encoder.hidden=[]", "needs a hidden layer"),
        ("trainer.devices=2", "Set devices"),
        ("trainer.max_epochs=2 epochs=3", "the same setting"),
        ("+callbacks.mine.patience=3", "callbacks.mine._target_ must be"),
        ("module=mine", "Unknown module"),
        ("gap.delta=1", "gap.delta"),
        ("measure.draws=0", "measure.draws"),
        ("gap=3", "gap must be"),
        ("shifts=[rotat]", "rotate"),
        ("dataset=table", "dataset.path"),
        ("devices=0,1", "devices must be"),
        ("devices=1,2", "cannot be swept"),
        ("accelerator=tpu", "one of auto, cpu, gpu"),
        ("logger.project=x", "needs logger=wandb"),
        ("logger=wandb logger.project=a/b", "project's name"),
        ("epochs=${nothing}", "nothing"),
    ],
)
def test_a_wrong_key_or_value_gets_one_line(variants, arguments, message):
    with pytest.raises(InputError, match=message) as caught:
        variants(*arguments.split())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["-m", "lambda=1,-1"], 2, "error: lambda must be"),
        (["--bogus"], 2, "error: Unknown option --bogus"),
        (["hydra/launcher=nope"], 2, "error: "),
        (["hydra.job.chdir=true"], 2, "hydra.job.chdir would have no effect"),
        (["hydra.run.dir=a/${seed}", "seed=0,1"], 2, "one for the whole sweep"),
        (["--config-name=survey"], 2, "error: "),
        (["optimizer._target_=a.B", "trainer.c=1", "--cfg=job"], 0, "c: 1\nmodule"),
        (["--help"], 0, "lambda=1e-3"),
        (["-m", "output_dir=é (1)", "--cfg", "job"], 0, "output_dir: é (1)"),
    ],
)
def test_the_command_answers_without_pytorch_and_writes_nothing(
    arguments, status, expected, tmp_path
):
    command = [sys.executable, "-X", "importtime", "-m", "infogap.run", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imports = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    errors = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    assert done.returncode == status
    assert "hydra" in imports
    assert "torch" not in imports
    assert len(errors) == (status != 0)
    assert expected in done.stdout + "".join(errors)
    assert not list(tmp_path.iterdir())
