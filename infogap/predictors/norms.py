"""The sizes of a model's weights."""

import math

import torch
from torch import Tensor

from infogap.encoders.classifier import Model
from infogap.laws import Bernoulli
from infogap.measures.pool.devices import fetched
from infogap.predictors import Batches


def parameters(model: Model) -> int:
    return sum(weight.numel() for weight in model.parameters())


def weight_norm(model: Model) -> float:
    """The Euclidean norm of all the parameters together."""
    weights = [fetched(weight.detach()) for weight in model.parameters()]
    norms = [torch.linalg.vector_norm(weight, dtype=torch.float64) for weight in weights]
    return math.hypot(*torch.stack(norms).tolist()) if norms else 0.0


def spectral_margin(model: Model, batches: Batches, quantile: float = 0.1) -> float | None:
    """Π‖W‖₂ / γ, of the network that takes the centre of each code (Bartlett and others, 2017).

    A sample's margin is its label's logit less the largest other one. γ is a quantile of the
    positive margins, since these models need not fit every sample. A kernel counts as a matrix.
    """
    margins = []
    with torch.no_grad():
        for x, y in batches:
            logits = _central_logits(model, x)
            others = logits.scatter(1, y[:, None], -math.inf).amax(1)
            margins.append(logits.gather(1, y[:, None])[:, 0] - others)
    if not len(positive := (every := torch.cat(margins).cpu())[every > 0]):
        return None
    matrices = [fetched(it.detach()).flatten(1) for it in _on_the_way(model, x)]
    norms = [torch.linalg.matrix_norm(it, 2) for it in matrices]
    return math.prod(map(float, norms)) / positive.double().quantile(quantile).item()


def _central_logits(model: Model, x: Tensor) -> Tensor:
    code = model.code(x)
    if isinstance(code, Bernoulli):
        return model.logits(code.probabilities)
    return model.logits(code if isinstance(code, Tensor) else code.draw(x.new_zeros(code.shape)))


def _on_the_way(model: Model, x: Tensor) -> list[Tensor]:
    """The matrices that the logits depend on, which leaves out those of the noise and the prior."""
    matrices = [it.requires_grad_() for it in model.parameters() if it.ndim > 1]
    total = _central_logits(model, x).sum()
    gradients = torch.autograd.grad(total, matrices, materialize_grads=True)
    return [it for it, gradient in zip(matrices, gradients, strict=True) if gradient.any()]
