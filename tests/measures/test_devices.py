"""The measures do not depend on the device, its tiles, or the precision that the process allows."""

import copy
import subprocess
import sys

import pytest
import torch
from torch import distributions, nn

from infogap import measure
from infogap.laws import Bernoulli, Gaussian, LogNormal
from infogap.measures.pool import losses
from infogap.measures.pool.builder import collect

X = torch.randn(700, 24, generator=torch.Generator().manual_seed(0))
Y = X[:, :10].argmax(1)
with torch.random.fork_rng():
    torch.manual_seed(0)
    LINEAR = nn.Linear(24, 10)
DEEP = nn.Sequential(LINEAR, nn.ELU())
# Each way to draw: the logits' own law, and codes for a linear decoder or for any.
each_way = pytest.mark.parametrize(
    ("encoder", "decoder"),
    [
        (lambda x: Gaussian(x, x), LINEAR),
        (lambda x: Gaussian(x, x), DEEP),
        (lambda x: LogNormal(x / 2, x / 2), LINEAR),
        (Bernoulli, LINEAR),
    ],
)


def losses_on(device, encoder, decoder, batch_size):
    batches = zip(X.to(device).split(batch_size), Y.split(batch_size), strict=True)
    with torch.no_grad():
        return collect(encoder, copy.deepcopy(decoder).to(device), batches, 128).losses


@each_way
@pytest.mark.parametrize("side", [150, 2048])
def test_a_samples_noise_follows_neither_tile_nor_batch(encoder, decoder, side, monkeypatch):
    expected = losses_on("cpu", encoder, decoder, 700)
    monkeypatch.setattr(losses, "tile_side", lambda device: side)
    torch.testing.assert_close(losses_on("cpu", encoder, decoder, 33), expected)


@pytest.mark.cuda
@each_way
def test_a_gpu_gives_the_losses_of_a_cpu(encoder, decoder):
    found, expected = (losses_on(it, encoder, decoder, 700) for it in ("cuda", "cpu"))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-5)


@pytest.mark.cuda
def test_a_gpu_gives_the_columns_of_a_cpu():
    def columns(device):
        batches, decoder = [(X[:60].to(device), Y[:60] % 2)], copy.deepcopy(LINEAR).to(device)
        prior = distributions.Normal(0.0, 1.0)
        found = measure(lambda x: Gaussian(x / 4, x / 9), decoder, batches, prior).columns()
        return {name: it for name, it in found.items() if isinstance(it, float)}

    assert columns("cuda") == pytest.approx(columns("cpu"), rel=1e-3)


@pytest.mark.cuda
def test_a_distributions_scalar_may_stay_on_the_cpu():
    def encoder(x):
        return distributions.Normal(torch.tensor(1.0), x.sigmoid(), validate_args=False)

    found, expected = (losses_on(it, encoder, LINEAR, 700) for it in ("cuda", "cpu"))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-5)


def precisions():
    """Reading the first three raises if PyTorch's old and new switches disagree."""
    cuda, cudnn, mkldnn = torch.backends.cuda, torch.backends.cudnn, torch.backends.mkldnn
    old = cuda.matmul.allow_tf32, cudnn.allow_tf32, torch.get_float32_matmul_precision()
    return [*old, *(it.fp32_precision for it in (cuda.matmul, cudnn.conv, mkldnn.matmul))]


@pytest.mark.parametrize("allowed", ["highest", "high", "medium"])
def test_products_keep_all_their_bits_and_the_users_setting_comes_back(allowed):
    def model(x):
        inside.append(precisions())
        return LINEAR(x)

    inside, exact = [], measure(LINEAR, None, [(X, Y)]).losses
    torch.set_float32_matmul_precision(allowed)
    try:
        before = precisions()
        assert torch.equal(measure(model, None, [(X, Y)]).losses, exact)
        assert precisions() == before
    finally:
        torch.set_float32_matmul_precision("highest")
    assert inside == [[False, False, "highest", "ieee", "ieee", "ieee"]]


FIRST_CALL = """
import sys, torch, infogap
x = torch.randn(50, 3)
encoder, decoder = lambda x: torch.distributions.Normal(x, 1), torch.nn.Linear(3, 3)
infogap.measure(encoder, decoder, [(x, x.argmax(1))])
print(*sys.modules)
"""


def test_the_first_call_imports_nothing_slow():
    found = subprocess.check_output([sys.executable, "-c", FIRST_CALL], text=True).split()
    slow = {"pandas", "sympy", "torchmetrics", "pytorch_lightning", "scipy.stats", "torch._dynamo"}
    assert slow & set(found) == set()
