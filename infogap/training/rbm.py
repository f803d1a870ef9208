"""Training an RBM by contrastive divergence, and then a softmax head on its frozen codes."""

from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from infogap.encoders.classifier import Classifier
from infogap.encoders.rbm import RBM
from infogap.engine.batches import Noise
from infogap.engine.optimisers import MomentumSGD
from infogap.engine.stepper import Outcome
from infogap.laws import Bernoulli
from infogap.training.stage import PackSetup, Stage


class RBMModule(Stage):
    """CD-k with the weight decay λ/2·‖W‖² (eq 57). The labels play no part."""

    name = "rbm"
    logged = ("reconstruction_error",)

    def __init__(self, fit: PackSetup) -> None:
        rbm = cast(RBM, fit.pack.member(0).encoder)
        self.sgd = _sgd(fit, "encoder.")
        noise = Noise(Bernoulli.fill_noise, (rbm.k, len(rbm.weight)))
        super().__init__(fit, fit.schedule.epochs, self.sgd, noise)

    def on_train_epoch_start(self) -> None:
        self.sgd.momentum.fill_(self.fit.schedule.momentum_at(self.epochs_done))

    def rule(
        self, model: Classifier, weight: Tensor, x: Tensor, y: Tensor, noise: Tensor
    ) -> Outcome:
        rbm = cast(RBM, model.encoder)
        gradient, error = rbm.contrastive_divergence(x, noise)
        gradient["weight"] = torch.addcmul(gradient["weight"], weight, rbm.weight)
        return {f"encoder.{name}": value for name, value in gradient.items()}, error[None]


class HeadModule(Stage):
    """The decoder, on codes drawn from the frozen RBM, whose logits are computed once."""

    name = "train"
    logged = ("cross_entropy",)
    step_cost = 0.12

    def __init__(self, fit: PackSetup) -> None:
        self.sgd = _sgd(fit, "decoder.")
        noise = Noise(Bernoulli.fill_noise, (fit.pack.member(0).decoder.in_features,))
        super().__init__(fit, fit.schedule.head_epochs, self.sgd, noise)

    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        _, y, rows = super().inputs()
        logits = torch.cat([self._law(member).logits for member in range(len(rows))])
        return logits, y[rows.flatten().to(y.device)], torch.arange(rows.numel()).view_as(rows)

    def on_train_epoch_start(self) -> None:
        schedule = self.fit.schedule
        self.sgd.momentum.fill_(schedule.head_momentum * schedule.momentum_at(self.epochs_done))

    def rule(
        self, model: Classifier, weight: Tensor, x: Tensor, y: Tensor, noise: Tensor
    ) -> Outcome:
        risk = cross_entropy(model.decoder(Bernoulli(x).draw(noise)), y)
        return risk, risk[None]

    def curves(self, member: int) -> dict[str, list[float]]:
        law = self._law(member)
        kl = float(law.kl(law.best_prior()).mean())
        return super().curves(member) | {"kl": [kl] * self.epochs_done}

    @torch.no_grad()
    def _law(self, member: int) -> Bernoulli:
        fit = self.fit
        rbm = fit.pack.member(member, fit.pack.device).encoder
        chunks = fit.members[member].indices.to(fit.pack.device).split(4096)
        return Bernoulli(torch.cat([rbm(fit.x[rows]).logits for rows in chunks]))


def _sgd(fit: PackSetup, part: str) -> MomentumSGD:
    names = [name for name in fit.pack.trainable if name.startswith(part)]
    return MomentumSGD({name: fit.pack.tensors[name] for name in names}, fit.schedule.lr)
