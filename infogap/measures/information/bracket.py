"""The paper's variational bound on I(X;U), and a bracket around the information itself.

One code u_i is drawn for each sample, and the encoder's densities q_j are known.

- Below I(X;U) in expectation: InfoNCE, the mean of log q_i(u_i) / mean_j q_j(u_i).
- Above it: the same with j ≠ i ("leave-one-out", which can be huge), the KL to a given prior that
  does not see the label, and the KL to the best factorised prior or to one of `fitted_priors`, each
  fitted on the other half of the samples. The least of these is the upper end.
- For I(X;U|Y): both means within each class, the KL to the class's Gaussian or to a prior that sees
  the label, and the upper end minus I(U;Y).
- Below I(U;Y): the larger of H(Y) - risk and `_label_gains`.

A sample's own group would pass for a good prior. So with groups the halves are of whole groups, and
neither leave-one-out nor `_label_gains` is used. A pool of one group gives the information in it.
"""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor

from infogap.laws import CorrelatedGaussian, Gaussian, Law
from infogap.measures.flags import FEWEST_CONTROLLED
from infogap.measures.information.fitted_priors import FittedPriors, fitted_priors, halves_of
from infogap.measures.information.mixture import DEPTHS, mixture_of, sums_by_class
from infogap.measures.pairwise import tile_side
from infogap.measures.pool.losses import rows_of
from infogap.products import LOG2_E
from infogap.seeding import stream

SATURATION = 2.0  # nats under log(samples), from where InfoNCE falls visibly short
IDLE_SHARE = 1e-3  # of the information; the pairs skip the units that hold no more than this
TIGHT = 0.02  # a bracket whose ends are this near, as a share, needs no fitted Gaussians
# A pair of correlated codes costs units², so fewer are compared: this many numbers, or samples.
CORRELATED_NUMBERS, FEWEST_CORRELATED = 48_000, 500


@dataclass(frozen=True)
class Bracket:
    """Estimates that lie, in expectation, below and above I(X;U) and I(X;U|Y), and below I(U;Y)."""

    lower: float
    upper: float
    conditional_lower: float
    conditional_upper: float
    label: float
    samples: int
    saturated: bool
    """InfoNCE is near its ceiling, log(samples), so the information may be far above `lower`."""
    infonce: float
    leave_one_out: float
    best_prior: float
    """The KL to the best factorised prior, fitted on these samples, so no upper estimate."""
    held_out_prior: float | None
    """The same, fitted on the other half of the samples. None where it could not be the least."""
    full_prior: float
    class_priors: float
    mixture_prior: float
    """These three are `FittedPriors`, and infinite where they were not tried."""
    conditional_infonce: float
    conditional_leave_one_out: float
    label_by_neighbours: float


def variational_bound(law: Law, prior: Law | None = None) -> float:
    """Eq 10 without its root: the mean KL to the prior, or to the best factorised one (eq 14)."""
    return float(_unit_kls(law.flat(), prior)[0].sum())


def best_prior(law: Law) -> Law:
    """`Law.best_prior` in float64, without a float64 copy of all the samples."""
    best = _unit_kls(law.flat(), None)[1]
    return best if len(law.shape) == 2 else best.map(lambda p: p.view(law.shape[1:]))


def information_bracket(
    law: Law,
    samples: int = 10_000,
    prior_kl: float = math.inf,
    *,
    labels: Tensor | None = None,
    groups: np.ndarray | None = None,
    conditional_kl: float = math.inf,
    decoded: float = 0.0,
) -> Bracket:
    """The bracket from at most ``samples`` of the law's samples, of which there are two or more.

    Without ``labels`` all samples are of one class. The other arguments are estimates that the
    caller has: ``prior_kl`` above I(X;U), ``conditional_kl`` above I(X;U|Y), ``decoded`` below
    I(U;Y). With ``groups``, no prior is fitted on a sample's own group.
    """
    law = law.flat()
    kls, best = _unit_kls(law, None)
    best_kl, order = float(kls.sum()), shuffled(law)
    count, correlated = min(samples, len(order)), isinstance(law, CorrelatedGaussian)
    if correlated:
        count = min(count, max(FEWEST_CORRELATED, CORRELATED_NUMBERS // law.shape[1]))

    # I(X; active) ≤ I(X; U) ≤ I(X; active) + the idle units' KL, so the bracket still holds.
    ranks = kls.argsort(stable=True)
    idle = kls[ranks].cumsum(0)[:-1] < max(IDLE_SHARE * min(best_kl, math.log(count)), 1e-6)
    active = ranks[int(idle.sum()) :]
    active_kl = float(kls[active].sum())
    idle_kl = best_kl - active_kl

    units = slice(None) if correlated else active
    chosen = law.map(lambda p: p.index_select(0, order[:count])[:, units].double())
    labels = torch.zeros_like(order) if labels is None else labels.to(order.device)
    _, labels, counts = labels[order[:count]].unique(return_inverse=True, return_counts=True)
    noise = noise_for(chosen, "bracket")
    mixture = mixture_of(chosen, noise)
    own, (others, classmates) = mixture.own, sums_by_class(mixture, noise, labels)
    control = own - mixture.under(best.map(lambda p: p[units])) - active_kl
    sizes = counts[labels].double()
    infonce, leave_one_out = _from_pairs(own, others, torch.full_like(sizes, count), control)
    conditional_infonce, conditional_leave_one_out = _from_pairs(own, classmates, sizes, control)
    by_neighbours = _controlled_mean(_label_gains(own, others, classmates, sizes), control)
    leave_one_out += idle_kl
    conditional_leave_one_out += idle_kl
    if (sides := _sides(order, groups, count)) is not None:
        # A sample's kin would stand in for it. InfoNCE is only lowered by that.
        leave_one_out, conditional_leave_one_out, by_neighbours = math.inf, math.inf, 0.0

    upper, fitted, held_out = min(leave_one_out, prior_kl), FittedPriors(), None
    if isinstance(chosen, Gaussian | CorrelatedGaussian) and upper > (1 + TIGHT) * infonce:
        fitted = fitted_priors(chosen, labels, None if sides is None else sides[:count])
        fitted = FittedPriors(*(kl + idle_kl for kl in astuple(fitted)))
        upper = min(upper, fitted.full, fitted.mixture)
    if best_kl < upper:
        halves = [rows_of(law, half) for half in halves_of(order, sides)]
        priors = [best_prior(half) for half in reversed(halves)]
        held_out = sum(map(variational_bound, halves, priors)) / 2
        upper = min(upper, held_out)
    upper = max(upper, 0.0)
    # A limit is passed only through noise: best_kl bounds the pool's own information.
    most, entropy = min(upper, best_kl), math.log(count) - float(sizes.log().mean())
    label = min(max(min(by_neighbours, entropy), decoded, 0.0), most)
    # I(X;U|Y) = I(X;U) - I(U;Y), since the code depends on the label only through the input.
    conditional = min(conditional_leave_one_out, fitted.by_class, conditional_kl, upper - label)
    conditional = max(conditional, 0.0)
    return Bracket(
        lower=min(max(infonce, 0.0), most),
        upper=upper,
        conditional_lower=min(max(conditional_infonce, 0.0), conditional, most),
        conditional_upper=conditional,
        label=label,
        samples=count,
        saturated=infonce > math.log(count) - SATURATION,
        infonce=infonce,
        leave_one_out=leave_one_out,
        best_prior=best_kl,
        held_out_prior=held_out,
        full_prior=fitted.full,
        class_priors=fitted.by_class,
        mixture_prior=fitted.mixture,
        conditional_infonce=conditional_infonce,
        conditional_leave_one_out=conditional_leave_one_out,
        label_by_neighbours=by_neighbours,
    )


def _sides(order: Tensor, groups: np.ndarray | None, count: int) -> Tensor | None:
    """For the samples in ``order``, the half that their group is in.

    None if no two share a group, or if the ``count`` that are compared are all of one.
    """
    if groups is None:
        return None
    import pandas as pd  # slow to import, and only groups need it

    codes, names = pd.factorize(groups[order.cpu().numpy()])
    if len(names) == len(codes) or not codes[:count].any():
        return None
    return torch.from_numpy(codes % 2 == 0).to(order.device)


def _from_pairs(own: Tensor, others: Tensor, sizes: Tensor, control: Tensor) -> tuple[float, float]:
    """InfoNCE and the leave-one-out estimate. Code i was compared within ``sizes[i]`` samples."""
    infonce = _controlled_mean(sizes.log() + own - torch.logaddexp(own, others), control)
    leave_one_out = _controlled_mean((sizes - 1).clamp(min=1).log() + own - others, control)
    return min(infonce, float(sizes.log().mean())), leave_one_out


def _label_gains(own: Tensor, others: Tensor, classmates: Tensor, sizes: Tensor) -> Tensor:
    """log P(y_i|u_i) / P(y_i), with the posterior that the other samples' laws give.

    The mean lies below I(U;Y) for any posterior. This one is overconfident where codes are sharp,
    so it is mixed with P(y), in the best of a few shares.
    """
    ratios = (classmates - others).clamp(max=0).exp() * (len(own) - 1) / (sizes - 1)
    # A sum that far down may have stopped short, so its share counts as a miss.
    ratios = ratios.where((sizes > 1) & (others > own - DEPTHS[1]), 0)
    shares = torch.linspace(-9, 5, 29).sigmoid().to(ratios)[:, None]
    gains = ((1 - shares) * ratios + shares).log()
    return gains[gains.mean(1).argmax()]


def shuffled(law: Law) -> Tensor:
    """The samples in a fixed random order, since a test set may be sorted by label."""
    order = torch.randperm(law.shape[0], generator=stream("measure", "order"))
    return order.to(law.parameters[0].device)


def noise_for(law: Law, purpose: str) -> Tensor:
    """Drawn on the CPU, so that every device gets the same."""
    noise = torch.empty(law.shape, dtype=torch.float32)
    return law.fill_noise(noise, stream("measure", purpose)).to(law.parameters[0])


def _unit_kls(law: Law, prior: Law | None) -> tuple[Tensor, Law]:
    """Each unit's mean KL, in float64, and the prior that it is to.

    Correlated units have no KLs of their own, so they count as one.
    """
    if isinstance(law, CorrelatedGaussian):
        return _joint_kl(law, prior)
    if isinstance(law, Gaussian):
        return _gaussian_kls(law, prior)
    kls, priors = [], []
    for units in _unit_blocks(law):
        # A last axis of one unit, so that the law's sum over units leaves each by itself.
        part = law.map(itemgetter((slice(None), units, None))).map(Tensor.double)
        if prior is None:
            priors.append(part.best_prior())
        else:
            priors.append(rows_of(prior.map(lambda p: p.reshape(-1, 1).double()), units))
        kls.append(part.kl(priors[-1]).mean(0))
    columns = zip(*(part.parameters for part in priors), strict=True)
    return torch.cat(kls).clamp(min=0), type(law)(*(torch.cat(parts)[:, 0] for parts in columns))


def _gaussian_kls(law: Gaussian, prior: Law | None) -> tuple[Tensor, Law]:
    """From moments alone: the mean KL to the best prior, plus that one's KL to ``prior``."""
    first, top = law.mean[0].double(), law.log_var.amax(0).double()
    rows, sums = max(1, tile_side(top.device) ** 2 // 8 // len(top)), top.new_zeros(4, len(top))
    for mean, log_var in zip(law.mean.split(rows), law.log_var.split(rows), strict=True):
        offsets, under = mean - first, log_var - top
        sums[0] += offsets.sum(0)
        sums[1] += offsets.square_().sum(0)
        sums[2] += under.sum(0)
        sums[3] += under.mul_(LOG2_E).exp2_().sum(0)
    offset, square, under, variance = sums / len(law.mean)
    log_var = torch.logaddexp((square - offset**2).clamp(min=0).log(), top + variance.log())
    best, kls = type(law)(first + offset, log_var), 0.5 * (log_var - top - under)
    if prior is None:
        return kls.clamp(min=0), best
    # A last axis of one unit, so that the law's sum over units leaves each by itself.
    apart = [it.map(lambda p: p.reshape(-1, 1).double()) for it in (best, prior)]
    return (kls + apart[0].kl(apart[1])).clamp(min=0), prior


def _joint_kl(law: CorrelatedGaussian, prior: Law | None) -> tuple[Tensor, Law]:
    samples, units = law.shape
    rows = max(1, tile_side(law.mean.device) ** 2 // units**2)
    blocks = [law.map(itemgetter(slice(start, start + rows))) for start in range(0, samples, rows)]
    if prior is None:
        mean = law.mean.double()
        noise = sum(it.scale_tril.double().square().sum((0, 2)) for it in blocks) / samples
        prior = CorrelatedGaussian(mean.mean(0), (mean.var(0, correction=0) + noise).sqrt().diag())
    prior = CorrelatedGaussian(*prior.map(Tensor.double).parameters)
    kls = torch.cat([it.map(Tensor.double).kl(prior) for it in blocks])
    return kls.mean(0, keepdim=True).clamp(min=0), prior


def _unit_blocks(law: Law) -> Iterator[slice]:
    samples, units = law.shape
    width = max(16, tile_side(law.parameters[0].device) ** 2 // 2 // samples)
    return (slice(start, start + width) for start in range(0, units, width))


def _controlled_mean(terms: Tensor, control: Tensor) -> float:
    """The mean, less the part of its noise that a variable of expectation 0 explains.

    Without this, a collapsed encoder's few hundredths of a nat drown in the noise of its codes.
    """
    mean, centred = float(terms.mean()), control - control.mean()
    variance = float(centred @ centred)
    if len(terms) < FEWEST_CONTROLLED or not (math.isfinite(mean) and 0 < variance < math.inf):
        return mean
    return mean - float((terms - mean) @ centred) / variance * float(control.mean())
