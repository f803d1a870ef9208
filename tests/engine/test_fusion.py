"""A step whose elementwise calls are fused, against the same step run as written."""

import math
import random

import pytest
import torch

from infogap.engine.recording.replay import record
from infogap.seeding import stream

aten = torch.ops.aten
SHAPE = (2, 35, 35)
ODD = torch.tensor([0, -0.0, math.inf, -math.inf, math.nan, 3e38, 1e-37, -1, 1])


def fused_and_plain(function, *inputs):
    """The results of both, and the number of loops."""
    expected = function(*(it.clone() for it in inputs))
    found = torch.zeros_like(expected)
    blanks = [torch.zeros_like(it) for it in inputs]
    step = record(lambda *x: found.copy_(function(*x)), blanks, [found], fuses=True)
    step(*(it.clone() for it in inputs))
    nodes = step.run.args[0].__self__.graph.nodes
    return found, expected, sum(node.name.startswith("fused") for node in nodes)


FUSED = [
    lambda a, b: a + b,
    lambda a, b: a - b.mT,
    lambda a, b: 0.1 - a * b[:1],
    lambda a, b: a / b[..., 3:4],
    lambda a, b: -a.abs() / 3,
    lambda a, b: a.bfloat16().float(),
    lambda a, b: torch.where(a > 0.1, b, a.relu()),
    lambda a, b: torch.where(a >= b, a, b[0, 0, 0]),
    lambda a, b: a.clamp(min=-0.3) + torch.ones(35),
    lambda a, b: a.clamp(min=b),
    lambda a, b: aten.threshold_backward(a, b, 0),
    lambda a, b: aten.sigmoid_backward(a, b),
]
LEFT_ALONE = [
    lambda a, b: a.add(b, alpha=2),
    lambda a, b: a.clamp(max=0.5).clamp(-1, 0.2),
    lambda a, b: a.div(b, rounding_mode="floor"),
    lambda a, b: (a.double() * 0.1 + 0.7 - b).float(),
    lambda a, b: a * (b > 0) - (a.bfloat16() * 0.3 + 1),
    lambda a, b: a.flip(1),
]


@pytest.mark.parametrize("seed", range(2))
def test_random_programs_agree_bit_for_bit(seed):
    def program(x, y):
        draw, values = random.Random(seed), [x, y]
        for operation in draw.sample(FUSED + LEFT_ALONE, len(FUSED + LEFT_ALONE)):
            values.append(operation(*draw.choices(values[-2:] + values[:2], k=2)))
        values[2].mul_(2)  # no call may move across this
        return torch.stack([*values, -(values[2] + x) * 2])

    x, y = torch.randn(2, *SHAPE, generator=stream(seed))
    x[0, 1, : len(ODD)] = y[0, 1, 1 : len(ODD) + 1] = ODD
    found, expected, loops = fused_and_plain(program, x, y)
    assert loops
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


def test_exponentials_and_logarithms_err_by_roundings_over_all_floats():
    def functions(x):
        return torch.stack([x.exp(), x.log(), x.sigmoid()])

    every_size = torch.arange(-(2**31), 2**31, 2**13 - 1).int().view(torch.float32)
    x = torch.cat(
        [ODD, torch.linspace(-110, 110, 10**5), torch.linspace(0.5, 2, 10**5), every_size]
    )
    found, _, loops = fused_and_plain(functions, x[None])
    assert loops == 1
    exact = functions(x[None].double()).float()
    torch.testing.assert_close(found, exact, rtol=3 * 2**-23, atol=2**-126, equal_nan=True)


@pytest.mark.filterwarnings("ignore:where received a uint8")
@pytest.mark.parametrize(
    "function",
    [lambda x: ((x + 1) * 2 * 1j).imag, lambda x: torch.where((x > 0).byte(), x, x + 1) * 2 * 3],
)
def test_types_that_no_loop_has_are_left_alone(function):
    found, expected, _ = fused_and_plain(function, torch.randn(SHAPE, generator=stream(0)))
    assert torch.equal(found, expected)


def test_calls_on_a_shape_that_depends_on_the_data_are_left_alone():
    def on_some_rows(x):
        return (-(x[x[:, 0] >= 0] + 1) * 2).sum()

    found, expected, loops = fused_and_plain(on_some_rows, torch.randn(9, 40, generator=stream(0)))
    assert (found, loops) == (expected, 0)
