import numpy as np
import pytest
from scipy import stats

from infogap import gap_quantile
from infogap.measures.gap import gap_quantile_paper
from infogap.measures.gap_interval import gap_interval


def test_the_interval_covers_and_the_estimate_beats_the_papers():
    rng, truth = np.random.default_rng(0), 0.195468668
    pools = [rng.exponential(size=10_000) for _ in range(100)]
    found = [gap_interval(pool, 100) for pool in pools]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.9
    assert np.mean([one.high - one.low for one in found]) < 0.065 * truth
    assert not any(one.unreliable for one in found)
    ours = np.array([one.quantile for one in found]) - truth
    papers = np.array([gap_quantile_paper(pool, 100) for pool in pools]) - truth
    assert np.linalg.norm(ours) <= 0.15 * np.linalg.norm(papers)


def test_the_interval_covers_on_a_lattice():
    rng = np.random.default_rng(0)
    found = [gap_interval(rng.random(10_000) < 0.1, 100) for _ in range(60)]
    assert np.mean([one.low <= 0.06 <= one.high for one in found]) >= 0.9


def test_it_is_near_scipys_bootstrap_where_the_gap_is_normal():
    pool, n = np.random.default_rng(0).gamma(2, size=5000), 10**6
    theirs = stats.bootstrap([pool], np.std, n_resamples=1000, method="percentile", random_state=0)
    low, high = 1.959964 * np.array(theirs.confidence_interval) / n**0.5
    ours = gap_interval(pool, n)
    assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.15 * (high - low))
    assert ours.quantile == gap_quantile(pool, n)


def test_small_pools_and_lone_outliers_are_flagged():
    pool = np.random.default_rng(0).exponential(size=10_000)
    assert gap_interval(pool[:100], 100).unreliable
    assert gap_interval([1.0], 100).unreliable
    with_outlier = gap_interval(np.append(pool, 1e6), 100)
    assert with_outlier.unreliable
    # A third of the resampled pools lack the outlier, and some hold it three times.
    assert with_outlier.low < 0.21
    assert with_outlier.high > 2.5 * with_outlier.quantile
