"""I(X;U): the paper's variational bound."""

import torch
from torch import Tensor

from infogap.laws import Law


def variational_bound(law: Law, prior: Law | None = None) -> float:
    law = law.map(Tensor.double)
    prior = law.best_prior() if prior is None else prior.map(Tensor.double)
    return float(torch.mean(law.kl(prior)))
