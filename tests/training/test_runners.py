"""The pack runner against the stock runner, and both against plain PyTorch loops."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from fits import CLASSES, MEMBERS, SHAPE, VALIDATION, X, Y, assert_same, jitter, recipe, train
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from torch import distributions, optim
from torch.nn.functional import cross_entropy
from torch.optim import lr_scheduler, swa_utils
from torch.utils.data import DataLoader, TensorDataset

from infogap.encoders.rbm import RBM
from infogap.encoders.vae import GaussianEncoder
from infogap.seeding import stream
from infogap.training.rbm import RBMModule
from infogap.training.recipe import Data, kept_epoch
from infogap.training.trial import footprint
from infogap.training.validation import validation_noise
from infogap.training.variational import VariationalModule

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
ALL_AT_ONCE = (
    "objective=ceb objective.label_smoothing=0.1 objective.warmup_epochs=3 optimizer=adamw "
    "scheduler=cosine average=0.6 early_stopping=true augment=[translate] decoder.hidden=[4]"
)
CHOICES = [
    "encoder=vae",
    "encoder=lognormal",
    "encoder=conv",
    "encoder=rbm encoder.k=2",
    "encoder=rbm encoder.training.start_momentum=0 decoder.hidden=[4]",
    "encoder=plain encoder.dropout=0.3 encoder.hidden=[7,6] early_stopping=true",
    "encoder=lognormal objective=ceb optimizer=adamw optimizer.weight_decay=0.5",
    "objective=nib optimizer.weight_decay=0.1 optimizer.betas=[0.5,0.9] scheduler=step "
    "scheduler.step_size=2",
    "optimizer=sgd optimizer.weight_decay=0.1 optimizer.nesterov=true scheduler=cosine",
    "encoder=plain optimizer=sgd optimizer.momentum=0 average=0.9",
    "encoder.softplus_shift=-1 encoder.input_range=[-1,1] encoder.init=xavier decoder.init=xavier",
    ALL_AT_ONCE,
]
MEMBER = MEMBERS[2]
YES_NO = ("true", "false")


def schedule_in_float32(monkeypatch):
    """Both runners then get the rates that a GPU's fused optimiser can read."""
    step = torch.optim.lr_scheduler.LRScheduler.step

    def rounded_step(scheduler):
        step(scheduler)
        for group in scheduler.optimizer.param_groups:
            group["lr"] = torch.tensor(group["lr"], dtype=torch.float32).item()

    monkeypatch.setattr(torch.optim.lr_scheduler.LRScheduler, "step", rounded_step)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("choice", CHOICES)
def test_a_member_of_a_pack_equals_the_same_job_under_a_stock_trainer(choice, device, monkeypatch):
    if device == "cuda":
        schedule_in_float32(monkeypatch)
    chosen = recipe(choice)
    size = footprint(chosen, X)
    assert size.packable
    packed = train(chosen, device=device, size=size)[2]
    (stock,) = train(chosen, [MEMBER], device, size=replace(size, needs_stock="it is tested"))
    assert_same(packed.model, stock.model)
    for stage, table in packed.curves.items():
        for name, values in table.items():
            assert stock.curves[stage][name] == pytest.approx(values, rel=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("choice", [*CHOICES[:4], ALL_AT_ONCE])
def test_a_job_alone_equals_the_same_job_in_a_pack(choice, device):
    mixed, one_seed, alone = (
        train(recipe(choice), members, device) for members in (MEMBERS, MEMBERS[:2], [MEMBER])
    )
    for fitted, packed in zip([*one_seed, *alone], mixed, strict=False):
        assert_same(fitted.model, packed.model)
        torch.testing.assert_close(fitted.curves, packed.curves)


def plain_batches(model, epoch, stage=0):
    stage = model.stages[stage]
    batches = Data(X).batches(recipe(), [MEMBER], stage.noise, stage.name)
    return [(X[rows[0]], Y[rows[0]], z[0]) for rows, _, z in batches.block(epoch, 0)]


def normal(mean, log_var):
    return distributions.Normal(mean, (log_var / 2).exp())


@pytest.mark.parametrize(
    "choice", ["encoder=vae", "encoder=lognormal", "encoder=conv", "objective=nib"]
)
def test_the_default_recipe_equals_a_plain_loop(choice):
    model = recipe(choice).start(0, MEMBER.seed).double()
    adam, power = optim.Adam(model.parameters(), 0.01), 2 if "nib" in choice else 1
    for epoch in range(7):
        means = 0
        for x, y, z in plain_batches(model, epoch):
            law = model.encoder(x)
            risk = cross_entropy(model.decoder(law.draw(z)), y)
            prior = normal(*model.prior().parameters)
            kl = distributions.kl_divergence(normal(*law.parameters), prior).sum(1).mean()
            adam.zero_grad()
            (risk + MEMBER.beta * kl**power).backward()
            adam.step()
            means += np.array([risk.item(), kl.item()]) * len(x) / 50
    fitted = train(recipe(choice))[2]
    assert_same(fitted.model, model)
    curves = fitted.curves["train"]
    assert [curves["cross_entropy"][-1], curves["kl"][-1]] == pytest.approx(means, rel=1e-6)


def test_every_piece_of_a_recipe_at_once_equals_a_plain_loop():
    chosen = recipe(f"{ALL_AT_ONCE} encoder.lr=0.1")
    model = chosen.start(0, MEMBER.seed).double()
    adamw = optim.AdamW(model.parameters(), 0.1, weight_decay=0.01)
    cosine = lr_scheduler.CosineAnnealingLR(adamw, 7)
    average = swa_utils.AveragedModel(model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.6))
    epochs, risks = [], []
    for epoch in range(7):
        for step, (x, y, z) in enumerate(plain_batches(model, epoch)):
            law = model.encoder(jitter(x, stream(MEMBER.seed, epoch, 0, step, "augment")))
            risk = cross_entropy(model.decoder(law.draw(z)), y, label_smoothing=0.1)
            prior = normal(*(by_class[y] for by_class in model.objective.priors))
            kl = distributions.kl_divergence(normal(*law.parameters), prior).sum(1).mean()
            adamw.zero_grad()
            (risk + MEMBER.beta * min(1, epoch / 3) * kl).backward()
            adamw.step()
            average.update_parameters(model)
        cosine.step()
        epochs.append(kept := deepcopy(average.module))
        losses = []
        for x, y in VALIDATION:
            law = kept.encoder(x)
            draws = [kept.decoder(law.draw(z)) for z in validation_noise(law)]
            losses += sum(cross_entropy(it, y, reduction="none") for it in draws) / len(draws)
        risks.append(sum(losses).item() / 30)
    fitted, best = train(chosen)[2], 3 + int(np.argmin(risks[3:]))
    assert best < 6
    assert fitted.curves["train"]["val_risk"] == pytest.approx(risks, rel=1e-9)
    assert kept_epoch(fitted.curves["train"]) == best + 1
    assert_same(fitted.model, epochs[best])


@pytest.mark.parametrize("runner", ["", "trainer.deterministic=false"])
def test_no_epoch_of_the_warm_up_is_kept(runner):
    text = f"encoder.lr=0.1 objective.warmup_epochs=6 {runner}"
    (kept,), (last,) = (train(recipe(f"{text} early_stopping={it}"), [MEMBER]) for it in YES_NO)
    table = kept.curves["train"]
    assert min(table["val_risk"]) < table["val_risk"][-1]
    assert kept_epoch(table) == 7
    assert_same(kept.model, last.model)


def test_a_fit_that_ends_within_its_warm_up_fails():
    text = "objective.warmup_epochs=6 early_stopping=true trainer.max_steps=4"
    assert "no epoch to keep" in train(recipe(text), [MEMBER])[0].failure


@pytest.mark.parametrize(
    "text",
    [
        "",
        "trainer.accumulate_grad_batches=2",
        "trainer.limit_train_batches=0.7",
        "trainer.max_steps=5",
    ],
)
def test_a_cosine_that_moves_at_every_step_ends_with_the_fit(text):
    (fitted,) = train(recipe(f"scheduler=cosine scheduler.interval=step {text}"), [MEMBER])
    cosine = fitted.model.trainer.lr_scheduler_configs[0].scheduler
    assert cosine.last_epoch == cosine.T_max == fitted.model.trainer.global_step


def test_dropout_drops_its_share_of_the_hidden_units_and_only_in_training():
    encoder = recipe("encoder=plain encoder.dropout=0.25").start(0, 0).encoder.double()
    uniform = torch.rand(120, 7, generator=stream("uniform"))
    expected = encoder.mean(encoder.body(X) * (uniform >= 0.25) / 0.75)
    torch.testing.assert_close(encoder(X, uniform), expected)
    assert not torch.equal(encoder(X), encoder(X))
    torch.testing.assert_close(encoder.eval()(X), encoder.mean(encoder.body(X)))


@pytest.mark.parametrize("head_momentum", [True, False])
def test_rbm_training_equals_a_plain_loop(head_momentum):
    chosen = recipe(f"encoder=rbm encoder.k=2 encoder.training.head_momentum={head_momentum}")
    model = chosen.start(0, MEMBER.seed).double()
    rbm, velocities = model.encoder.requires_grad_(False), {}

    def descend(parameter, gradient, momentum):
        velocities[parameter] = momentum * velocities.get(parameter, 0) - 0.01 * gradient
        parameter.data += velocities[parameter]

    for epoch in range(7):
        for x, _, z in plain_batches(model, epoch):
            v = v_k = x.flatten(1)
            p = p_k = torch.sigmoid(v @ rbm.weight.T + rbm.hidden_bias)
            for step in range(2):
                v_k = torch.sigmoid((z[:, step] < p_k).double() @ rbm.weight + rbm.visible_bias)
                p_k = torch.sigmoid(v_k @ rbm.weight.T + rbm.hidden_bias)
            momentum = 0.5 if epoch < 5 else 0.9
            decay = MEMBER.beta * rbm.weight
            descend(rbm.weight, (p_k.T @ v_k - p.T @ v) / len(v) + decay, momentum)
            descend(rbm.visible_bias, (v_k - v).mean(0), momentum)
            descend(rbm.hidden_bias, (p_k - p).mean(0), momentum)
    for epoch in range(18):
        for x, y, z in plain_batches(model, epoch, stage=1):
            risk = cross_entropy(model.decoder((z < rbm(x).probabilities).double()), y)
            head = list(model.decoder.parameters())
            for parameter, gradient in zip(head, torch.autograd.grad(risk, head), strict=True):
                descend(parameter, gradient, head_momentum * (0.5 if epoch < 5 else 0.9))
    fitted = train(chosen)[2]
    assert_same(fitted.model, model)
    assert len(fitted.curves["rbm"]["reconstruction_error"]) == 7
    assert len(fitted.curves["train"]["kl"]) == 18


@pytest.mark.parametrize(
    ("choice", "reason"),
    [
        ("optimizer._target_=torch.optim.RMSprop optimizer.alpha=0.5", "only Adam"),
        ("+optimizer.amsgrad=true", "only Adam"),
        ("scheduler._target_=torch.optim.lr_scheduler.ReduceLROnPlateau", "follows a metric"),
        ("scheduler=cosine scheduler.interval=step", "every step"),
        ("trainer.gradient_clip_val=1", "trainer settings"),
        ("callbacks=patience", "callbacks"),
        (
            "scheduler._target_=torch.optim.lr_scheduler.OneCycleLR scheduler.max_lr=0.1 "
            "scheduler.total_steps=7",  # which moves Adam's betas too
            "only Adam",
        ),
    ],
)
def test_what_a_pack_cannot_do_trains_under_the_stock_runner(choice, reason):
    size = footprint(recipe(choice), X)
    assert reason in size.needs_stock
    (fitted,) = train(recipe(choice), [MEMBER], size=size)
    assert fitted.curves["train"]["cross_entropy"][-1] < fitted.curves["train"]["cross_entropy"][0]


@pytest.mark.filterwarnings("ignore")  # what a stock Trainer says of its machine
@pytest.mark.parametrize("family", ["vae", "rbm"])
def test_a_module_trains_under_anyones_trainer_with_lightnings_callbacks(family, tmp_path):
    torch.manual_seed(0)
    if family == "rbm":
        module = RBMModule(RBM(SHAPE, 30), SHAPE, CLASSES, rbm_epochs=2)
    else:
        module = VariationalModule(GaussianEncoder(SHAPE, 5, [7]), SHAPE, CLASSES)
    start, loader = deepcopy(module.state_dict()), DataLoader(TensorDataset(X.float(), Y), 40)
    stopping = EarlyStopping("val_risk", min_delta=10, patience=3)
    saving = ModelCheckpoint(tmp_path, monitor="val_accuracy", mode="max")
    trainer = Trainer(accelerator="cpu", max_epochs=9, logger=False, callbacks=[stopping, saving])
    trainer.fit(module, loader, loader)
    assert trainer.current_epoch == 4
    assert torch.load(saving.best_model_path)["state_dict"].keys() == start.keys()
    assert not any(torch.equal(start[name], it) for name, it in module.state_dict().items())
