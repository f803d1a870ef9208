import math

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import entr, logsumexp
from scipy.stats import norm

from infogap.errors import InputError
from infogap.measures.kernel_density import kernel_density_brackets


def plain(points, width):
    """The printed I(T;X), whose width is 2σ²."""
    kernel = -cdist(points, points, "sqeuclidean") / width
    return math.log(len(points)) - logsumexp(kernel, 1).mean()


def by_class(points, labels, width):
    return sum(np.mean(labels == c) * plain(points[labels == c], width) for c in set(labels))


def truth_on_a_line(points, labels, sigma):
    def entropy(centres):
        def term(t):
            return entr(np.exp(-0.5 * ((t - centres) / sigma) ** 2).mean() / sigma / math.tau**0.5)

        return quad(term, centres.min() - 9 * sigma, centres.max() + 9 * sigma, points=centres)[0]

    given_label = sum(np.mean(labels == c) * entropy(points[labels == c]) for c in set(labels))
    return entropy(points) - norm(scale=sigma).entropy(), entropy(points) - given_label


def test_exact_values_on_a_line():
    points, labels = np.arange(4.0), np.array([0, 0, 1, 1])
    found = kernel_density_brackets(points, labels, 1)
    assert truth_on_a_line(points, labels, 1)[1] == pytest.approx(0.288183328, abs=1e-8)
    ends = found.label_lower, found.label_upper
    assert ends == pytest.approx((0.0422950391, 0.618222662), abs=1e-9)


def test_the_printed_label_information_is_no_upper_bound():
    points, labels = np.vstack([np.zeros((50, 50)), 2 * np.eye(50)]), np.repeat([0, 1], 50)
    assert plain(points, 2) - by_class(points, labels, 2) == pytest.approx(-0.1296586, abs=1e-7)
    t = np.random.default_rng(0).normal(size=(40_000, 50)) + np.tile(points, (400, 1))
    log_ratio = logsumexp(2 * t - 2, 1) - math.log(50)
    truth = math.log(2) - np.logaddexp(0, log_ratio * np.tile(1 - 2 * labels, 400)).mean()
    assert truth == pytest.approx(0.049, abs=0.004)
    found = kernel_density_brackets(points, labels, 1)
    assert found.label_estimate == pytest.approx(-0.1296586, abs=1e-7)
    assert found.label_lower <= truth <= found.label_upper


@pytest.mark.parametrize("seed", range(10))
def test_the_brackets_hold_the_truth(seed):
    rng = np.random.default_rng(seed)
    labels, sigma = rng.integers(0, 3, 8), rng.uniform(0.3, 2)
    points = rng.normal(size=8) + labels * rng.uniform(0, 4)
    found = kernel_density_brackets(points, labels, sigma**2)
    with_input, with_label = truth_on_a_line(points, labels, sigma)
    assert found.input_lower <= with_input <= found.input_upper
    assert found.label_lower <= with_label <= found.label_upper <= found.label_entropy


def test_many_blocks_match_the_plain_formula_far_from_the_origin():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 1500, p=[0.8, 0.15, 0.05])
    points = rng.normal(size=(1500, 3)) + 8 * np.eye(3)[labels] + 1e7
    found = kernel_density_brackets(torch.tensor(points), labels.astype(str), 4)
    upper, lower = plain(points, 8), plain(points, 32)
    assert (found.input_lower, found.input_upper) == pytest.approx((lower, upper), abs=1e-9)
    assert found.label_lower == pytest.approx(lower - by_class(points, labels, 8), abs=1e-9)
    unclipped = upper - by_class(points, labels, 32)
    assert found.label_upper == pytest.approx(min(unclipped, found.label_entropy), abs=1e-9)
    assert not found.saturated


def test_distant_points_saturate_and_copies_do_not_count_twice():
    points = 1e4 * torch.randn(40, 4, 16, generator=torch.Generator().manual_seed(0))
    found = kernel_density_brackets(points, torch.arange(40) % 2, 1e-9)
    assert found.saturated
    assert found.input_lower == found.input_upper == pytest.approx(math.log(40), abs=1e-12)
    assert found.label_lower == pytest.approx(math.log(2))
    copies = kernel_density_brackets(points.repeat(2, 1, 1), torch.arange(80) // 40, 1e-9)
    assert copies.input_lower == copies.input_upper == pytest.approx(math.log(40), abs=1e-12)
    assert copies.label_upper == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([math.nan], [0], 1), "activations"),
        (([1], [0], 0), "variance"),
        (([1], [0, 1], 1), "2 lab"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        kernel_density_brackets(*arguments)
