"""A recorded step, after all of its rewriting, against the same step run as written."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from torch.nn.functional import batch_norm
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from infogap.engine.optimisers import SGD, Adam, MovingAverage
from infogap.engine.recording.replay import record
from infogap.engine.recording.rounded_weights import RoundedWeights
from infogap.seeding import stream


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=stream(*shape, seed))


def calls(step):
    graph = step.run.args[0].__self__.graph
    names = (node.target for node in graph.nodes if node.op.startswith("call"))
    return [getattr(name, "__name__", name) for name in names]


def random_program(seed, state):
    """Repeats, views, constants and writes in place, in any order, and the sum of all values."""
    constant = normal(4, 4, seed=seed)
    operations = [
        lambda a, b: a + b,
        lambda a, b: a + b,
        lambda a, b: a * 0.5,
        lambda a, b: a.sigmoid(),
        lambda a, b: a.double().float(),
        lambda a, b: a.T,
        lambda a, b: a.detach(),
        lambda a, b: a[:1].expand(4, 4) - b,
        lambda a, b: torch.cat(a.unsafe_chunk(2)[::-1]),
        lambda a, b: a.new_zeros(4, 4),
        lambda a, b: torch.ones_like(a),
        lambda a, b: constant.neg(),
        lambda a, b: a.add_(b.tanh()),
        lambda a, b: (a.unsafe_chunk(2)[1].mul_(0.5), a)[1],
        lambda a, b: (a.unbind()[2].add_(1), a)[1],
        lambda a, b: torch.add(b.tanh(), 1, out=a),
        lambda a, b: (a * 0.5).t_(),
        lambda a, b: (own := a.sigmoid().contiguous()).view(4, 4).mul_(2).t_() - own,
        lambda a, b: batch_norm(a, mean := a.new_zeros(4), a.new_ones(4), training=True) + mean,
        lambda a, b: torch.ops.aten.add.Scalar(a, 1, 2),
    ]
    total = torch.zeros(4, 4)

    def step(x):
        draw, values = random.Random(seed), [x.clone(), state]
        for _ in range(25):
            values.append(draw.choice(operations)(*draw.choices(values[-3:] + values[:2], k=2)))
        total.copy_(sum(value * (1 + position) for position, value in enumerate(values)))

    return step, total


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_replay_bit_for_bit(seed):
    states = normal(4, 4), normal(4, 4)
    (plain, expected), (step, total) = (random_program(seed, state) for state in states)
    replayed = record(step, [normal(4, 4, seed=1)], [states[1], total])
    for turn in range(3):
        for run, state in zip((plain, replayed), states, strict=True):
            run(normal(4, 4, seed=turn))
            state.mul_(0.9)  # as a schedule or a checkpoint would, between steps
        assert torch.equal(total, expected)
        assert torch.equal(*states)


def test_constants_repeats_and_views_of_the_state_cost_nothing():
    weight, out = normal(1, 3), torch.zeros(3)

    def step(x):
        scale = (weight.new_zeros(3) + 1).exp()
        out.copy_(x.sigmoid() * x.sigmoid() + scale * weight.squeeze(0))

    replayed = record(step, [normal(3)], [weight, out])
    assert calls(replayed) == ["sigmoid", "mul", "mul", "add", "copy_.default"]


def test_equal_random_calls_stay_apart():
    out = torch.zeros(2, 100)
    step = record(
        lambda x: out.copy_(torch.stack([x.bernoulli(), x.bernoulli()])), [out[0] + 0.5], [out]
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        step(torch.full([100], 0.5))
    assert not torch.equal(*out)


LAYOUTS = {
    "plain": lambda t: t,
    "transposed": lambda t: t.mT.contiguous().mT,
    "sliced": lambda t: t.repeat_interleave(2, -1)[..., ::2],
    "expanded": lambda t: t[..., :1, :].expand(t.shape),
}


@pytest.mark.parametrize("members", [(), (3,)])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_large_float32_products_keep_float32_precision(layout, members):
    left, right = normal(*members, 37, 200), normal(*members, 200, 150)
    out = torch.zeros(*members, 37, 150)
    step = record(lambda a, b: out.copy_(layout(a) @ layout(b)), [left * 0, right * 0], [out])
    step(left, right)
    assert ("_bmm" if members else "_mm") in calls(step)
    exact = layout(left).double() @ layout(right).double()
    assert (out - exact).norm() / exact.norm() < 1e-6


def test_the_exponential_errs_like_two_roundings_of_its_argument():
    z, out = torch.linspace(-80, 80, 10_001), torch.zeros(10_001)
    step = record(lambda z: out.copy_(z.exp()), [z], [out])
    step(z)
    assert "_exp" in calls(step)
    assert ((out / z.double().exp() - 1).abs() <= 2**-23 * (2 + z.abs())).all()


def rounding_step(weight, rounded, first=lambda: None, adam=None):
    """Its gradient is the argument. It shows the weight as it sees it, rounded and transposed."""
    adam = adam or Adam({"weight": weight}, [torch.optim.Adam([weight], 0.01).defaults])
    seen = weight.mT.bfloat16()

    def step(gradient):
        first()
        seen.copy_(weight.mT.bfloat16())
        adam.step({"weight": gradient.bfloat16().float()})

    return record(
        step, [weight], [weight, seen, *adam.state.values(), *adam.moving.values()], rounded
    ), seen


@pytest.mark.parametrize(
    ("kind", "settings", "decay"),
    [
        (torch.optim.Adam, {}, 1),
        (torch.optim.Adam, {"weight_decay": 0.3, "betas": (0.5, 0.9), "eps": 1e-3}, 0.95),
        (torch.optim.AdamW, {"weight_decay": 0.3}, 1),
        (torch.optim.AdamW, {"weight_decay": 0.3}, 0.95),
    ],
)
def test_the_compiled_adam_is_torchs_and_leaves_the_rounded_weights(kind, settings, decay):
    weight, rounded = normal(2, 7, 33), RoundedWeights()
    reference = weight.clone().requires_grad_()
    adam = kind([reference], 0.01, foreach=False, **settings)
    ours = Adam({"weight": weight}, [adam.defaults | {"lr": 0.01 * decay**it} for it in range(50)])
    step, seen = rounding_step(weight, rounded, adam=ours)
    assert not any("fused" in name for name in calls(step))
    assert calls(step).count("_to_copy.default") == 1
    rounded.refresh()
    sizes = torch.logspace(-12, 3, 33) * (torch.arange(33) > 0)
    for turn in range(50):
        before, gradient = weight.clone(), normal(2, 7, 33, seed=turn) * sizes
        ours.start_epoch(turn)
        step(gradient)
        adam.param_groups[0]["lr"] = 0.01 * decay**turn
        reference.grad = gradient.bfloat16().float()
        adam.step()
        assert torch.equal(seen, before.mT.bfloat16())
    torch.testing.assert_close(weight, reference.detach(), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_compiled_adam_moves_the_average_as_torch_does(threads, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    with ThreadPoolExecutor() as pool:  # OpenMP's threads end with it, so later tests can fork
        pool.submit(check_the_average, threads).result()


def check_the_average(threads):
    torch.set_num_threads(threads)
    reference = torch.nn.ParameterDict({"bias": normal(5), "weight": normal(7, 37)})
    weights = {name: it.detach().clone() for name, it in reference.items()}
    adam = torch.optim.Adam(reference.parameters(), 0.1)
    averaged = AveragedModel(reference, multi_avg_fn=get_ema_multi_avg_fn(0.7))
    ours, average = Adam(weights, [adam.defaults]), MovingAverage(weights, 0.7)

    def step(bias, weight):
        ours.step({"bias": bias, "weight": weight.bfloat16().float()})
        average.step()

    state = [*weights.values(), *ours.state.values(), *average.state.values()]
    replayed = record(step, weights.values(), state, RoundedWeights())
    assert calls(replayed).count("lerp_.Tensor") == 1  # the bias's
    assert torch.get_num_threads() == threads
    for turn in range(5):
        reference.bias.grad = normal(5, seed=turn)
        reference.weight.grad = normal(7, 37, seed=turn).bfloat16().float()
        replayed(reference.bias.grad, reference.weight.grad)
        adam.step()
        averaged.update_parameters(reference)
    expected = dict(reference.state_dict()), dict(averaged.module.state_dict())
    torch.testing.assert_close((weights, average.weights), expected, rtol=1e-6, atol=1e-6)


def test_a_weight_that_the_model_clips_is_rounded_after_the_clipping():
    weight = normal(2, 7, 33)
    step, seen = rounding_step(weight, RoundedWeights(), lambda: weight[0].clamp_(-0.5, 0.5))
    for _ in range(2):
        clipped = weight[0].clamp(-0.5, 0.5)
        step(-weight)  # pushes the weights outward
        assert torch.equal(seen[0], clipped.T.bfloat16())


@pytest.mark.parametrize("edited", ["narrow", "wide", "copy"])
def test_the_compiled_adam_follows_what_a_rule_edits_in_place(edited):
    def trained(rounded):
        weight, seen = normal(7, 33), torch.zeros(7, 33)
        adam = Adam({"weight": weight}, [torch.optim.Adam([weight], 0.01).defaults])

        def step(gradient):
            values = {"narrow": gradient.bfloat16(), "copy": weight.bfloat16()}
            values["wide"] = values["narrow"].float()
            values[edited][0] = 0
            seen.copy_(weight.bfloat16())
            adam.step({"weight": values["wide"]})

        step = record(step, [weight], [weight, seen, *adam.state.values()], rounded)
        if rounded:
            rounded.refresh()
        step(normal(7, 33, seed=1))
        return weight, seen

    torch.testing.assert_close(trained(RoundedWeights()), trained(None))


def test_a_momentum_that_a_schedule_changes_is_no_constant():
    sgd, out = SGD({"weight": normal(3)}, [{"momentum": 0.5}, {"momentum": 0.75}]), torch.zeros(3)
    momentum = sgd.moving["momentum"]
    step = record(lambda z: out.copy_(z * (1 - momentum)), [out], [out, momentum])
    sgd.start_epoch(1)
    step(torch.ones(3))
    assert out.tolist() == [0.25] * 3


def test_the_compiled_adam_rounds_ties_infinities_and_nans_as_torch_does():
    patterns = [0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x7F800000, 0x7FFFFFFF, -1, 0]
    weight = torch.tensor([patterns], dtype=torch.int32).view(torch.float32).repeat(5, 1)
    expected, (step, seen) = weight.mT.bfloat16(), rounding_step(weight, RoundedWeights())
    for _ in range(2):
        step(torch.zeros_like(weight))
    torch.testing.assert_close(seen, expected, rtol=0, atol=0, equal_nan=True)
