"""Divergence, memory, users' encoders and objectives, resuming, and rounding."""

import weakref
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from fits import MEMBERS, SHAPE, X, assert_same, own_recipe, recipe, train
from torch import distributions, nn

from infogap.encoders.vae import GaussianEncoder
from infogap.engine.pack import Pack
from infogap.errors import InputError
from infogap.laws import Gaussian, Mixture
from infogap.training import checkpoint, pack_runner
from infogap.training.checkpoint import Checkpoints, StoppedError, flatten_state, unflatten_state
from infogap.training.recipe import Member, Watch
from infogap.training.trial import footprint


def stock(chosen, members, **settings):
    size = replace(footprint(chosen, X), needs_stock="it is tested", packable=False)
    return train(chosen, members, size=size, **settings)


@pytest.mark.parametrize(
    "choice", ["encoder=lognormal", "encoder=rbm", "early_stopping=true", "callbacks=patience"]
)
def test_a_member_that_diverges_fails_and_harms_no_other(choice):
    x = X.clone()
    x[89] = torch.inf  # only the third member trains on this row
    healthy, harmed = (train(recipe(choice), MEMBERS[1:], x=it) for it in (X, x))
    assert [fitted.failure is None for fitted in harmed] == [True, False, True]
    assert "not finite in epoch 1" in harmed[1].failure
    for position in (0, 2):
        assert_same(harmed[position].model, healthy[position].model, tolerance=0)


def test_a_pack_that_runs_out_of_memory_is_split(monkeypatch):
    wholes, sizes, failed = train(recipe()), [], []

    def small_pack(models, device):
        assert all(pack() is None for pack in failed)
        sizes.append(len(pack := Pack(models, device)))
        if len(pack) > 2:
            failed.append(weakref.ref(pack))
            torch.empty(2**60, dtype=torch.uint8)
        return pack

    monkeypatch.setattr(pack_runner, "Pack", small_pack)
    for fitted, whole in zip(train(recipe()), wholes, strict=True):
        assert_same(fitted.model, whole.model)
    assert sizes == [4, 2, 2]


class Own(nn.Module):
    """A user's encoder, with one habit."""

    def __init__(self, habit):
        super().__init__()
        self.habit, self.calls = habit, 0
        extra = nn.BatchNorm1d(6) if "norm" in habit else nn.Dropout(0.5 * (habit == "dropout"))
        self.first = nn.Conv2d(2, 4, 3)
        self.net = nn.Sequential(nn.Flatten(), nn.Linear(16, 6), extra)
        self.register_buffer("centre", torch.zeros(()))
        self.unused = nn.Parameter(torch.ones(1))
        self.frozen = nn.Parameter(torch.ones(1), requires_grad=False)
        if habit == "frozen_norm":
            extra.requires_grad_(False).eval()
        if habit == "channels_last":
            self.to(memory_format=torch.channels_last)
        if habit == "transposed":
            self.net[1].weight = nn.Parameter(self.net[1].weight.detach().T.contiguous().T)

    def train(self, mode=True):
        super().train(mode)
        self.net[2].training &= self.habit != "norm_frozen_by_train"
        return self

    def forward(self, x):
        if self.habit == "numpy":
            x = torch.from_numpy(np.sqrt(x.numpy()))
        if self.habit == "average" and self.training:
            self.centre = 0.5 * self.centre + 0.5
        if self.habit == "counter":
            self.calls += 1
        if self.habit == "branch" and x.mean() > 0.5:
            x = 1 - x
        mean, scale = (self.net(self.first(torch.cat([x, x * x], 1))) * self.frozen).chunk(2, 1)
        if self.habit == "binary":
            return distributions.Bernoulli(logits=4 * mean)
        if self.habit == "tensor":
            return mean
        return distributions.Independent(distributions.Normal(mean, scale.sigmoid()), 1)


PACKED = ["plain", "binary", "tensor", "average", "channels_last", "transposed"]
PACKED += ["batch_norm", "frozen_norm", "norm_frozen_by_train"]


@pytest.mark.parametrize("habit", [*PACKED, "dropout", "numpy", "counter", "branch"])
def test_an_own_encoder_is_packed_where_it_can_be_and_trains_as_lightning_would(habit):
    chosen = own_recipe(partial(Own, habit))
    size, before = footprint(chosen, X), torch.get_rng_state()
    assert size.packable == (habit in PACKED)
    assert (size.needs_stock is None) == (habit in [*PACKED, "dropout"])
    fitted, (expected,) = train(chosen, MEMBERS[1:3], size=size)[0], stock(chosen, MEMBERS[1:2])
    assert torch.equal(before, torch.get_rng_state())
    # Batch norm leaves the bias before it a gradient of pure rounding, which Adam scales up.
    assert_same(fitted.model, expected.model, 1e-7 if habit == "batch_norm" else 1e-9)
    encoder, start = fitted.model.encoder, chosen.start(0, 0).double().encoder
    assert not torch.allclose(encoder.first.weight, start.first.weight)
    assert encoder.frozen == encoder.unused == 1
    if habit == "average":
        assert encoder.centre == 1 - 0.5**21
    if "norm" in habit:
        assert encoder.net[2].num_batches_tracked == (21 if habit == "batch_norm" else 0)
        assert encoder.net[2].running_mean.any() == (habit == "batch_norm")


class WithPrior(GaussianEncoder):
    def __init__(self, shape, wrap=lambda law: law):
        super().__init__(SHAPE, units=20, hidden=[])
        self.centres, self.wrap = nn.Parameter(torch.randn(shape)), wrap

    def prior(self):
        return self.wrap(Gaussian(self.centres, torch.zeros_like(self.centres)))


@pytest.mark.parametrize("shape", [(20, 1), (20, 20), (3, 20), (5, 1)])
def test_a_prior_that_would_broadcast_over_the_batch_is_refused(shape):
    with pytest.raises(InputError, match="prior has the shape"):
        train(own_recipe(partial(WithPrior, shape)))


def test_a_mixture_prior_is_trained_in_a_pack():
    chosen = own_recipe(partial(WithPrior, (4, 20), partial(Mixture, torch.zeros(4).double())))
    assert footprint(chosen, X).packable
    fitted = train(chosen)[1]
    assert_same(fitted.model, stock(chosen, MEMBERS[1:2])[0].model)
    assert not torch.allclose(
        fitted.model.encoder.centres.float(), chosen.start(0, 0).encoder.centres
    )


class Centres(nn.Module):
    def __init__(self, classes, units, masked):
        super().__init__()
        self.centres, self.masked = nn.Parameter(torch.zeros(classes, units)), masked

    def forward(self, terms):
        distances = (terms.code - self.centres[terms.y]).square().sum(1)
        return (
            terms.cross_entropy
            + terms.beta * (distances[terms.y > 0] if self.masked else distances).mean()
        )


@pytest.mark.parametrize("masked", [False, True])
def test_an_own_objective_sees_the_labels_and_its_parameters_are_trained(masked):
    chosen = own_recipe(partial(Own, "plain"), objective=partial(Centres, masked=masked))
    assert footprint(chosen, X).packable != masked
    idle, trained = train(chosen, MEMBERS[:2])
    assert not idle.model.objective.centres.any()
    assert trained.model.objective.centres.any(1).tolist() == [not masked, True, True]


def test_an_objective_must_return_one_number():
    with pytest.raises(InputError, match=r"one number, not of shape \[5\]"):
        footprint(own_recipe(partial(Own, "plain"), objective=lambda terms: terms.kls), X)


RICH = "optimizer=adamw average=0.7 early_stopping=true augment=[translate] encoder.lr=0.1"


@pytest.mark.parametrize(
    ("choice", "stops"),
    [
        ("encoder=rbm encoder.training.start_epochs=1", 22),
        (f"{RICH} scheduler=cosine objective=ceb objective.warmup_epochs=2", 6),
        ("dropout", 6),
    ],
)
def test_a_pack_that_stops_at_any_block_resumes_bit_for_bit(choice, stops, tmp_path, monkeypatch):
    monkeypatch.setattr("infogap.engine.batches.BLOCK_SAMPLES", 40)
    is_own = choice == "dropout"
    chosen = own_recipe(partial(Own, choice), 3) if is_own else recipe(f"{choice} epochs=3")
    members, x = MEMBERS[:1] if is_own else MEMBERS[1:3], X.float()
    run = partial(train, chosen, members, x=x, size=footprint(chosen, x))
    for _ in range(stops):
        with pytest.raises(StoppedError):
            run(watch=Watch(Checkpoints(tmp_path, lambda: True)))
    resumed = run(watch=Watch(Checkpoints(tmp_path, lambda: True)))
    for fitted, expected in zip(resumed, run(), strict=True):
        assert_same(fitted.model, expected.model, tolerance=0)
        assert fitted.curves == expected.curves


@pytest.mark.parametrize(
    "choice",
    [
        f"{RICH} scheduler._target_=torch.optim.lr_scheduler.ReduceLROnPlateau "
        "scheduler.patience=0",
        "encoder.lr=0.1 callbacks=patience callbacks.patience.min_delta=9 "
        "callbacks.patience.patience=3 scheduler.milestones=[1,3] "
        "scheduler._target_=torch.optim.lr_scheduler.MultiStepLR",
        "scheduler=cosine scheduler.interval=step trainer.accumulate_grad_batches=2 "
        "trainer.max_steps=99",
    ],
)
def test_the_stock_runner_resumes_bit_for_bit_from_any_epoch(choice, tmp_path):
    chosen, stops = recipe(choice), 0
    run = partial(train, chosen, MEMBERS[2:3], x=X.float(), size=footprint(chosen, X))
    (expected,), resumed = run(), None
    while resumed is None:
        # An epoch has three batches, so each run stops in the middle of its second epoch.
        should_stop = iter([False] * 4 + [True]).__next__
        try:
            (resumed,) = run(watch=Watch(Checkpoints(tmp_path, should_stop)))
        except StoppedError:
            stops += 1
    assert (
        len(expected.curves["train"]["epoch"]) == stops + 1 == (4 if "min_delta" in choice else 7)
    )
    assert_same(resumed.model, expected.model, tolerance=0)
    assert resumed.curves == expected.curves


class StopAtOnce(pl.Callback):
    def on_train_epoch_end(self, trainer, module):
        trainer.should_stop |= trainer.current_epoch == 0


@pytest.mark.parametrize(
    "choice",
    [
        "callbacks.stop._target_=pytorch_lightning.StopAtOnce trainer.min_epochs=2",
        "callbacks.prune._target_=pytorch_lightning.callbacks.ModelPruning "
        "callbacks.prune.pruning_fn=l1_unstructured",
    ],
)
def test_what_lightnings_checkpoint_lacks_is_not_lost_by_a_stop(choice, tmp_path, monkeypatch):
    monkeypatch.setattr(pl, "StopAtOnce", StopAtOnce, raising=False)
    chosen = recipe(f"{choice} epochs=3")
    run = partial(train, chosen, MEMBERS[2:3], size=footprint(chosen, X))
    with pytest.raises(StoppedError):
        run(watch=Watch(Checkpoints(tmp_path, iter([False] * 4 + [True]).__next__)))
    assert_same(run(watch=Watch(Checkpoints(tmp_path)))[0].model, run()[0].model, tolerance=0)


def test_a_trainers_state_is_kept_without_pickle():
    tensors = [torch.tensor(1.5).bfloat16(), torch.ones(0, 2), torch.eye(3).bool().T[1:]]
    plain = {0: (1, [None, "a"]), "steps": Counter([3, 3]), "least": float("inf"), "seen": {1}}
    restored = unflatten_state(flatten_state([tensors, plain]))
    torch.testing.assert_close(restored[0], tensors)
    assert repr(restored[1]) == repr(plain)
    with pytest.raises(InputError, match="cannot hold a function"):
        flatten_state({"hook": lambda: 0})


WIDE = "encoder.units=128 encoder.hidden=[128] encoder.lr=1e-3"


@pytest.fixture
def bfloat16(monkeypatch):
    """As on a CPU that has the instructions. Elsewhere PyTorch emulates them."""
    monkeypatch.setattr(pack_runner, "has_fast_bfloat16", lambda device: True)


@pytest.mark.usefixtures("bfloat16")
@pytest.mark.parametrize("name", ["vae", "lognormal", "rbm", "own"])
def test_only_an_encoder_that_tolerates_it_is_rounded(name):
    """On photographs, rounded products cost the RBM a third of its information."""
    if name == "own":
        chosen = own_recipe(lambda: nn.Sequential(GaussianEncoder(SHAPE, 128, [128])), 1)
    else:
        chosen = recipe(
            f"encoder={name} epochs=1 {'encoder.units=1024' if name == 'rbm' else WIDE}"
        )
    auto, full = (
        train(replace(chosen, bfloat16=it), MEMBERS[:1], x=X.float())[0] for it in (True, False)
    )
    is_rounded = not torch.equal(auto.model.decoder.weight, full.model.decoder.weight)
    assert is_rounded == auto.bfloat16 == (name in ("vae", "lognormal"))
    assert not full.bfloat16


@pytest.mark.usefixtures("bfloat16")
@pytest.mark.parametrize(
    ("choice", "members"),
    [
        ("", MEMBERS[:1]),
        ("optimizer=adamw optimizer.weight_decay=5 scheduler=cosine average=0.5", MEMBERS[1:3]),
    ],
)
def test_the_compiled_adam_trains_alike_and_resumes_bit_for_bit(
    choice, members, tmp_path, monkeypatch
):
    chosen = recipe(f"{WIDE} epochs=2 {choice}")
    run = partial(train, chosen, members, x=X.float())
    plain = run()
    monkeypatch.setattr("infogap.engine.stepper.FEWEST_UPDATES", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    whole = run()
    with pytest.raises(StoppedError):
        run(watch=Watch(Checkpoints(tmp_path, lambda: True)))
    resumed = run(watch=Watch(Checkpoints(tmp_path)))
    for member, *fits in zip(members, plain, whole, resumed, strict=True):
        assert_same(fits[2].model, fits[1].model, tolerance=0)
        start = chosen.start(0, member.seed).encoder.mean.weight
        expected, moved = (fitted.model.encoder.mean.weight - start for fitted in fits[:2])
        assert 0 < (moved - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.usefixtures("bfloat16")
def test_a_short_batch_in_float32_leaves_no_rounded_weight_stale(tmp_path, monkeypatch):
    """A stale one would be made anew on resuming. Only the full batches reach this size."""
    monkeypatch.setattr("infogap.engine.recording.kernels.SMALLEST_BFLOAT16_PRODUCT", 20 * 16)
    monkeypatch.setattr("infogap.engine.stepper.FEWEST_UPDATES", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    run = partial(train, recipe("encoder=conv epochs=2"), MEMBERS[:1], x=X.float())
    with pytest.raises(StoppedError):
        run(watch=Watch(Checkpoints(tmp_path, lambda: True)))
    (resumed,), (whole,) = run(watch=Watch(Checkpoints(tmp_path))), run()
    assert_same(resumed.model, whole.model, tolerance=0)


def test_checkpoints_are_written_without_being_asked(tmp_path, monkeypatch):
    assert checkpoint.SECONDS_BETWEEN_CHECKPOINTS < 60
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    train(recipe(), MEMBERS[:1], watch=Watch(Checkpoints(tmp_path)))
    (file,) = tmp_path.iterdir()
    with np.load(file) as saved:
        assert saved["train/blocks_done"] == 7


def test_indices_outside_the_data_are_refused():
    with pytest.raises(InputError, match="indices"):
        train(recipe(), [Member(0, 0, torch.tensor([120]), torch.tensor([0]))])
