"""A small RBM, against the sum over all of its states and against scikit-learn."""

from itertools import product

import pytest
import torch
from sklearn.neural_network import BernoulliRBM

from infogap.encoders.rbm import RBM
from infogap.seeding import stream

VISIBLE, HIDDEN = 4, 3


def states(count):
    return torch.tensor(list(product([0.0, 1.0], repeat=count)), dtype=torch.float64)


def random_rbm(seed, k=1):
    rbm = RBM((VISIBLE,), HIDDEN, k).double()
    for name, parameter in rbm.named_parameters():
        parameter.data.normal_(std=1.5, generator=stream(seed, name))
    return rbm


def free_energy(rbm, v):
    """F(v) = -log Σ_u exp(-E(v, u))."""
    return -v @ rbm.visible_bias - torch.nn.functional.softplus(rbm(v).logits).sum(-1)


def negative_energy(rbm):
    """[visible states, hidden states]"""
    v, u = states(VISIBLE), states(HIDDEN)
    return v @ rbm.weight.T @ u.T + (v @ rbm.visible_bias)[:, None] + u @ rbm.hidden_bias


@pytest.mark.parametrize("seed", range(3))
def test_conditionals_and_free_energy_equal_the_enumeration(seed):
    rbm, v, u = random_rbm(seed), states(VISIBLE), states(HIDDEN)
    joint = negative_energy(rbm)
    torch.testing.assert_close(rbm(v).probabilities, joint.softmax(1) @ u)
    torch.testing.assert_close(rbm.visible(u).probabilities, joint.softmax(0).T @ v)
    torch.testing.assert_close(free_energy(rbm, v), -joint.logsumexp(1))


def test_conditional_and_free_energy_equal_scikit_learns():
    rbm, v = random_rbm(0).requires_grad_(False), states(VISIBLE)
    other = BernoulliRBM(HIDDEN)
    other.components_ = rbm.weight.numpy()
    other.intercept_hidden_ = rbm.hidden_bias.numpy()
    other.intercept_visible_ = rbm.visible_bias.numpy()
    assert rbm(v).probabilities.numpy() == pytest.approx(other.transform(v.numpy()))
    assert free_energy(rbm, v).numpy() == pytest.approx(other._free_energy(v.numpy()))


def test_mean_cd_update_nears_the_likelihood_gradient_as_k_grows():
    data, chains = states(VISIBLE)[[1, 6, 6, 11]], 20_000
    errors = []
    for k in (1, 3, 30):
        rbm = random_rbm(1, k)
        rbm.weight.data *= 2.5  # so that the chain mixes slowly
        loss = free_energy(rbm, data).mean() + negative_energy(rbm).logsumexp((0, 1))
        exact = dict(
            zip(
                dict(rbm.named_parameters()),
                torch.autograd.grad(loss, rbm.parameters()),
                strict=True,
            )
        )
        v = data.repeat(chains, 1)
        noise = torch.rand(len(v), k, HIDDEN + VISIBLE, generator=stream(k), dtype=torch.float64)
        with torch.no_grad():
            update, _ = rbm.contrastive_divergence(v, *noise.split([HIDDEN, VISIBLE], 2))
        errors.append(max((update[name] - exact[name]).abs().max() for name in exact))
    assert errors[0] > 2 * errors[1] > 2 * errors[2]
    assert errors[2] < 4 * 0.5 / len(v) ** 0.5


def test_mean_cd_1_update_with_probabilities_equals_the_enumeration():
    rbm, v, u = random_rbm(2).requires_grad_(False), states(VISIBLE)[5], states(HIDDEN)
    joint = negative_energy(rbm)
    chance, reconstructions = joint[5].softmax(0), joint.softmax(0).T @ states(VISIBLE)
    hidden = torch.sigmoid(reconstructions @ rbm.weight.T + rbm.hidden_bias)
    exact = (chance[:, None] * hidden).T @ reconstructions - torch.outer(chance @ u, v)
    noise = torch.rand(40_000, 1, HIDDEN, generator=stream(0), dtype=torch.float64)
    update, error = rbm.contrastive_divergence(v.repeat(40_000, 1), noise)
    torch.testing.assert_close(update["weight"], exact, atol=0.01, rtol=0)
    exact_error = chance @ (reconstructions - v).square().mean(1)
    torch.testing.assert_close(error, exact_error, atol=0.005, rtol=0)
