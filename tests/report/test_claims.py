"""The statistics behind the findings, against scipy and against sweeps with known answers."""

import math

import numpy as np
import pytest
from scipy import stats

from infogap.report.choice import choose_lambda
from infogap.report.claims import rank_gap, shift_effects, spearman
from infogap.report.curves import families_of
from infogap.report.estimates import samples_needed
from infogap.report.evidence import Evidence
from infogap.report.tables import choice_table, ranking_table
from infogap.store.results import read_rows
from tests.report.synthetic import make_sweep, plausible, sentences

LAMBDAS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@pytest.fixture
def sweep(tmp_path):
    def families(change=lambda settings: {}, **grid):
        def results(settings):
            changed = change(settings)
            if not isinstance(changed, dict):
                return changed
            if gap := changed.get("gap_quantile"):
                changed = {"gap_low": 0.99 * gap, "gap_high": 1.01 * gap} | changed
            return plausible(settings) | changed

        return families_of(read_rows([make_sweep(tmp_path, results, **grid)]))

    return families


def by_lambda(**columns):
    return lambda s: {name: column[LAMBDAS.index(s["lambda"])] for name, column in columns.items()}


def test_spearman_is_scipys_with_ties_and_holes():
    for x, y in np.random.default_rng(0).integers(0, 5, (30, 2, 12)).astype(float):
        x[3] = y[7] = np.nan
        assert spearman(x, y) == pytest.approx(stats.spearmanr(x, y, nan_policy="omit").statistic)
    assert math.isnan(spearman(np.array([1.0, 2]), np.array([1.0, 2])))
    assert math.isnan(spearman(np.ones(4), np.arange(4.0)))


def test_the_interval_over_seeds_is_students(sweep):
    gaps, information, risks = np.random.default_rng(1).uniform(1, 2, (3, 8, 5))

    def drawn(settings):
        place = settings["seed"], LAMBDAS.index(settings["lambda"])
        return {"gap_quantile": gaps[place], "mi_bound": information[place], "risk": risks[place]}

    (family,) = sweep(drawn, lambdas=LAMBDAS, seeds=range(8), shifts=["clean"])
    ranking = rank_gap(family.curves[0], with_collapsed=True)
    for found, predictor in (
        (ranking.information, information),
        (ranking.risk, risks),
        (ranking.minus_lambda, -np.tile(LAMBDAS, (8, 1))),
    ):
        each = [stats.spearmanr(*pair).statistic for pair in zip(predictor, gaps, strict=True)]
        interval = stats.ttest_1samp(each, 0).confidence_interval()
        assert (found.mean, found.low, found.high) == pytest.approx((np.mean(each), *interval))


def test_a_collapsed_job_cannot_rescue_the_claim(sweep):
    rising = by_lambda(gap_quantile=[0.20, 0.21, 0.22, 0.23, 0.01], mi_bound=[50, 40, 30, 20, 0.01])
    families = sweep(rising, lambdas=LAMBDAS, shifts=["clean"])
    curve = families[0].curves[0]
    assert rank_gap(curve, with_collapsed=True).information.mean == pytest.approx(0)
    assert rank_gap(curve, with_collapsed=False).information.mean == pytest.approx(-1)
    assert "It does not rank it for vae (ρ = −1.00, a flat gap)" in sentences(families)
    assert "3 of 15 jobs collapsed" in sentences(families)


def test_information_is_credited_only_where_it_beats_lambda(sweep):
    def humped(settings):
        values = [1, 3, 5, 4, 2] if settings["encoder"] == "vae" else [5, 4, 3, 2, 1]
        return by_lambda(gap_quantile=values, mi_bound=values)(settings)

    vae, rbm = sweep(humped, encoders=["vae", "rbm"], lambdas=LAMBDAS, shifts=["clean"])
    assert "√MI ranks it better than plain −λ in the one curve" in sentences([vae])
    assert "Its ρ is higher by 1.80." in sentences([vae])  # −λ has -0.8, without λ = 1
    assert "Plain −λ ranks it at least as well in the one curve" in sentences([rbm])
    assert "In these runs, √MI ranks the gap along λ in both curves" in sentences([vae, rbm])


def test_information_gets_no_credit_for_being_less_wrong_than_lambda(sweep):
    rising = by_lambda(gap_quantile=[1, 2, 3, 4], mi_bound=[50, 40, 20, 30])
    said = sentences(sweep(rising, shifts=["clean"]))
    assert "ranks it better" not in said
    assert "neither ranks the gap" in said


def test_a_flat_gap_is_named_where_the_claim_holds(sweep):
    flat = by_lambda(gap_quantile=[0.23, 0.22, 0.21, 0.2], mi_bound=[50, 40, 30, 20])
    assert "But in the one curve the gap is flat" in sentences(sweep(flat, shifts=["clean"]))


@pytest.mark.parametrize("information", [[50, 40, 30, 20, 0.01], [20, 30, 40, 50, 0.01]])
def test_a_gap_that_stays_within_its_error_tests_nothing(sweep, information):
    # Only the collapsed job's gap differs.
    steady = by_lambda(gap_quantile=[0.0842, 0.0841, 0.084, 0.0835, 0.001], mi_bound=information)
    evidence = Evidence(sweep(steady, lambdas=LAMBDAS, shifts=["clean"]))
    (ranking,) = evidence.rankings.values()
    assert (ranking.verdict, abs(ranking.information.mean)) == ("untested", pytest.approx(1))
    assert not ranking_table(evidence)
    assert "√MI" not in sentences(evidence.families)


def test_a_curve_that_tests_nothing_is_named_beside_those_that_do(sweep):
    families = sweep(lambda s: {"gap_quantile": 0.2} if s["shift"] != "clean" else {})
    _, clean, shifted = ranking_table(Evidence(families)).lines
    assert clean[1].text == "seen here"
    assert (shifted[1].text, shifted[1].small) == ("untested", "gap within its error")
    assert "does not move beyond its own error for vae, rotate_translate" in sentences(families)


def test_a_model_that_memorises_stays_in_the_verdicts(sweep):
    families = sweep(lambda s: {"val_risk": 9.0} if s["lambda"] < 1e-2 else {}, shifts=["clean"])
    assert rank_gap(families[0].curves[0], with_collapsed=False).verdict == "holds"
    assert "6 of 12 jobs overfitted" in sentences(families)
    assert "jobs collapsed" not in sentences(families)


@pytest.mark.parametrize(("reach", "verdict"), [(1.05, "fails"), (1.4, "untested")])
def test_a_shift_tests_nothing_within_the_gaps_intervals(sweep, reach, verdict):
    def moved(settings):
        gap = 0.2 if settings["shift"] == "clean" else 0.26
        return {"gap_quantile": gap, "gap_low": gap / reach, "gap_high": gap * reach}

    families = sweep(moved)
    (effect,) = shift_effects(families[0])
    assert effect.verdict == verdict
    assert ("misses a shift" in sentences(families)) == (verdict == "fails")


def test_one_seed_is_never_certain(sweep):
    families = sweep(seeds=[0])
    assert not rank_gap(families[0].curves[0], with_collapsed=False).settled
    assert "With one seed, all of this is uncertain" in sentences(families)


@pytest.mark.parametrize(
    ("gap", "root", "verdict", "said"),
    [
        (3, 0.5, "fails", "misses a shift in the one case"),
        (3, 1.2, "weak", "lags behind a shift"),
        (3, 2.5, "holds", "follows a shift"),
        (0.5, 0.5, "holds", "follows a shift"),
        (0.5, 2, "fails", "misses a shift"),
        (1.1, 0.5, "untested", None),
    ],
)
def test_a_shifts_effect_is_measured_model_by_model(sweep, gap, root, verdict, said):
    def scaled(settings):
        size, shifted = 1 + settings["seed"] + settings["lambda"], settings["shift"] != "clean"
        return {"gap_quantile": size * gap**shifted, "mi_bound": size * root ** (2 * shifted)}

    families = sweep(scaled)
    (effect,) = shift_effects(families[0])
    assert (effect.gap, effect.root_information, effect.jobs) == pytest.approx((gap, root, 12))
    assert effect.verdict == verdict
    assert said in sentences(families) if said else "shift multiplies" not in sentences(families)


def test_lambda_is_chosen_on_validation_among_sound_jobs(sweep):
    def tempting(settings):
        if (settings["lambda"], settings["seed"]) == (1e-1, 2):
            return "diverged"
        columns = by_lambda(val_risk=[0.5, 0.4, 0.4, 0.2, 0.1], risk=[0.1, 0.5, 0.6, 0.7, 0.8])
        needed = {"samples_needed_low": 900 - settings["seed"]}
        needed["samples_needed_high"] = 1000 * (1 + settings["seed"])
        return columns(settings) | needed

    families = sweep(tempting, lambdas=LAMBDAS)
    # 1 collapsed, 0.1 failed once, 1e-4 is best only on the test set, and the tie goes up.
    assert families[0].lambdas[choose_lambda(families[0]).index] == 1e-2
    assert samples_needed(families[0].curves[0], 2).samples == (900, 3000)
    assert [model.index for model in Evidence(families).best] == [2]
    assert "1 of 15 jobs failed" in sentences(families)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"val_risk": None}, "no validation set"), ({"collapsed": True}, "collapsed or failed")],
)
def test_no_lambda_is_recommended_without_grounds(sweep, change, reason):
    families = sweep(lambda settings: change)
    assert choose_lambda(families[0]).index is None
    assert reason in sentences(families) + str(choice_table(Evidence(families)))


def test_the_bounds_slack_is_the_median_ratio(sweep):
    assert "The paper's bound is 4.0 times" in sentences(sweep())


def test_swept_settings_split_the_curves_and_implied_ones_stay_out_of_labels(sweep):
    families = sweep(encoders=["rbm", "vae"], more=[{"epochs": 10}, {"epochs": 2}], seeds=[0])
    assert [family.label for family in families] == [
        f"{encoder} on digits, epochs={epochs}" for encoder in ("vae", "rbm") for epochs in (2, 10)
    ]
