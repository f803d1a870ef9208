"""One contract for every law, against torch.distributions and the paper's equations."""

import math

import pytest
import torch
from torch import distributions

from infogap.errors import InputError
from infogap.laws import Bernoulli, Gaussian, LogNormal, as_law
from infogap.seeding import stream

FAMILIES = [Gaussian, LogNormal, Bernoulli]


def column(*values):
    return torch.tensor(values, dtype=torch.float64)[:, None]


def random_law(family, seed, shape=(6, 3)):
    generator = stream(seed)
    zeros = torch.zeros(shape, dtype=torch.float64)
    return family.standard(zeros).map(lambda z: z.clone().normal_(generator=generator))


def reference(law):
    if isinstance(law, Bernoulli):
        return distributions.Bernoulli(logits=law.logits)
    family = distributions.LogNormal if isinstance(law, LogNormal) else distributions.Normal
    return family(law.mean, (0.5 * law.log_var).exp())


def draws(law, count):
    return law.draw(law.fill_noise(torch.empty(count, *law.shape).double(), stream("test")))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", FAMILIES)
class TestContract:
    def test_kl(self, family, seed):
        law, prior = random_law(family, seed), random_law(family, seed + 10, (3,))
        expected = distributions.kl_divergence(reference(law), reference(prior).expand(law.shape))
        torch.testing.assert_close(law.kl(prior), expected.sum(-1))

    def test_density(self, family, seed):
        law = random_law(family, seed)
        u = draws(law, 4)
        torch.testing.assert_close(law.log_density(u), reference(law).log_prob(u).sum(-1))

    def test_draws_have_the_mean(self, family, seed):
        law = random_law(family, seed)
        error = (draws(law, 20_000).mean(0) - reference(law).mean) / reference(law).stddev
        assert error.abs().max() < 5 / math.sqrt(20_000)

    def test_best_prior_is_stationary(self, family, seed):
        law = random_law(family, seed)
        prior = law.best_prior().map(torch.Tensor.requires_grad_)
        for gradient in torch.autograd.grad(law.kl(prior).mean(), prior.parameters):
            assert gradient.abs().max() < 1e-12

    def test_conversion(self, family, seed):
        law = random_law(family, seed)
        for given in (reference(law), distributions.Independent(reference(law), 1)):
            assert type(as_law(given)) is family
            torch.testing.assert_close(as_law(given).parameters, law.parameters)


def test_equation_11():
    law = Gaussian(column(0.5, -1), column(0.25, 2).log())
    standard = Gaussian.standard(torch.zeros(1, dtype=torch.float64))
    assert law.kl(standard).mean() == pytest.approx(0.548286795, abs=1e-9)
    assert law.kl(law.best_prior()).mean() == pytest.approx(0.434910867, abs=1e-9)


def test_equation_13():
    law = LogNormal(column(2, 0.5).log(), 2 * column(0.5, 0.7).log())
    prior = LogNormal(column(0.1)[0], 2 * column(1.2)[0].log())
    assert law.kl(prior).mean() == pytest.approx(0.506001027, abs=1e-9)


def test_equation_14():
    law = Bernoulli(torch.tensor([[0.9, 0.8], [0.2, 0.3]], dtype=torch.float64).logit())
    assert law.kl(law.best_prior()).mean() == pytest.approx(0.407901566, abs=1e-9)


def test_kl_is_right_where_float32_underflows():
    tiny = Gaussian(torch.zeros(1), torch.tensor([-200.0]))
    assert tiny.kl(Gaussian.standard(torch.zeros(1))) == pytest.approx(99.5)
    p, q = 1 / (1 + math.exp(10)), 1 / (1 + math.exp(17))
    exact = p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))
    kl = Bernoulli(torch.tensor([10.0])).kl(Bernoulli(torch.tensor([17.0])))
    assert kl == pytest.approx(exact, rel=1e-5)


def test_other_distributions_are_refused():
    with pytest.raises(InputError, match="Gamma"):
        as_law(distributions.Gamma(1.0, 1.0))
