import numpy as np
import pytest
from scipy.stats import multivariate_normal

from infogap.errors import InputError
from infogap.measures.linear_gaussian import linear_information, linear_risk


def test_exact_values():
    first, second, teacher = np.array([[1, 0], [1, 1]]), np.array([0.5, 0.5]), [1, 2]
    found = linear_information(first, teacher, noise_variance=1, label_noise_variance=0.25)
    assert (found.input, found.label) == pytest.approx((0.505800456, 0.266555334), abs=1e-9)
    assert linear_risk(second @ first, teacher, label_noise_variance=0.25) == 1.375


@pytest.mark.parametrize("seed", range(10))
def test_the_informations_are_differences_of_gaussian_entropies(seed):
    rng = np.random.default_rng(seed)
    units, inputs, outputs = rng.integers(1, 7, 3)
    both = rng.normal(size=(units + outputs, inputs))
    covariance = both @ both.T / inputs + np.diag([0.3] * units + [0.7] * outputs)
    t, y, joint = (
        multivariate_normal(cov=covariance[part, part]).entropy()
        for part in (slice(units), slice(units, None), slice(None))
    )
    found = linear_information(
        both[:units], both[units:], noise_variance=0.3, label_noise_variance=0.7
    )
    assert found.input == pytest.approx(t - multivariate_normal(cov=0.3 * np.eye(units)).entropy())
    assert found.label == pytest.approx(t + y - joint)


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="column for each input"):
        linear_information([[1, 2]], [1], noise_variance=1, label_noise_variance=1)
    with pytest.raises(InputError, match="2 outputs"):
        linear_risk(np.eye(2), [1, 2], label_noise_variance=1)
