"""Training by cross-entropy + λ·KL (eq 56), for every encoder but the RBM."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from infogap.encoders.classifier import Classifier
from infogap.engine.batches import Noise
from infogap.engine.optimisers import Adam
from infogap.engine.stepper import Outcome
from infogap.laws import Bernoulli
from infogap.training.stage import PackSetup, Stage


class VariationalModule(Stage):
    name = "train"
    logged = ("cross_entropy", "kl")

    def __init__(self, fit: PackSetup) -> None:
        pack, model = fit.pack, fit.pack.member(0)
        adam = Adam({name: pack.tensors[name] for name in pack.trainable}, fit.schedule.lr)
        noise = Noise(model.family.fill_noise, (model.decoder.in_features,))
        super().__init__(fit, fit.schedule.epochs, adam, noise)

    def rule(
        self, model: Classifier, weight: Tensor, x: Tensor, y: Tensor, noise: Tensor
    ) -> Outcome:
        law = model.law(x)
        u = law.draw(noise)
        if isinstance(law, Bernoulli):  # a binary draw has no gradient, so borrow its mean's
            u = u.detach() + (law.probabilities - law.probabilities.detach())
        risk = cross_entropy(model.decoder(u), y)
        kl = law.kl(model.prior() or law.best_prior()).mean()
        return risk + weight * kl, torch.stack([risk, kl])
