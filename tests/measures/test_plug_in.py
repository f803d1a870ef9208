import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import chi2_contingency, entropy
from sklearn.metrics import mutual_info_score

from infogap import bounds
from infogap.errors import InputError
from infogap.measures.binning import binned_information
from infogap.measures.plug_in import (
    alpha_information,
    balanced_masks,
    mutual_information,
    pair_informations,
    plug_in_information,
)


@pytest.mark.parametrize("seed", range(5))
def test_information_matches_other_libraries(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 5, 200)
    y = (x + rng.integers(0, 3, 200)) % 4
    counts = np.eye(5)[x].T @ np.eye(4)[y]
    assert plug_in_information(x, y.astype(str)) == pytest.approx(mutual_info_score(x, y))
    assert mutual_information(counts / 200) == pytest.approx(mutual_info_score(x, y))
    assert alpha_information(counts / 200, 2) == pytest.approx(chi2_contingency(counts)[0] / 200)


def test_each_pair_gets_its_own_information():
    rng = np.random.default_rng(0)
    masks, outcomes = balanced_masks(30, 20, rng), rng.integers(-1, 2, (30, 20, 2))
    expected = [mutual_info_score(outcomes[:, i] @ [1, 3], masks[:, i]) for i in range(20)]
    assert pair_informations(outcomes, masks) == pytest.approx(expected)
    assert (masks.sum(0) == 15).all()
    assert not pair_informations(np.ones((30, 20)), masks).any()


@pytest.mark.parametrize(("count", "floor"), [(30, 0.31), (100, 0.16), (300, 0.09)])
def test_random_predictions_have_a_bound_far_from_zero(count, floor):
    rng = np.random.default_rng(0)
    masks, predictions = balanced_masks(count, 1000, rng), rng.integers(0, 2, (count, 1000, 2))
    assert bounds.f_cmi_bound(pair_informations(predictions, masks)) == pytest.approx(
        floor, abs=0.01
    )


def test_independent_masks_can_err_downward_and_balanced_ones_do_not():
    every_draw = np.array(list(product([0, 1], repeat=6))).T
    balanced = balanced_masks(6, 64, np.random.default_rng(0))
    # The outcome is the bit itself, so the truth is log 2.
    assert pair_informations(every_draw, every_draw).mean() < math.log(2) - 0.05
    assert pair_informations(balanced, balanced) == pytest.approx(math.log(2))


@pytest.mark.parametrize("seed", range(10))
def test_with_balanced_masks_the_mean_estimate_is_above_the_truth(seed):
    channel = np.random.default_rng(seed).dirichlet([0.3] * 3, 2)
    bits, outcomes = np.arange(6)[:, None] % 2, np.array(list(product(range(3), repeat=6))).T
    estimates = pair_informations(outcomes, np.broadcast_to(bits, outcomes.shape))
    assert channel[bits, outcomes].prod(0) @ estimates >= mutual_information(channel / 2)


def test_binning_counts_whole_cells():
    rng = np.random.default_rng(0)
    activations, labels = rng.normal(size=(300, 2, 1)), rng.integers(0, 3, 300)
    cells = np.floor(activations[..., 0] / 0.5) @ [1, 100]
    found = binned_information(activations, labels, 0.5)
    assert found.input == pytest.approx(entropy(np.unique(cells, return_counts=True)[1]))
    assert found.label == pytest.approx(mutual_info_score(cells.astype(int), labels))
    assert binned_information([[0.0, 1], [-0.0, 1]], [0, 1]).input == 0


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (mutual_information, ([[3, 1]],), "joint"),
        (plug_in_information, ([1, 2], [1]), "2 samples"),
        (plug_in_information, ([1, math.nan], [1, 2]), "NaN"),
        (pair_informations, ([[1]], [[2]]), "masks"),
        (pair_informations, ([[1, 1]], [[1]]), "shape"),
        (balanced_masks, (5, 2, np.random.default_rng(0)), "even"),
        (binned_information, ([[math.inf]], [0]), "activations"),
        (binned_information, ([[1.0]], [0, 1]), "2 labels"),
    ],
)
def test_bad_input_is_refused(function, arguments, cause):
    with pytest.raises(InputError, match=cause):
        function(*arguments)
