import math

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from infogap.errors import InputError
from infogap.measures import certificates
from infogap.measures.certificates import METHODS, certify
from infogap.measures.loss_range import MixedWithUniform, binary_codes, binary_loss_range


def test_the_exact_values():
    assert certificates.hoeffding(5, 100, 0.05) == pytest.approx(0.679050758)
    assert certificates.bernstein(0.5, 5, 100, 0.05) == pytest.approx(0.210559661)
    assert certificates.empirical_bernstein(0.5, 5, 100, 0.05) == pytest.approx(0.664421164)


def test_a_certificate_is_its_inequality_around_the_mean():
    pool = 2.5 + 0.5 * stats.zscore(np.arange(100.0), ddof=1)
    for method, std, gap in [
        ("hoeffding", None, 0.679050758),
        ("empirical_bernstein", None, 0.664421164),
        ("bernstein", 0.5, 0.210559661),
    ]:
        found = certify(pool, 5, method=method, std=std)
        assert (found.low, found.high) == pytest.approx((2.5 - gap, 2.5 + gap))
    assert "at most 0.5" in found.assumes


@pytest.mark.parametrize("method", METHODS)
def test_no_certificate_fails_more_often_than_it_states(method):
    # All 2^9 outcomes of two-valued losses, which are the hardest for these inequalities.
    pools = binary_codes(9).double().numpy()
    found = [certify(3 * pool, 3, 0.3, method) for pool in pools]
    low, high, errors = *np.array([(one.low, one.high) for one in found]).T, pools.sum(1)
    for p in np.linspace(0.01, 0.99, 99):
        chances = p**errors * (1 - p) ** (9 - errors)
        assert chances @ ((3 * p < low) | (3 * p > high)) <= 0.3


@pytest.mark.parametrize("method", METHODS)
def test_nor_on_larger_skewed_pools(method):
    rng = np.random.default_rng(0)
    found = [certify(rng.beta(0.1, 0.9, 500), 1, 0.2, method) for _ in range(200)]
    assert np.mean([not one.low <= 0.1 <= one.high for one in found]) <= 0.2
    assert np.mean([one.high - one.low for one in found]) < 0.12


def test_betting_is_the_tightest_even_on_a_sorted_pool():
    pool = np.sort(np.random.default_rng(0).exponential(size=2000))
    betting, *others = (certify(pool, 20, method=method) for method in METHODS)
    assert betting.low < 1 < betting.high
    assert betting.high - betting.low < 0.6 * min(one.high - one.low for one in others)


def test_the_clipped_loss_is_named():
    found = certify([0.0, 1.0, 50.0], 2)
    assert (found.loss, found.clipped, found.mean) == ("min(loss, 2)", 1, 1.0)
    assert "independent" in found.assumes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, -1], 5), "negative"),
        (([1], 5), "at least 2"),
        (([1, math.nan], 5), "NaN"),
        (([1, 2], math.inf), "^loss_range"),
        (([1, 2], 5, 1.5), "^delta"),
        (([1, 2], 5, 0.05, "clt"), "^method must be one of betting"),
        (([1, 2], 5, 0.05, "hoeffding", 1), "^std"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        certify(*arguments)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_range_of_binary_codes(classes):
    generator = torch.Generator().manual_seed(classes)
    weight, bias = torch.randn(classes, 11, generator=generator).double().split([10, 1], 1)
    largest = -(binary_codes(10).double() @ weight.T + bias.T).log_softmax(1).min()
    excess = binary_loss_range(weight, bias[:, 0]) - largest
    assert -1e-9 <= excess <= math.log(classes - 1) + 1e-9


def test_mixing_with_the_uniform_law_bounds_the_loss():
    mixed, logits = MixedWithUniform(nn.Identity(), 3, 0.03), torch.tensor([[0.0, 1, -1e4]])
    torch.testing.assert_close(mixed(logits).exp(), 0.97 * logits.softmax(1) + 0.01)
    assert -mixed(logits).min() == pytest.approx(mixed.loss_range)
    with pytest.raises(InputError, match="4 logits"):
        mixed(torch.zeros(1, 4))
