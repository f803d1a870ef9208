"""Numbers of one kind that were given for another."""

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, mutual_info_score
from torch import distributions, nn

from infogap import bounds, gap_quantile, measure, samples_needed
from infogap.errors import InputError
from infogap.measures import certificates
from infogap.measures.baseline import baseline_risk
from infogap.measures.binning import binned_information
from infogap.measures.gap import gap_quantile_paper
from infogap.measures.gap_interval import gap_interval
from infogap.measures.kernel_density import kernel_density_brackets
from infogap.measures.linear_gaussian import linear_risk
from infogap.measures.loss_range import MixedWithUniform
from infogap.measures.plug_in import (
    balanced_masks,
    mutual_information,
    pair_informations,
    plug_in_entropy,
    plug_in_information,
)
from infogap.training.information_plane import InformationPlane

RANDOM = np.random.default_rng(0)
X = torch.tensor(RANDOM.normal(size=(60, 3)), dtype=torch.float32)
Y = X.argmax(1)
MASKS = balanced_masks(30, 20, RANDOM)
CONTINUOUS = RANDOM.exponential(size=(30, 20))
SOFTMAX = nn.Softmax(1)


@pytest.mark.parametrize(
    ("encoder", "decoder"),
    [
        (SOFTMAX, None),
        (nn.Identity(), SOFTMAX),
        (lambda x: SOFTMAX(x).bfloat16(), None),
        (lambda x: SOFTMAX(x).round(decimals=2), None),
        (lambda x: torch.eye(3)[x.argmax(1)], None),
        (lambda x: SOFTMAX(0 * x + X[0]), None),
        (lambda x: distributions.Normal(x, 0.1), SOFTMAX),
        (lambda x: distributions.Bernoulli(logits=x), SOFTMAX),
        (nn.Identity(), MixedWithUniform(SOFTMAX, 3, 0.1)),
    ],
)
def test_probabilities_are_not_read_as_logits(encoder, decoder):
    with pytest.raises(InputError, match=r"probabilities\.log\(\)"):
        measure(encoder, decoder, [(X, Y)])


@pytest.mark.parametrize(
    ("encoder", "decoder", "labels"),
    [
        (nn.Sigmoid(), None, Y),
        (nn.Identity(), nn.Sequential(nn.Linear(3, 3), nn.Sigmoid()), Y),
        (lambda x: distributions.Normal(x, 0.1), torch.sigmoid, Y),
        (lambda x: x[:, 0].sigmoid(), None, (X[:, 0] < 0).long()),  # a model that is wrong
    ],
)
def test_sigmoids_are_not_read_as_logits(encoder, decoder, labels):
    with pytest.raises(InputError, match=r"probabilities\.logit\(\)"):
        measure(encoder, decoder, [(X, labels)])


def test_logits_that_lie_between_0_and_1_can_be_measured():
    linear, z = nn.Linear(3, 3).requires_grad_(False), X.sigmoid()
    linear.weight.copy_(torch.eye(3))
    linear.bias.zero_()
    for decoder in (linear, lambda z: z - 1):
        found = measure(nn.Identity(), decoder, [(z, Y)])
        assert found.risk == pytest.approx(float(nn.functional.cross_entropy(z, Y)))


def test_the_logarithm_of_probabilities_gives_their_risk():
    found = measure(lambda x: SOFTMAX(x).log(), None, [(X, Y)])
    assert found.risk == pytest.approx(log_loss(Y, SOFTMAX(X.double())))


@pytest.mark.parametrize(
    "logits", [X.abs(), torch.full((60, 3), 1 / 3), torch.cat([SOFTMAX(X[:1]), X[1:]])]
)
def test_logits_that_only_resemble_probabilities_pass_at_any_batch_size(logits):
    found = measure(nn.Identity(), None, list(zip(logits.split(1), Y.split(1), strict=True)))
    assert found.risk == pytest.approx(float(nn.functional.cross_entropy(logits, Y)))


@pytest.mark.parametrize("hidden", [1e3, np.nan])
@pytest.mark.parametrize(
    "function",
    [
        lambda losses: gap_quantile(losses, 10),
        lambda losses: gap_quantile_paper(losses, 10),
        lambda losses: gap_interval(losses, 10),
        lambda losses: samples_needed(losses, 0.5),
        lambda losses: certificates.certify(losses, 5),
    ],
)
def test_masked_losses_are_left_out(function, hidden):
    losses = CONTINUOUS.ravel()
    masked = np.ma.array(np.where(losses > 2, hidden, losses), mask=losses > 2)
    assert function(masked) == function(losses[losses <= 2])


@pytest.mark.parametrize(
    "call",
    [
        lambda mask: measure(nn.Identity(), None, [(X, mask(Y))]),
        lambda mask: measure(torch.tensor, None, [(mask(X), Y)]),
        lambda mask: baseline_risk(mask(Y), Y, 3),
        lambda mask: plug_in_information(mask(Y), Y),
        lambda mask: pair_informations([mask(row) for row in MASKS], MASKS),
        lambda mask: mutual_information(mask(np.eye(2) / 2)),
        lambda mask: binned_information(mask(X), Y),
        lambda mask: kernel_density_brackets(X, mask(Y)),
        lambda mask: linear_risk(mask([1.0, 2]), [1, 1], label_noise_variance=0),
        lambda mask: InformationPlane(["layer"], mask(X), Y),
        lambda mask: bounds.f_cmi_bound(mask([0.1, 0.2])),
        lambda mask: bounds.growth(mask(MASKS)),
        lambda mask: bounds.sub_gaussian_bias_bound(mask(1.0), 1),
    ],
)
def test_any_other_mask_is_refused_unless_it_hides_nothing(call):
    call(lambda values: np.ma.array(np.asarray(values), mask=False))
    with pytest.raises(InputError, match="masked"):
        call(lambda values: np.ma.masked_equal(np.asarray(values), np.asarray(values).max()))


@pytest.mark.parametrize(
    "outcomes", [CONTINUOUS, CONTINUOUS.round(2), CONTINUOUS * MASKS, CONTINUOUS.astype(object)]
)
def test_continuous_outcomes_are_refused_and_their_bins_are_counted(outcomes):
    with pytest.raises(InputError, match=r"outcomes must be discrete.*np\.digitize"):
        pair_informations(outcomes, MASKS)
    bins = np.digitize(outcomes.astype(float), [0.5, 1])
    expected = [mutual_info_score(*pair) for pair in zip(bins.T, MASKS.T, strict=True)]
    assert pair_informations(bins, MASKS) == pytest.approx(expected)
    # Fractions are symbols too, if they recur within a pair.
    assert pair_informations(bins + CONTINUOUS[0], MASKS) == pytest.approx(expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda: plug_in_entropy(X),
        lambda: plug_in_information(Y, X[:, 0]),
        lambda: binned_information(X, X[:, 0]),
        lambda: kernel_density_brackets(X, SOFTMAX(X)),
        lambda: InformationPlane(["layer"], X, X[:, 0]),
    ],
)
def test_continuous_values_are_no_symbols_and_no_labels(call):
    with pytest.raises(InputError, match="continuous"):
        call()


@pytest.mark.parametrize(
    ("name", "scales"),
    [
        ("hoeffding", [1]),
        ("bernstein", [1, 1]),
        ("empirical_bernstein", [1, 1]),
        ("certified_std", [1, 1]),
    ],
)
def test_a_tail_bound_refuses_a_percentage_and_swapped_arguments(name, scales):
    for n, delta, wrong in [(100, 1.5, "delta"), (0.05, 100, "n")]:
        with pytest.raises(InputError, match=f"^{wrong} must"):
            getattr(certificates, name)(*scales, n, delta)
