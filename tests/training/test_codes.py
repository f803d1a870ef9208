"""The codes that are stored for the report's scatter plot."""

import numpy as np
import pytest
import torch
from torch import nn

from infogap.laws import Bernoulli, Gaussian, LogNormal
from infogap.measures.pool.builder import collect
from infogap.training.codes import MOST_CODES, plain_codes, sample_codes


class Encoder(nn.Module):
    def __init__(self, law):
        super().__init__()
        self.law = law

    def forward(self, x):
        return self.law(x)


def stored(law, units=2):
    """Each sample's input is its class in every unit, and the classes come in order."""
    y = torch.arange(3).repeat_interleave(600)
    batches = zip(y[:, None].repeat(1, units).float().split(500), y.split(500), strict=True)
    with torch.no_grad(), plain_codes(encoder := Encoder(law)) as plain:
        pool = collect(encoder, nn.Linear(units, 3), batches, 2)
    return sample_codes(pool, plain)


@pytest.mark.parametrize(
    ("law", "undo", "deviation"),
    [
        (lambda x: x, np.positive, 0),
        (lambda x: Gaussian(x, torch.full((2,), 0.01).log()), np.positive, 0.1),
        (lambda x: LogNormal(x, torch.full((2,), 0.01).log()), np.log, 0.1),
        (Bernoulli, lambda p: np.log(p / (1 - p)), 0),
    ],
)
def test_codes_of_every_class_are_kept_with_their_labels_and_noise(law, undo, deviation):
    found = stored(law)
    assert found["codes"].shape == (MOST_CODES, 2)
    assert np.bincount(found["code_labels"]).min() > 280
    noise = undo(found["codes"]) - found["code_labels"][:, None]
    assert np.sqrt(np.mean(noise**2)) == pytest.approx(deviation, rel=0.05, abs=1e-5)


@pytest.mark.parametrize("law", [lambda x: x, Bernoulli])
def test_wider_codes_are_not_kept(law):
    assert stored(law, units=3) == {}
