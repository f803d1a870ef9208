import math
from functools import partial

import numpy as np
import pytest
import torch

from infogap import bounds as b
from infogap.errors import InputError

chain = partial(b.chaining_bound, first_level=0, diameter=2, branching=2)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (b.rademacher_bound, (1.5, 10), "complexity"),
        (b.rademacher_bound, (0.1, 10.5), "m must be a whole"),
        (b.empirical_rademacher_bound, (0.1, 10, 1), "delta"),
        (b.growth_bound, (17, 4), "2\\^n"),
        (b.vc_bound, (True, 4), "dimension"),
        (b.two_stage_excess_bound, (1, 0, 4), "m1"),
        (b.growth, ([[0, 1], [-1, 1]],), "all be in"),
        (b.growth, ([[0, 1], [1]],), "different lengths"),
        (b.vc_dimension, ([0, 1],), "classifiers, points"),
        (b.rademacher_complexity, ([[]],), "empty"),
        (b.rademacher_complexity, ([[0.5, 1]],), "use real_rademacher"),
        (b.real_rademacher_complexity, ([[0.5, math.nan]],), "values"),
        (b.gaussian_bias_lower_bound, (1.9, 1), "information"),
        (b.covering_number, ([[0, 1], [2, 0]], 1), "symmetric"),
        (b.covering_number, ([[0, 1], [1, 0], [1, 1]], 1), "square"),
        (b.covering_number, (np.zeros((1001, 1001)), 1), "limit"),
        (b.covering_number, ([[0]], -1), "epsilon"),
        (b.sub_gaussian_bias_bound, (-0.1, 1), "information"),
        (b.sub_gaussian_bias_bound, (math.nan, 1), "information"),
        (b.sub_gaussian_bias_bound, ("1", 1), "information"),
        (b.sub_gamma_bias_bound, (1, 1, 0), "c must"),
        (b.sub_exponential_bias_bound, (1, math.inf, 1), "sigma"),
        (b.cumulant_bias_bound, (1, math.exp), r"psi\(0\)"),
        (b.cumulant_bias_bound, (1, lambda t: -t), "at least 0"),
        (b.cumulant_bias_bound, (1, lambda t: -math.log1p(-t) - t), "limit"),
        (b.moment_bias_bound, (1, 1, 1), "beta"),
        (b.worst_moment_bias_bound, (4, 1, 1.5), "beta"),
        (b.selected_norm, ([1, 2], [0.5, 0.6]), "sum to 1"),
        (b.selected_norm, ([1, 2], [1]), "2 sigmas"),
        (b.bounded_loss_sigma, (0, math.inf), "high"),
        (b.bounded_loss_sigma, (1, 0), "above low"),
        (b.information_absolute_gap_bound, (-0.1, 10, 1), "information"),
        (b.information_sample_size, (math.inf, 1, 0.1, 0.1), "information"),
        (b.information_tail_bound, (1, 10, 1, 0), "beta"),
        (partial(chain, first_level=1), ([0.1],), "at most 0"),
        (chain, ([-0.1],), "informations"),
        (b.cmi_gap_bound, (1.5, 2), "m·log 2"),
        (b.f_cmi_bound, ([1.0],), "bits"),
        (b.binary_kl_bound, ([0.1], 1.2), "train_risk"),
    ],
)
def test_arguments_outside_a_theorem_are_refused(function, arguments, cause):
    with pytest.raises(InputError, match=cause):
        function(*arguments)


def test_numpy_and_torch_numbers_are_taken():
    assert b.information_gap_bound(torch.tensor(2.0), np.int64(4), np.float32(1)) == 1
    assert b.f_cmi_bound(torch.full((2, 3), 0.5, requires_grad=True)) == 1
    assert b.growth_bound(2**2000, 2000) == pytest.approx(math.sqrt(2 * math.log(2)))
    assert chain([math.inf]) == b.information_gap_bound(math.inf, 10, 1) == math.inf
