"""The fitted priors, and the information about the label and beyond it, against closed forms."""

import math
from itertools import permutations

import pytest
import torch
from scipy import integrate, stats
from torch import distributions, nn

import infogap
from infogap.laws import Bernoulli, Gaussian, LogNormal
from infogap.measures.information.bracket import information_bracket
from infogap.measures.information.fitted_priors import fitted_priors
from infogap.training.evaluate import fit_passes


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def channel(samples, units, rank, nats, classes=1, seed=0):
    """Far-apart classes. Each sends ``nats`` through a subspace and a noise of its own."""
    labels = torch.arange(samples) % classes
    bases = torch.linalg.qr(normal(classes, units, rank, seed=seed + 1)).Q
    signal = normal(samples, rank, seed=seed + 2) * math.sqrt(math.expm1(2 * nats / rank))
    log_var = normal(classes, units, seed=seed + 3)[labels]
    mean = torch.zeros(samples, units, dtype=torch.float64)
    for label, basis in enumerate(bases):
        mean[label::classes] = signal[label::classes] @ basis.T
    mean = mean * (log_var / 2).exp() + 50 * normal(classes, units, seed=seed + 4)[labels]
    return Gaussian(mean.float(), log_var.float()), labels


@pytest.mark.parametrize(
    ("units", "rank", "nats"), [(64, 8, 15), (256, 16, 40), (64, 4, 50), (600, 16, 50)]
)
def test_the_full_prior_meets_a_gaussian_channel(units, rank, nats):
    law, _ = channel(800, units, rank, nats)
    bracket = information_bracket(LogNormal(*law.parameters))
    assert bracket.upper == pytest.approx(nats, rel=0.02)
    assert bracket.best_prior > 2 * nats


@pytest.mark.parametrize(("units", "classes"), [(32, 2), (256, 5), (600, 3)])
def test_the_mixture_meets_far_apart_channels(units, classes):
    law, labels = channel(300 * classes, units, 8, 30, classes)
    bracket = information_bracket(law, labels=labels)
    assert bracket.upper == pytest.approx(30 + math.log(classes), rel=0.02)
    assert bracket.conditional_upper == pytest.approx(30, rel=0.02)
    assert bracket.full_prior > 1.5 * bracket.upper
    assert bracket.conditional_lower == pytest.approx(math.log(300), abs=0.01)


def test_a_small_classs_covariance_is_shrunk_only_if_that_helps():
    unlike, labels = channel(200, 64, 2, 10, classes=4)
    assert information_bracket(unlike, labels=labels).conditional_upper == pytest.approx(10, 0.15)
    alike = channel(160, 64, 20, 30)[0]
    alone = fitted_priors(alike.map(lambda p: p[:40].double()), 0 * labels[:40]).by_class
    assert 30 < fitted_priors(alike.map(torch.Tensor.double), labels[:160]).by_class < 0.8 * alone


@pytest.mark.parametrize(("rank", "classes"), [(16, 1), (256, 1), (16, 4), (64, 10), (4, 100)])
def test_few_samples_of_many_units_stay_above_the_truth(rank, classes):
    for seed in (0, 10, 20):
        law, labels = channel(200, 256, rank, 40, classes, seed)
        bracket = information_bracket(law, labels=labels)
        noise = 3 * math.sqrt(rank / 2 / 200)
        assert bracket.upper > 40 + math.log(classes) - noise
        assert bracket.conditional_upper > 40 - noise


@pytest.mark.parametrize("units", [5, 100])
def test_the_priors_equal_torchs_kl_to_the_other_halfs_gaussians(units):
    mean, log_var = normal(200, units) + normal(200, 1, seed=1), normal(200, units, seed=2)
    labels, full, by_class = torch.arange(200) % 2, 0, 0

    def mean_kl(fit, held, correction):
        covariance = mean[fit].T.cov(correction=correction) + log_var[fit].exp().mean(0).diag()
        laws = distributions.MultivariateNormal(mean[held], log_var[held].exp().diag_embed())
        prior = distributions.MultivariateNormal(mean[fit].mean(0), covariance)
        return float(distributions.kl_divergence(laws, prior).mean())

    for fit, held in permutations(torch.arange(200).split(100)):
        full += mean_kl(fit, held, 0) / 2
        by_class += sum(mean_kl(fit[k::2], held[k::2], 1) for k in (0, 1)) / 4
    found = fitted_priors(Gaussian(mean, log_var), labels)
    expected = full, by_class, by_class - math.log(50 / 101)
    assert (found.full, found.by_class, found.mixture) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 5])
def test_overlapping_classes_split_the_information_as_an_integral_does(classes):
    # U = 2Y + S + Z, with S and Z standard normal and the input (Y, S).
    def density(u):
        return stats.norm.pdf(u, range(0, 2 * classes, 2), math.sqrt(2)).mean()

    entropy = integrate.quad(lambda u: -density(u) * math.log(density(u)), -12, 20)[0]
    about_label, beyond = entropy - stats.norm(0, math.sqrt(2)).entropy(), math.log(2) / 2
    labels = torch.arange(4000) % classes
    mean = 2 * labels[:, None] + normal(4000, 1)
    found = information_bracket(Gaussian(mean, torch.zeros_like(mean)), labels=labels)
    assert found.label == pytest.approx(about_label, abs=0.025)
    ends = found.conditional_lower, found.conditional_upper, found.conditional_infonce
    assert ends == pytest.approx([beyond] * 3, abs=0.025)


def test_binary_codes_of_the_label_and_of_something_else():
    labels, other = (torch.arange(3000) % 5 == 0).long(), torch.arange(3000) % 2
    logits = math.log(9) * (2 * torch.stack([labels, other], 1) - 1)  # a tenth of the bits flip
    flips = stats.bernoulli(0.1).entropy()
    found = information_bracket(Bernoulli(logits), labels=labels)
    assert found.label == pytest.approx(stats.bernoulli(0.26).entropy() - flips, abs=0.02)
    ends = found.conditional_lower, found.conditional_upper
    assert ends == pytest.approx([math.log(2) - flips] * 2, abs=0.02)


@pytest.mark.parametrize("log_var", [0, -8, -90, -2000])
@pytest.mark.parametrize("classes", [2, 10, 500])
def test_labels_that_are_noise_get_no_information(log_var, classes):
    law = Gaussian(normal(500, 6), log_var + 3 * normal(500, 6, seed=1))
    found = information_bracket(law, labels=torch.arange(500) % classes)
    assert 0 <= found.label < 0.01
    assert found.conditional_upper > 0.98 * found.upper > 0.98 * found.lower


@pytest.mark.parametrize(("patients", "most"), [(20, 30), (100, 16.5)])
def test_a_samples_own_group_does_not_lower_the_upper_estimates(patients, most):
    """A channel of 15 nats. Each patient has near copies, and a label that is noise."""
    groups = torch.arange(500) % patients
    x = (0.99**0.5 * normal(patients, 8)[groups] + 0.1 * normal(500, 8, seed=1)).float()
    found = infogap.measure(
        lambda x: distributions.Normal(x * math.expm1(30 / 8) ** 0.5, 1),
        lambda codes: 1e-3 * codes[..., :2],
        [(x, (groups < patients / 2).long())],
        groups=[f"patient {it}" for it in groups],
    ).columns()
    assert found["mi_lower"] < 14.5 < found["mi_conditional_upper"] <= found["mi_upper"] < most
    assert found["mi_label"] < 0.01

    model = torch.nn.Linear(8, 2)
    model.encoder = lambda x: distributions.Normal(x * math.expm1(30 / 8) ** 0.5, 1)
    model.decoder, batches = lambda codes: 1e-3 * codes[..., :2], [(x, groups % 2)]
    trained = fit_passes(model, batches, None, groups).summary()
    assert 14.5 < trained["train_mi_upper"] < most


def test_the_columns_on_a_test_set_and_on_the_training_set():
    law, labels = channel(600, 12, 3, 9, classes=3)
    model, batches = nn.Module(), [(torch.arange(600), labels)]
    model.encoder = lambda rows: law.map(lambda parameter: parameter[rows])
    centres = torch.stack([law.mean[label::3].mean(0) for label in range(3)])
    model.decoder = lambda codes: -torch.cdist(codes, centres)
    truth = {"upper": 9 + math.log(3), "conditional_upper": 9, "label": math.log(3)}
    test = infogap.measure(model.encoder, model.decoder, batches).columns()
    train = fit_passes(model, batches, None).summary()
    assert {it: test[f"mi_{it}"] for it in truth} == pytest.approx(truth, rel=0.03)
    for name in ("bound", "lower", "conditional_lower", *truth):
        assert train[f"train_mi_{name}"] == test[f"mi_{name}"]
    assert train["train_entropy"] == test["entropy"] == pytest.approx(0, abs=1e-6)
    assert train["train_calibration_error"] == test["calibration_error"] < 1e-6
