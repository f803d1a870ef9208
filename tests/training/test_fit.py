"""Packs against the same job alone, and against plain PyTorch loops."""

import weakref
from functools import partial

import numpy as np
import pytest
import torch
from torch import distributions, nn
from torch.nn.functional import cross_entropy

from infogap.encoders.classifier import Classifier
from infogap.encoders.conv import ConvEncoder
from infogap.encoders.lognormal import LogNormalEncoder
from infogap.encoders.rbm import RBM
from infogap.encoders.vae import GaussianEncoder
from infogap.engine.batches import Batches, Noise
from infogap.errors import InputError
from infogap.laws import Bernoulli, Gaussian
from infogap.seeding import stream
from infogap.training import checkpoint
from infogap.training.checkpoint import Checkpoint, StoppedError
from infogap.training.fit import Member, Schedule, fit
from infogap.training.sizing import footprint
from infogap.training.stage import PackCallback

SHAPE, CLASSES = (1, 4, 4), 3
X = torch.rand(90, *SHAPE, generator=stream("x"), dtype=torch.float64)
Y = X.flatten(1)[:, :CLASSES].argmax(1)
ENCODERS = {
    "vae": partial(GaussianEncoder, units=5, hidden=[7]),
    "lognormal": partial(LogNormalEncoder, units=5, hidden=[7]),
    "rbm": partial(RBM, units=5, k=2),
    "conv": partial(ConvEncoder, units=5, hidden=[3]),
}
# Two full batches and a short one in each epoch, for 21 steps. The momentum changes on the way.
SCHEDULE = Schedule(epochs=7, batch_size=20, lr=0.01)
MEMBERS = [
    Member(0.0, 0, torch.arange(50)),
    Member(0.1, 0, torch.arange(50)),
    Member(0.1, 1, torch.arange(40, 90)),
    Member(0.01, 0, torch.arange(10, 60)),
]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def train(encoder, members, schedule=SCHEDULE, device="cpu", x=X, callbacks=()):
    device = torch.device(device)
    return fit(
        encoder, x, Y, members, schedule, classes=CLASSES, device=device, callbacks=callbacks
    )


def assert_same(model, other, tolerance=1e-9):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), atol=tolerance, rtol=0)


class PackSizes(PackCallback):
    def __init__(self, largest=99):
        self.sizes, self.largest, self.failed = [], largest, []

    def on_pack_start(self, stages):
        super().on_pack_start(stages)
        assert all(pack() is None for pack in self.failed)
        self.sizes.append(len(stages[0].fit.pack))
        if self.sizes[-1] > self.largest:
            self.failed.append(weakref.ref(stages[0].fit.pack))
            torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ENCODERS)
def test_a_job_alone_equals_the_same_job_in_a_pack(name, device):
    sizes = PackSizes()
    mixed = train(ENCODERS[name], MEMBERS, device=device, callbacks=[sizes])
    one_seed = train(ENCODERS[name], MEMBERS[:2], device=device)
    assert sizes.sizes == [4]
    for position in (1, 2):
        (alone,) = train(ENCODERS[name], [MEMBERS[position]], device=device)
        assert_same(alone.model, mixed[position].model)
        torch.testing.assert_close(alone.curves, mixed[position].curves)
    for packed, other in zip(one_seed, mixed, strict=False):
        assert_same(packed.model, other.model)


def plain_batches(member, epoch, noise, purpose, device):
    x, y = X.to(device), Y.to(device)
    batches = Batches(x, y, member.indices[None], [member.seed], 20, noise, purpose)
    return [(x[rows[0]], y[rows[0]], z[0]) for rows, z in batches.block(epoch, 0)]


def as_torch(law):
    return distributions.Normal(law.mean, (law.log_var / 2).exp())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["vae", "lognormal", "conv"])
def test_variational_training_equals_a_plain_loop(name, device):
    member = MEMBERS[2]
    model = Classifier.seeded(ENCODERS[name], SHAPE, CLASSES, member.seed).to(device).double()
    adam = torch.optim.Adam(model.parameters(), SCHEDULE.lr)
    for epoch in range(SCHEDULE.epochs):
        means = 0
        for x, y, z in plain_batches(
            member, epoch, Noise(Gaussian.fill_noise, (5,)), "train", device
        ):
            law = model.encoder(x)
            risk = cross_entropy(model.decoder(law.draw(z)), y)
            kl = distributions.kl_divergence(as_torch(law), as_torch(model.prior())).sum(1).mean()
            adam.zero_grad()
            (risk + member.weight * kl).backward()
            adam.step()
            means += np.array([risk.item(), kl.item()]) * len(x) / 50
    fitted = train(ENCODERS[name], MEMBERS, device=device)[2]
    assert_same(fitted.model, model.cpu())
    curves = fitted.curves["train"]
    assert [curves["cross_entropy"][-1], curves["kl"][-1]] == pytest.approx(means, rel=1e-6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("head_momentum", [True, False])
def test_rbm_training_equals_a_plain_loop(head_momentum, device):
    member = MEMBERS[2]
    model = Classifier.seeded(ENCODERS["rbm"], SHAPE, CLASSES, member.seed).to(device).double()
    rbm, velocities = model.encoder.requires_grad_(False), {}

    def descend(parameter, gradient, momentum):
        velocities[parameter] = momentum * velocities.get(parameter, 0) - 0.01 * gradient
        parameter.data += velocities[parameter]

    for epoch in range(7):
        for x, _, z in plain_batches(
            member, epoch, Noise(Bernoulli.fill_noise, (2, 5)), "rbm", device
        ):
            v = v_k = x.flatten(1)
            p = p_k = torch.sigmoid(v @ rbm.weight.T + rbm.hidden_bias)
            for step in range(2):
                v_k = torch.sigmoid((z[:, step] < p_k).double() @ rbm.weight + rbm.visible_bias)
                p_k = torch.sigmoid(v_k @ rbm.weight.T + rbm.hidden_bias)
            momentum = 0.5 if epoch < 5 else 0.9
            decay = member.weight * rbm.weight
            descend(rbm.weight, (p_k.T @ v_k - p.T @ v) / len(v) + decay, momentum)
            descend(rbm.visible_bias, (v_k - v).mean(0), momentum)
            descend(rbm.hidden_bias, (p_k - p).mean(0), momentum)
    for epoch in range(18):
        for x, y, z in plain_batches(
            member, epoch, Noise(Bernoulli.fill_noise, (5,)), "train", device
        ):
            risk = cross_entropy(model.decoder((z < rbm(x).probabilities).double()), y)
            head = list(model.decoder.parameters())
            for parameter, gradient in zip(head, torch.autograd.grad(risk, head), strict=True):
                descend(parameter, gradient, head_momentum * (0.5 if epoch < 5 else 0.9))
    schedule = Schedule(epochs=7, batch_size=20, lr=0.01, head_momentum=head_momentum)
    fitted = train(ENCODERS["rbm"], MEMBERS, schedule, device)[2]
    assert_same(fitted.model, model.cpu())
    assert len(fitted.curves["rbm"]["reconstruction_error"]) == 7
    assert len(fitted.curves["train"]["kl"]) == 18


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["vae", "lognormal", "rbm"])
def test_a_member_that_diverges_fails_and_harms_no_other(name, device):
    x = X.clone()
    x[89] = torch.inf  # only the third member trains on this row
    healthy = train(ENCODERS[name], MEMBERS, device=device)
    harmed = train(ENCODERS[name], MEMBERS, device=device, x=x)
    assert [fitted.failure is None for fitted in harmed] == [True, True, False, True]
    assert "diverged" in harmed[2].failure
    for position in (0, 1, 3):
        assert_same(harmed[position].model, healthy[position].model, tolerance=0)


def test_a_pack_that_runs_out_of_memory_is_split():
    sizes = PackSizes(largest=2)
    halves = train(ENCODERS["vae"], MEMBERS, callbacks=[sizes])
    assert sizes.sizes == [4, 2, 2]
    for fitted, whole in zip(halves, train(ENCODERS["vae"], MEMBERS), strict=True):
        assert_same(fitted.model, whole.model)


class Own(nn.Module):
    """A user's encoder, with one habit."""

    def __init__(self, input_shape, habit):
        super().__init__()
        self.habit, self.calls = habit, 0
        extra = {"batch_norm": nn.BatchNorm1d(6), "dropout": nn.Dropout()}.get(habit, nn.Identity())
        self.net = nn.Sequential(nn.Flatten(), nn.Linear(16, 6), extra)
        self.register_buffer("centre", torch.zeros(()))
        self.unused = nn.Parameter(torch.ones(1))
        self.frozen = nn.Parameter(torch.ones(1), requires_grad=False)

    def forward(self, x):
        if self.habit == "numpy":
            x = torch.from_numpy(np.sqrt(x.numpy()))
        if self.habit == "average":
            self.centre = 0.5 * self.centre + 0.5
        if self.habit == "counter":
            self.calls += 1
        if self.habit == "branch" and x.mean() > 0.5:
            x = 1 - x
        mean, scale = (self.net(x) * self.frozen).chunk(2, 1)
        if self.habit == "binary":
            return distributions.Bernoulli(logits=4 * mean)
        return distributions.Independent(distributions.Normal(mean, scale.sigmoid()), 1)


@pytest.mark.parametrize(
    ("habit", "packable", "replayable"),
    [
        ("plain", True, True),
        ("binary", True, True),
        ("batch_norm", True, True),
        ("average", True, True),
        ("dropout", False, True),
        ("numpy", False, False),
        ("counter", False, False),
        ("branch", False, False),
    ],
)
def test_an_own_encoder_is_packed_where_it_can_be_and_learns(habit, packable, replayable):
    encoder = partial(Own, habit=habit)
    start = Classifier.seeded(encoder, SHAPE, CLASSES, 0).double()
    size = footprint(start, X)
    assert (size.packable, size.replayable) == (packable, replayable)
    before = torch.get_rng_state()
    packed, (alone,) = train(encoder, MEMBERS[::2]), train(encoder, MEMBERS[:1])
    assert torch.equal(before, torch.get_rng_state())
    assert_same(packed[0].model, alone.model)
    assert not torch.allclose(
        alone.model.encoder.net[1].weight[:3], start.encoder.net[1].weight[:3]
    )
    assert alone.model.encoder.frozen == 1
    if habit == "average":  # once as the model is built, then at each of 21 steps
        assert packed[1].model.encoder.centre == 1 - 0.5**22
    if habit == "batch_norm":
        assert alone.model.encoder.net[2].num_batches_tracked == 21


@pytest.mark.parametrize("name", ["vae", "rbm", "dropout"])
def test_training_that_stops_at_any_block_resumes_bit_for_bit(name, tmp_path, monkeypatch):
    monkeypatch.setattr("infogap.engine.batches.BLOCK_SAMPLES", 40)
    encoder = ENCODERS.get(name) or partial(Own, habit=name)
    members = MEMBERS[:1] if name == "dropout" else MEMBERS[1:3]
    schedule, x = Schedule(epochs=2, batch_size=20, lr=0.01, start_epochs=1), X.float()
    whole = train(encoder, members, schedule, x=x)
    resumed, stops = None, 0
    while resumed is None:
        try:
            resumed = train(
                encoder, members, schedule, x=x, callbacks=[Checkpoint(tmp_path, lambda: True)]
            )
        except StoppedError:
            stops += 1
    assert stops == (14 if name == "rbm" else 4)
    for fitted, expected in zip(resumed, whole, strict=True):
        assert_same(fitted.model, expected.model, tolerance=0)
        assert fitted.curves == expected.curves


WIDE = {
    "vae": partial(GaussianEncoder, units=128, hidden=[128]),
    "lognormal": partial(LogNormalEncoder, units=128, hidden=[128]),
    "rbm": partial(RBM, units=1024),
    "own": lambda input_shape: nn.Sequential(GaussianEncoder(input_shape, 128, [128])),
}


@pytest.fixture
def bfloat16(monkeypatch):
    """As on a CPU that has the instructions. Elsewhere PyTorch emulates them."""
    monkeypatch.setattr("infogap.training.stage.has_fast_bfloat16", lambda device: True)


@pytest.mark.usefixtures("bfloat16")
@pytest.mark.parametrize("name", WIDE)
def test_only_an_encoder_that_tolerates_it_is_rounded(name):
    """On photographs, rounded products cost the RBM a third of its information."""
    auto, full = (
        train(WIDE[name], MEMBERS[:1], Schedule(1, 20, precision=precision), x=X.float())[0]
        for precision in ("auto", 32)
    )
    is_rounded = not torch.equal(auto.model.decoder.weight, full.model.decoder.weight)
    assert is_rounded == auto.bfloat16 == (name in ("vae", "lognormal"))
    assert not full.bfloat16


@pytest.mark.usefixtures("bfloat16")
@pytest.mark.parametrize("members", [MEMBERS[:1], MEMBERS[1:3]], ids=["alone", "packed"])
def test_the_compiled_adam_trains_alike_and_resumes_bit_for_bit(members, tmp_path, monkeypatch):
    run = partial(train, WIDE["vae"], members, Schedule(2, 20), x=X.float())
    plain = run()
    monkeypatch.setattr("infogap.engine.stepper.FEWEST_UPDATES", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    whole = run()
    with pytest.raises(StoppedError):
        run(callbacks=[Checkpoint(tmp_path, lambda: True)])
    resumed = run(callbacks=[Checkpoint(tmp_path)])
    for member, *fits in zip(members, plain, whole, resumed, strict=True):
        assert_same(fits[2].model, fits[1].model, tolerance=0)
        start = Classifier.seeded(WIDE["vae"], SHAPE, CLASSES, member.seed).encoder.mean.weight
        expected, moved = (fitted.model.encoder.mean.weight - start for fitted in fits[:2])
        assert 0 < (moved - expected).norm() < 1e-3 * expected.norm()


def test_checkpoints_are_written_without_being_asked(tmp_path, monkeypatch):
    assert checkpoint.SECONDS_BETWEEN_CHECKPOINTS < 60
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    train(ENCODERS["vae"], MEMBERS[:1], callbacks=[Checkpoint(tmp_path)])
    (file,) = tmp_path.iterdir()
    with np.load(file) as saved:
        assert saved["train/blocks_done"] == 7


def test_members_may_differ_in_size():
    members = [MEMBERS[0], Member(0.1, 0, torch.arange(3)), MEMBERS[1]]
    assert_same(
        train(ENCODERS["vae"], members)[1].model, train(ENCODERS["vae"], members[1:2])[0].model
    )


def test_indices_outside_the_data_are_refused():
    with pytest.raises(InputError, match="indices"):
        train(ENCODERS["vae"], [Member(0, 0, torch.tensor([90]))])
