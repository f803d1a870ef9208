from itertools import product

import numpy as np
import pytest

from infogap.errors import InputError
from infogap.measures.finite_learner import enumerate_learner
from infogap.measures.plug_in import mutual_information


@pytest.mark.parametrize("seed", range(4))
def test_everything_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    losses, p = rng.random((4, 3)), rng.dirichlet([2] * 3)
    channel = rng.dirichlet([0.4] * 4, (3, 3))  # it depends on the samples' order too
    exact = enumerate_learner(lambda sample: channel[sample], losses, p, m=2)

    joint = np.outer(p, p)[..., None] * channel
    train = (losses.T[:, None] + losses.T) / 2
    revealed, chances = [], []
    for a, b, c, d in product(range(3), repeat=4):
        revealed.append(mutual_information([channel[s] / 4 for s in product((a, b), (c, d))]))
        chances.append(p[[a, b, c, d]].prod())
    assert exact.train_risk == pytest.approx((joint * train).sum())
    assert exact.gap == pytest.approx((joint * (losses @ p - train)).sum())
    assert exact.absolute_gap == pytest.approx((joint * abs(losses @ p - train)).sum())
    assert exact.information == pytest.approx(mutual_information(joint.reshape(9, 4)))
    assert exact.cmi == pytest.approx(np.dot(chances, revealed))
    assert exact.worst_cmi == pytest.approx(max(revealed))


@pytest.mark.parametrize("m", [7, 10**9])
def test_a_large_size_is_refused_before_the_learner_is_called(m):
    with pytest.raises(InputError, match="too many to enumerate"):
        enumerate_learner(pytest.fail, np.eye(4), [0.25] * 4, m)


@pytest.mark.parametrize("output", [2, -1, 0.5, [0.5, 0.6], [1, 0, 0]])
def test_a_wrong_output_is_refused(output):
    with pytest.raises(InputError, match="The learner"):
        enumerate_learner(lambda sample: output, np.eye(2), [0.5, 0.5], 1)
