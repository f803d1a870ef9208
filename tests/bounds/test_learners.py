"""Sections 8 to 10, and the supersample bounds, against learners that are enumerated."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.special import rel_entr, softmax

from infogap import bounds
from infogap.measures.finite_learner import enumerate_learner
from infogap.measures.plug_in import mutual_information
from infogap.study.chaining import arc_information
from infogap.study.cmi import leaking, smallest_positive


def random_learner(seed):
    """A Gibbs learner with a random loss, data law and temperature."""
    rng = np.random.default_rng(seed)
    points, m = int(rng.integers(2, 4)), int(rng.integers(1, 4))
    losses = rng.random((rng.integers(2, 6), points)).round(seed % 2)
    beta = 10 ** rng.uniform(0, 2)

    def learner(sample):
        return softmax(-beta * losses[:, sample].mean(1))

    return learner, losses, rng.dirichlet([2] * points), m


def test_exact_values():
    assert bounds.information_sample_size(1, sigma=0.5, alpha=0.1, beta=0.05) == 4738
    tails = [bounds.information_tail_bound(1, m, 0.5, 0.05) for m in (4738, 4737)]
    assert tails[0] <= 0.1 < tails[1]
    assert bounds.bounded_loss_sigma(-1, 3) == 2
    exact = smallest_positive(4, m=2)
    found = (exact.cmi, exact.information, exact.gap)
    assert found == pytest.approx((0.536610889, 1.07173009, 0.203125), abs=1e-8)
    assert bounds.cmi_gap_bound(exact.cmi, 2) == pytest.approx(0.732537296, abs=1e-9)
    assert bounds.cmi_absolute_gap_bound(exact.cmi, 2) == pytest.approx(1.10894457, abs=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_every_bound_is_above_the_exact_gap(seed):
    learner, losses, p, m = random_learner(seed)
    exact = enumerate_learner(learner, losses, p, m)
    squared_range = p @ np.abs(losses[:, :, None] - losses[:, None]).max(0) ** 2 @ p + 1e-12
    assert exact.gap <= bounds.information_gap_bound(exact.information, m, 0.5) + 1e-12
    assert exact.gap <= bounds.cmi_gap_bound(exact.cmi, m, squared_range) + 1e-12
    assert exact.absolute_gap <= bounds.information_absolute_gap_bound(exact.information, m, 0.5)
    assert exact.absolute_gap <= bounds.cmi_absolute_gap_bound(exact.cmi, m, squared_range)


@pytest.mark.parametrize("seed", range(12))
def test_the_supersample_bounds_are_above_the_exact_gap(seed):
    learner, losses, p, m = random_learner(seed)
    m = min(m, 2)
    exact = enumerate_learner(learner, losses, p, m)
    masks = np.array(list(product([0, 1], repeat=m)))

    def information(joint, outcomes, bits):
        codes = np.unique(outcomes, axis=0, return_inverse=True)[1].ravel()
        return mutual_information(np.eye(2)[bits].T @ joint @ np.eye(codes.max() + 1)[codes])

    # A prediction is taken to be its loss. Each supersample's terms are weighted by its chance.
    f_cmi = difference = mean_information = 0
    for flat in product(range(len(p)), repeat=2 * m):
        pairs, chance = np.reshape(flat, (m, 2)), p[list(flat)].prod()
        joint = np.stack([learner(pairs[range(m), mask]) for mask in masks]) / len(masks)
        both = [information(joint, losses[:, pairs[i]], masks[:, i]) for i in range(m)]
        one = [information(joint, np.diff(losses[:, pairs[i]]), masks[:, i]) for i in range(m)]
        f_cmi += chance * bounds.f_cmi_bound(both)
        difference += chance * bounds.loss_difference_bound(one)
        mean_information += chance * np.mean(both)
    assert exact.gap - 1e-12 <= difference <= f_cmi + 1e-7  # the root of a rounded 0
    assert exact.gap - 1e-12 <= bounds.binary_kl_bound([mean_information], exact.train_risk)


@pytest.mark.parametrize("train", [0, 0.02, 0.4])
def test_the_binary_kl_bound_solves_its_equation(train):
    middle = train + bounds.binary_kl_bound([0.01, 0.05], train) / 2
    assert middle > train
    assert rel_entr([train, 1 - train], [middle, 1 - middle]).sum() == pytest.approx(0.03)
    assert bounds.binary_kl_bound([0], train) == 0
    assert bounds.binary_kl_bound([math.log(2)], train) == pytest.approx(1 - train)


def test_theorem_10_3_holds_for_one_minimiser_and_not_for_another():
    assert bounds.vc_cmi_bound(3, 10) == pytest.approx(3 * math.log(10) + 2)
    assert smallest_positive(3, 6).worst_cmi < bounds.vc_cmi_bound(1, 6) < leaking(6).worst_cmi
    assert leaking(6).train_risk == 0


@pytest.mark.parametrize("epsilon", [1, 0.05, 0.0025])
def test_a_chain_cut_short_is_still_a_bound(epsilon):
    levels = [arc_information(epsilon, k) for k in range(60)]
    whole = 3 * math.sqrt(2) * sum(math.sqrt(value) / 2**k for k, value in enumerate(levels))
    found = [
        bounds.chaining_bound(levels[:count], first_level=0, diameter=2, branching=2)
        for count in (1, 2, 5, 20, 60)
    ]
    assert found == sorted(found, reverse=True)
    assert found[-1] == pytest.approx(whole, rel=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_chaining_is_above_the_exact_gap_of_a_random_learner(seed):
    """loss = -w·z for z = ±1 and 8 values of w in (0, 1), whose level k is 2^k intervals."""
    rng, m, w = np.random.default_rng(seed), 4, (np.arange(8) + 0.5) / 8
    means = np.mean(list(product([-1, 1], repeat=m)), 1)
    joint = softmax(rng.uniform(1, 30) * np.outer(means, w) + rng.normal(size=8), 1) / len(means)
    levels = [mutual_information(joint.reshape(len(means), 2**k, -1).sum(2)) for k in (1, 2, 3)]
    cells = {"first_level": 1, "diameter": 1, "branching": 1}
    assert 0 < means @ joint @ w <= bounds.chaining_gap_bound(levels, m, **cells)
    assert abs(means) @ joint @ w <= bounds.chaining_gap_bound(levels, m, absolute=True, **cells)
