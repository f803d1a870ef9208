"""The report's intervals and its choice of λ, on made-up losses whose truth is known."""

import json

import numpy as np
import pytest
from scipy import stats

import infogap
from infogap.report import build
from infogap.report.choice import choose_lambda, doubt
from infogap.report.curves import families_of
from infogap.report.estimates import guessing_verdict, risk_change
from infogap.report.evidence import Evidence
from infogap.report.model_tables import main_table
from infogap.report.tracking.contents import job_run
from infogap.report.wording import against_guessing
from infogap.store.results import read_rows
from infogap.store.warning import StoreWarning
from tests.report.synthetic import POOL, make_sweep, plausible

LAMBDAS = (1e-3, 1e-2, 1e-1)
NOISE = stats.norm.ppf((np.arange(POOL) + 0.5) / POOL)
SPREAD = np.random.default_rng(0).exponential(size=POOL)


def family_of(path, change, **grid):
    folder = make_sweep(path, lambda settings: plausible(settings) | change(settings), **grid)
    (family,) = families_of(read_rows([folder]))
    return family


def validated(path, losses, **more):
    def change(settings):
        own = losses[LAMBDAS.index(settings["lambda"])]
        return {"val_losses": own, "val_risk": own.mean(), **more}

    return family_of(path, change, lambdas=LAMBDAS, seeds=[0], shifts=["clean"])


@pytest.mark.parametrize(
    ("train_risk", "errors", "chosen"), [(0.01, 1, 1), (1.9, 1, 0), (9, 0.4, 1), (9, 0.6, 0)]
)
def test_lambda_leans_a_little_and_more_as_the_best_overfits(tmp_path, train_risk, errors, chosen):
    # So many standard errors worse, and ten. Unpaired, the samples' spread would hide both.
    losses = [1 + SPREAD + bool(by) * 0.2 * (NOISE + by / POOL**0.5) for by in (0, errors, 10)]
    family = validated(tmp_path, losses, train_risk=train_risk)
    assert choose_lambda(family).index == chosen
    assert doubt(family) == f"cannot be told from {LAMBDAS[1 - chosen]:g}"


def test_lambda_is_told_apart_by_groups_and_not_by_their_rows(tmp_path):
    worse = 0.3 + np.tile([-0.7, 0.7], 4).repeat(POOL // 8)
    losses = [1 + SPREAD, 1 + SPREAD + worse, 1.01 + SPREAD + worse]
    assert doubt(validated(tmp_path / "rows", losses)) == ""
    grouped = validated(tmp_path / "groups", losses, val_groups=np.arange(POOL) // (POOL // 8))
    assert doubt(grouped) == "cannot be told from any other"


def test_the_interval_under_a_risk_is_its_test_error_and_not_the_seeds_spread(tmp_path):
    def change(settings):
        return {"risk": 1 + settings["seed"] / 100, "risk_low": 0.4, "risk_high": 1.9}

    ((_, risk, *_),) = main_table(Evidence([family_of(tmp_path, change, shifts=["clean"])])).lines
    assert (risk.text, risk.small) == ("1.01", "0.400 to 1.90")


@pytest.mark.parametrize("same_groups", [True, False])
def test_a_change_of_risk_is_paired_only_on_the_same_samples(tmp_path, same_groups):
    before, after = 1 + SPREAD, 1.05 + SPREAD + 0.2 * NOISE

    def change(settings):
        clean = settings["shift"] == "clean"
        losses, groups = before if clean else after, np.arange(POOL) + (not (clean or same_groups))
        return {"risk": losses.mean(), "scores": {"losses": losses, "groups": groups}}

    found = risk_change(family_of(tmp_path, change, lambdas=[0.1], seeds=[0]).curves[1], 0)
    student = (stats.ttest_rel if same_groups else stats.ttest_ind)(after, before)
    low, high = student.confidence_interval()
    assert found.mean == pytest.approx(0.05)
    assert found.low < low < high < found.high
    assert found.high - found.low < 1.6 * (high - low)


@pytest.mark.parametrize(
    ("shift", "listed", "released", "paired"),
    [
        ("mine:2", False, False, True),
        ("south", True, False, False),
        ("south+noise", True, False, False),
        ("mine:2", True, True, True),
        ("new", False, True, False),  # which may be a site of a later sweep
    ],
)
def test_another_site_is_not_paired_though_its_rows_are_numbered_alike(
    tmp_path, shift, listed, released, paired
):
    before, after = np.sort(SPREAD), np.sort(np.random.default_rng(1).exponential(size=POOL))

    def change(settings):
        losses = before if settings["shift"] == "clean" else after
        return {"risk": losses.mean(), "scores": {"losses": losses}}

    family = family_of(tmp_path, change, lambdas=[0.1], seeds=[0], shifts=["clean", shift])
    file = family.rows[0].job.path / "config.json"
    resolved = {"shifts": [shift] * listed, "dataset": {"shifted": {"south": "south.npz"}}}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"resolved": resolved}))
    for row in file.parent.glob("rows/*.json") if released else ():
        row.write_text(row.read_text().replace('"revision"', '"unknown"'))
    found = risk_change(family.curve(shift), 0)
    low, high = stats.ttest_ind(after, before).confidence_interval()
    assert (found.high - found.low < high - low) == paired


@pytest.mark.parametrize(
    ("by", "grouped", "stored", "verdict"),
    [
        (-0.03, False, 2, "beats"),
        (0.03, False, 2, "does worse than"),
        (-0.005, False, 2, "is not shown to beat"),
        (-0.03, True, 2, "is not shown to beat"),
        (-0.03, False, 1, "is not shown to beat"),  # One seed's row is older, so none is paired.
    ],
)
def test_the_verdict_on_guessing_is_that_of_the_paired_interval(
    tmp_path, by, grouped, stored, verdict
):
    groups = {"groups": np.arange(POOL) // 50} if grouped else {}
    guessing = np.array([1 + SPREAD, 1.5 + SPREAD])  # Each seed has its own training set.
    losses = guessing + by + 0.1 * NOISE + [[0.1], [-0.1]]

    def change(settings):
        own, guessed = losses[settings["seed"]], guessing[settings["seed"]]
        scores = {"baseline_losses": guessed} if settings["seed"] < stored else {}
        scores |= {"losses": own} | groups
        return {"risk": own.mean(), "baseline_risk": guessed.mean(), "scores": scores}

    family = family_of(tmp_path, change, lambdas=[0.1], seeds=[0, 1], shifts=["clean"])
    paired = infogap.difference_interval(losses.mean(0), guessing.mean(0), **groups)
    assert guessing_verdict(family.curves[0], 0) == verdict
    assert (against_guessing(paired.low, paired.high) == verdict) == (stored == 2)


def test_a_conditional_bound_stays_out_of_the_shared_panel(tmp_path):
    for of, logged in (("I(X;U)", True), ("I(X;U|Y)", False)):
        grid = {"lambdas": [0.1], "seeds": [0]}
        family = family_of(tmp_path / str(logged), lambda _, of=of: {"mi_bound_of": of}, **grid)
        assert ("digits__vae__clean/sqrt_mi" in job_run(family.rows).summary) == logged


@pytest.mark.parametrize("pattern", ["config.json", "validation.npz", "rows/*.npz"])
def test_the_page_names_a_damaged_file(tmp_path, monkeypatch, pattern):
    folder = make_sweep(tmp_path, seeds=[0])
    file = min(folder.jobs()[0].path.glob(pattern))
    file.write_bytes(b"?")
    monkeypatch.setattr(build, "plan_figures", lambda families: [])
    with pytest.warns(StoreWarning):
        page = build.write_report([folder]).read_text()
    assert f"{file.relative_to(tmp_path).as_posix()} is damaged" in page
    assert "had no result" not in page


def test_models_with_no_lambda_have_a_main_figure(tmp_path):
    folder = make_sweep(
        tmp_path,
        lambda s: {k: v for k, v in plausible(s).items() if not k.startswith("mi_")},
        **{"lambdas": [0], "seeds": [0], "shifts": ["clean"], "images": False},
    )
    build.write_report([folder])
    assert [path.name for path in build.main_figures(folder)] == ["gap_against_n.png"]
    captions = " ".join(it.caption for it in build.plan_figures(families_of(read_rows([folder]))))
    assert not [word for word in ("RBM", "λ", "seed", "star") if word in captions]
