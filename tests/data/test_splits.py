import numpy as np
import pytest

from infogap.data.splits import Splitter, shuffled, stratified, stratified_groups
from infogap.errors import InputError
from infogap.seeding import stream_seed


def test_the_order_is_that_of_splitmix64():
    state, keys = stream_seed("name", 3), []
    for _ in range(50):
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        keys.append(z ^ z >> 31)
    assert shuffled(50, "name", 3).tolist() == sorted(range(50), key=keys.__getitem__)


def random_labels(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 200, random.integers(2, 8))
    return random, random.permutation(np.repeat(np.arange(len(sizes)), sizes)), sizes


@pytest.mark.parametrize("seed", range(20))
def test_classes_keep_their_proportions(seed):
    random, y, sizes = random_labels(seed)
    count = int(random.integers(1, len(y)))
    taken = stratified(y, count, seed)
    assert len(set(taken.tolist())) == count
    # Sainte-Laguë's rule: one quota, rounded, gives every class its count.
    got = np.bincount(y[taken], minlength=len(sizes))
    assert ((got - 0.5) / sizes).max() <= ((got + 0.5) / sizes).min()
    assert set(stratified(y, count // 2, seed).tolist()) <= set(taken.tolist())


def test_a_rare_class_is_always_trained_on():
    y = np.array([0] * 500 + [1] * 2)
    assert y[stratified(y, 2, "a", first="take")].tolist() == [0, 1]
    assert np.delete(y, stratified(y, 500, "a", first="leave")).tolist() == [0, 1]


def test_every_sample_is_equally_likely():
    y = np.arange(20) % 2
    counts = np.bincount(np.concatenate([stratified(y, 10, seed) for seed in range(1000)]))
    assert np.abs(counts - 500).max() < 4 * np.sqrt(1000 / 4)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("pure", [True, False])
def test_groups_stay_whole(seed, pure):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 60, 600)
    y = groups % 3 if pure else random.integers(0, 3, 600)
    taken = stratified_groups(y, groups, 120, str(seed))
    assert not set(groups[taken]) & set(np.delete(groups, taken))
    assert abs(len(taken) - 120) <= np.bincount(groups).max() / 2
    assert set(y[taken]) == set(np.delete(y, taken)) == {0, 1, 2}


def test_one_group_a_class_cannot_be_split():
    y = np.arange(20) % 2
    with pytest.raises(InputError, match="too few groups"):
        Splitter(y, y, "ab").set_aside(np.arange(20), 0.2, "test_size")
