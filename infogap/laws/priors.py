"""What the KL of a code is measured against: one law, one for each class, or a mixture."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, distributions

from infogap.errors import InputError
from infogap.laws.conversion import as_law
from infogap.laws.correlated import CorrelatedGaussian
from infogap.laws.gaussian import Gaussian
from infogap.laws.law import Law
from infogap.laws.lognormal import LogNormal


@dataclass(frozen=True, eq=False)
class ByClass:
    """A prior r(u|y) for each class. The mean KL to it bounds I(X;U|Y).

    Args:
        laws: Of the shape `[classes, units]`.

    Examples:
        >>> from infogap.laws import Gaussian
        >>> ByClass(Gaussian(torch.eye(3, 8), torch.zeros(3, 8))).laws.shape
        torch.Size([3, 8])
    """

    laws: Law

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(self.laws.map(change))


@dataclass(frozen=True, eq=False)
class Mixture:
    """The prior r(u) = Σ_k softmax(logits)_k · r_k(u).

    Args:
        logits: One for each component.
        laws: Of the shape `[components, units]`.

    Examples:
        >>> from infogap.laws import Gaussian
        >>> Mixture(torch.zeros(3), Gaussian(torch.eye(3, 8), torch.zeros(3, 8))).logits.softmax(0)
        tensor([0.3333, 0.3333, 0.3333])
    """

    logits: Tensor
    laws: Law

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(change(self.logits), self.laws.map(change))


Prior = Law | ByClass | Mixture


def as_prior(
    given: Any, law: Law, classes: int, device: torch.device | None = None
) -> Prior | None:
    """A prior of the family of ``law``, with every parameter in its full shape.

    ``given`` is a prior, its counterpart from ``torch.distributions``, a function that returns one,
    or a function of the labels that returns each label's law. ``None`` stays ``None``.
    The labels are on ``device``, by default that of ``law``.
    """
    if callable(given) and _takes_labels(given):
        given = ByClass(given(torch.arange(classes, device=device or law.parameters[0].device)))
    elif callable(given):
        given = given()
    laws: Any
    match given:
        case None:
            return None
        case ByClass():
            return ByClass(_fitted(given.laws, law, classes))
        case Mixture():
            logits, laws = given.logits, given.laws
        case distributions.MixtureSameFamily():
            logits, laws = given.mixture_distribution.logits, given.component_distribution
        case _:
            return _fitted(given, law, 1).map(lambda parameter: parameter[0])
    if logits.ndim != 1:
        raise InputError(f"prior must have one weight a component, not {list(logits.shape)}.")
    return Mixture(logits.to(law.parameters[0].device), _fitted(laws, law, len(logits)))


def divergence(law: Law, prior: Prior, y: Tensor, noise: Tensor) -> Tensor:
    """KL(q(u|x) ‖ prior) of each sample, for laws of the shape ``[samples, units]``.

    A mixture's has no closed form. It is estimated without bias from the draw that ``noise`` gives.
    """
    if isinstance(prior, Law):
        return _kl(law, prior)
    if isinstance(prior, ByClass):
        return _kl(law, prior.laws.map(lambda parameter: parameter[y]))
    laws = prior.laws
    if isinstance(law, LogNormal):  # the same KL, with no exponential to overflow
        law, laws = Gaussian(*law.parameters), Gaussian(*laws.parameters)
    log_weights = prior.logits.log_softmax(0)
    # The KL to the nearest component is exact, which leaves only a small correction to the draw.
    exact = _kl(law.map(lambda parameter: parameter[:, None]), laws) - log_weights
    shares = (log_weights + laws.log_density(law.draw(noise)[:, None])).log_softmax(1)
    return (exact + shares).gather(1, exact.argmin(1, keepdim=True))[:, 0]


def _kl(law: Law, prior: Law) -> Tensor:
    if isinstance(law, Gaussian) and isinstance(prior, CorrelatedGaussian):
        return prior.kl_from(law)
    return law.kl(prior)


def _takes_labels(function: Any) -> bool:
    parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    return any(it.default is it.empty and it.kind < it.VAR_POSITIONAL for it in parameters)


def _fitted(given: Any, law: Law, count: int) -> Law:
    """``count`` laws, each shaped like one sample's code."""
    device, shape = law.parameters[0].device, (count, *law.shape[1:])
    prior = as_law(given).map(lambda parameter: parameter.to(device))
    if {type(prior), type(law)} != {Gaussian, CorrelatedGaussian} and type(prior) is not type(law):
        families = f"{type(prior).__name__}, but the encoder's law is {type(law).__name__}"
        raise InputError(f"prior must be of the encoder's family. It is {families}.")
    own = list(prior.shape)
    # Where classes and units are as many, a law for each class would pass for one for each unit.
    has_axis = count == 1 or (len(own) == len(shape) and own[0] == count)
    try:
        fitted = prior.expand(shape)
    except RuntimeError:
        has_axis = False
    if not has_axis:
        wanted = list(shape[1:] if count == 1 else shape)
        raise InputError(
            f"prior has the shape {own}, but must have {wanted}. For a law for "
            "each class or a mixture, return infogap.laws.ByClass or infogap.laws.Mixture."
        )
    if isinstance(fitted, Gaussian) and isinstance(law, CorrelatedGaussian):
        return CorrelatedGaussian(fitted.mean, (0.5 * fitted.log_var).exp().diag_embed())
    return fitted.flat() if isinstance(fitted, CorrelatedGaussian) else fitted
