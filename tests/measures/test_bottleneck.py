import math

import numpy as np
import pytest
from scipy.special import entr

from infogap.measures.bottleneck import critical_beta, solve_bottleneck
from infogap.measures.plug_in import mutual_information

BSC = [[0.45, 0.05], [0.05, 0.45]]


def test_exact_values():
    assert critical_beta(BSC) == pytest.approx(1.5625)
    found = solve_bottleneck(BSC, 2)
    assert (found.input, found.label) == pytest.approx((0.482730383, 0.282272984), abs=1e-9)
    assert found.converged
    assert solve_bottleneck(BSC, 1.54).input < 1e-9 < 0.01 < solve_bottleneck(BSC, 1.58).input


@pytest.mark.parametrize("seed", range(8))
def test_no_encoder_on_a_grid_is_better(seed):
    rng = np.random.default_rng(seed)
    joint = rng.dirichlet([0.5] * 9).reshape(3, 3)
    beta = critical_beta(joint) * rng.uniform(0.8, 4)
    first = np.stack(np.meshgrid(*[np.linspace(0, 1, 26)] * 3), -1).reshape(-1, 3)
    grid = np.stack([first, 1 - first], 1)
    h_t = entr(grid @ joint.sum(1)).sum(1)
    with_x = h_t - entr(grid).sum(1) @ joint.sum(1)
    with_y = h_t + entr(joint.sum(0)).sum() - entr(grid @ joint).sum((1, 2))
    found = solve_bottleneck(joint, beta, states=2)
    assert found.input - beta * found.label <= (with_x - beta * with_y).min() + 1e-9
    assert found.label <= min(found.input, mutual_information(joint)) + 1e-12


def test_zeros_independence_and_too_few_iterations():
    found = solve_bottleneck([[0.5, 0, 0], [0, 0.5, 0], [0, 0, 0]], 1000)
    assert (found.input, found.label) == pytest.approx((math.log(2), math.log(2)))
    assert critical_beta(np.outer([0.3, 0.7], [0.1, 0.9])) == math.inf
    assert not solve_bottleneck(BSC, 2, iterations=3).converged
