"""The costly measures of a pool: Theorem 1 term by term, its quantisation, the finite bound.

I(X;U) is `mi_upper`, or a bound on it where the bracket was skipped. The total is the least over K,
with eq 7's joint mass of cell and label for r. `total_with_cell_mass` takes eq 60's instead. The
paper does not say what its K = 16 minimises, so `best_cells` minimises 2ε + w·r, with eq 60's r and
the theorem's own weight w = A·sqrt(I)·log(n)/sqrt(n).
"""

import math
from dataclasses import asdict
from typing import Any

from infogap.errors import InputError
from infogap.laws import Bernoulli, Law
from infogap.measures.baseline import class_frequencies
from infogap.measures.flags import INFORMATION
from infogap.measures.information.bracket import best_prior, variational_bound
from infogap.measures.information.prior_bound import PriorBound
from infogap.measures.loss_range import MOST_ENUMERATED_UNITS, binary_codes, binary_loss_range
from infogap.measures.pool.builder import Pool
from infogap.measures.pool.losses import Decoder, decode, linear_weights
from infogap.measures.settings import MeasureSettings
from infogap.measures.theorem import printed as theorem
from infogap.measures.theorem.finite_bound import finite_bound
from infogap.measures.theorem.hellinger import hellinger_distance
from infogap.measures.theorem.quantisation import paper_subset, quantisations

Fields = dict[str, Any]


def theory_of(
    pool: Pool,
    decoder: Decoder | None,
    bound: PriorBound | None,
    known: Fields,
    settings: MeasureSettings,
) -> tuple[Fields, Fields]:
    """The columns and the details. ``known`` holds the information columns."""
    assert pool.label_losses is not None
    if not pool.label_losses.isfinite().all():
        raise InputError("theorem needs a finite loss under every label, but a logit is infinite.")
    subset = paper_subset(len(pool.labels))
    found = quantisations(pool.label_losses[subset])
    curves: Fields = {
        "samples": len(subset),
        "cells": [len(one.centroids) for one in found],
        "epsilon": [one.epsilon for one in found],
        "r": [one.r for one in found],
        "r_joint": [one.r_joint(pool.labels[subset]) for one in found],
        "weight": None,
        "best_cells": None,
    }
    if pool.law is None or bound is None:
        reasons = {"total": "A deterministic encoder has no law, and so no information term."}
        return {}, {"quantisation": curves, "theorem": {"total": None, "reasons": reasons}}

    law, n, delta = pool.law, settings.n, settings.delta
    if isinstance(bound.prior, Law):
        prior, mean_kl = bound.prior, bound.mean_kl
    else:  # the finite bound holds for one factorised prior, with the KL to that very prior
        prior, mean_kl = best_prior(law), variational_bound(law)
    if "mi_upper" in known:
        source, information = "mi_upper", known["mi_upper"]
    elif bound.of == INFORMATION:
        source, information = "mi_bound", bound.mean_kl
    else:
        source, information = "best_prior", mean_kl
    hellinger = hellinger_distance(law, pool.labels, decoder)
    log_volume, largest_loss, reasons = _extent(law, decoder)
    frequencies = class_frequencies(pool.labels, pool.classes)
    rarest = float(frequencies[frequencies > 0].min())
    given = theorem.constants(pool.classes, delta, log_volume, rarest, largest_loss)
    weight = theorem.information_weight(given, information, n)

    def infimum(masses: str) -> tuple[int, theorem.Terms]:
        choices = zip(curves["cells"], curves["epsilon"], curves[masses], strict=True)
        cells, epsilon, r = min(choices, key=lambda choice: 2 * choice[1] + weight * choice[2])
        return cells, theorem.terms(given, epsilon, r, information, hellinger, n)

    (cells, terms), (best_cells, cell_mass_terms) = infimum("r_joint"), infimum("r")
    curves.update(weight=weight, best_cells=best_cells)
    prior = prior.map(lambda p: p.to(law.parameters[0].dtype))
    finite = finite_bound(prior, decoder, pool.labels, mean_kl, n, delta)
    columns = {
        "theorem_total": terms.total,
        "hellinger": hellinger,
        "best_cells": best_cells,
        "finite_bound": finite.gap,
    }
    printed = {
        "constants": asdict(given),
        "information": information,
        "information_from": source,
        "hellinger": hellinger,
        "cells": cells,
        "terms": asdict(terms),
        "total": terms.total,
        "total_with_cell_mass": cell_mass_terms.total,
        "remainder": theorem.remainder(cells, pool.classes, n, delta),
        "reasons": reasons,
    }
    return columns, {"quantisation": curves, "theorem": printed, "finite_bound": asdict(finite)}


def _extent(law: Law, decoder: Decoder | None) -> tuple[float, float, dict[str, str]]:
    """log Vol(U), the largest -log Q(y|u), and why a constant is infinite or inexact."""
    if not isinstance(law, Bernoulli):
        reasons = {
            "C": "The code is unbounded, so Vol(U) is infinite.",
            "D": "The code is unbounded, so nothing keeps the decoder's minimum above 0.",
        }
        return math.inf, math.inf, reasons
    units, weights, reasons = law.shape[1:].numel(), linear_weights(decoder), {}
    if units <= MOST_ENUMERATED_UNITS:
        codes = binary_codes(units).to(law.logits).view(-1, *law.shape[1:])
        largest = -float(decode(decoder, codes).double().log_softmax(1).min())
    elif weights is not None:
        largest = binary_loss_range(*weights)
        reasons["D"] = "From the decoder's weights, at most (classes - 1)^(1/4) times too large."
    else:
        largest = math.inf
        reasons["D"] = "The minimum of a decoder that is not linear is unknown, so 0 is taken."
    if units > 1000:
        reasons["C"] = f"Vol(U) = 2^{units} is at the end of floating point, or beyond it."
    return units * math.log(2), largest, reasons
