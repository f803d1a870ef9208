"""The supersample protocol, for any learner: three bounds on its gap in error rate.

A supersample is m pairs of samples. A mask picks one of each pair to train on, and the other is
held out. The less the predictions on a pair reveal the mask's choice, the smaller the gap.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from pandas import DataFrame, Index, Series

from infogap import bounds
from infogap.domains import COUNT, NATURAL, as_array
from infogap.errors import InputError
from infogap.measures.plug_in import balanced_masks, pair_informations, symbols
from infogap.study.base import Row

if TYPE_CHECKING:
    from torch import Tensor

Predict = Callable[[np.ndarray, np.ndarray, list[int]], np.ndarray]
"""Takes the positions of 2m samples, which of those each model trains on as ``[models, m]``, and
a seed for each model. Returns each model's class for all 2m."""


def supersample_bounds(
    learner: Callable[..., ArrayLike],
    x: "np.ndarray | Tensor | DataFrame | Sequence[object]",
    y: ArrayLike,
    m: int,
    *,
    groups: ArrayLike | None = None,
    supersamples: int = 5,
    masks: int = 30,
    seed: int = 0,
) -> DataFrame:
    """Estimate three bounds on any learner's gap in error rate, by `supersamples × masks` fits.

    Args:
        learner: `learner(x_train, y_train, x_test)` returns a class of `y` for each test sample.
            It must keep nothing from one call to the next.
        x, y: The inputs, as an array, a tensor, a DataFrame or a list, and their classes.
        m: The size of a training set. It is at most half of the samples, or of the groups.
        groups: Each sample's group, such as its patient. A supersample has at most one sample of
            each. Copies are not looked for, so give them a group too.
        supersamples, masks: How many to draw. `masks` must be even.
        seed: Draws both.

    Returns:
        A row for each bound, with its `bound_name`, the `bound` and the measured `gap`.

    Examples:
        >>> def memorise(x_train, y_train, x_test):
        ...     return np.isin(x_test, x_train[y_train == 1])
        >>> table = supersample_bounds(memorise, np.arange(40), np.arange(40) % 2, m=20)
        >>> table[["bound_name", "bound", "gap"]].round(2)
                bound_name  bound  gap
        0            f_cmi   0.87  0.5
        1  loss_difference   0.87  0.5
        2        binary_kl   0.80  0.5
    """
    labels = as_array("y", y, "samples")
    codes, classes = symbols("y", labels), Index(np.unique(labels))
    units = None if groups is None else symbols("groups", groups)
    sizes = {"x": x.shape[0] if hasattr(x, "shape") else len(x), "y": len(labels)}
    sizes |= {} if units is None else {"groups": len(units)}
    if len(set(sizes.values())) > 1:
        raise InputError(f"Each argument needs one entry a sample, but the lengths are {sizes}.")

    def one_fit(chosen: np.ndarray, train: np.ndarray) -> np.ndarray:
        targets = _taken(y if hasattr(y, "shape") else labels, train)
        found = as_array(
            "The learner's result", learner(_taken(x, train), targets, _taken(x, chosen))
        )
        if found.shape != chosen.shape:
            raise InputError(
                f"The learner must return a class for each of its {len(chosen)} test samples, but "
                f"returned the shape {list(found.shape)}."
            )
        # False and True stand for 0 and 1, which an Index of numbers does not know.
        places = classes.get_indexer(found.astype(labels.dtype) if found.dtype == bool else found)
        if (places < 0).any():
            wrong = found[places < 0].tolist()[0]
            raise InputError(f"The learner predicted {wrong!r}, which is no class of y.")
        return places

    def predict(chosen: np.ndarray, trained: np.ndarray, _seeds: list[int]) -> np.ndarray:
        return np.stack([one_fit(chosen, chosen[own]) for own in trained])

    return DataFrame(estimate(predict, codes, units, m, supersamples, masks, seed))


def _taken(values: Any, rows: np.ndarray) -> Any:
    if isinstance(values, DataFrame | Series):
        return values.iloc[rows]
    return values[rows] if hasattr(values, "shape") else [values[row] for row in rows]


def most_pairs(labels: np.ndarray, groups: np.ndarray | None) -> int:
    return (len(labels) if groups is None else len(np.unique(groups))) // 2


def check_pairs(m: int, labels: np.ndarray, groups: np.ndarray | None) -> None:
    if m > (most := most_pairs(labels, groups)):
        what = "samples" if groups is None else "samples that share no group and are no copies"
        raise InputError(f"m={m} needs {2 * m:,} {what}. These data allow m up to {most:,}.")


def estimate(
    predict: Predict,
    labels: np.ndarray,
    groups: np.ndarray | None,
    m: int,
    supersamples: int,
    masks: int,
    seed: int,
) -> list[Row]:
    COUNT.check(m=m, supersamples=supersamples)
    NATURAL.check(seed=seed)
    check_pairs(m, labels, groups)

    def parts() -> Iterator[tuple[np.ndarray, ...]]:
        for supersample in range(supersamples):
            rng = np.random.default_rng([seed, m, supersample])
            chosen = rng.choice(_one_of_each(groups, len(labels), rng), 2 * m, replace=False)
            bits = balanced_masks(masks, m, rng)
            found = predict(
                chosen, 2 * np.arange(m) + bits, rng.integers(2**31, size=masks).tolist()
            )
            yield found.reshape(masks, m, 2), labels[chosen].reshape(m, 2), bits

    return supersample_rows(*map(np.stack, zip(*parts(), strict=True)))


def _one_of_each(groups: np.ndarray | None, count: int, rng: np.random.Generator) -> np.ndarray:
    """A held-out sample with kin in the training set would hide the gap."""
    if groups is None:
        return np.arange(count)
    order = rng.permutation(count)
    return order[np.unique(groups[order], return_index=True)[1]]


def supersample_rows(predictions: np.ndarray, labels: np.ndarray, masks: np.ndarray) -> list[Row]:
    """The three bounds beside the gap.

    ``predictions`` is ``[supersamples, masks, m, 2]``, ``labels`` is ``[supersamples, m, 2]``, and
    ``masks``, ``[supersamples, masks, m]``, says which of each pair was trained on.
    """
    losses = (predictions != labels[:, None]).astype(np.int8)
    train = np.take_along_axis(losses, masks[..., None], 3).mean((1, 2, 3))
    test = np.take_along_axis(losses, 1 - masks[..., None], 3).mean((1, 2, 3))
    gaps = test - train

    def informations(outcomes: np.ndarray) -> list[np.ndarray]:
        return [pair_informations(*one) for one in zip(outcomes, masks, strict=True)]

    found = {
        "f_cmi": bounds.f_cmi_bound(informations(predictions)),
        "loss_difference": bounds.loss_difference_bound(informations(np.diff(losses))),
        "binary_kl": bounds.binary_kl_bound(informations(losses), train.mean()),
    }
    return [
        {
            "m": masks.shape[2],
            "bound_name": name,
            "bound": bound,
            "gap": gaps.mean(),
            "masks": masks.shape[1],
            "ratio": bound / gaps.mean() if gaps.mean() > 0 else math.nan,
            "gap_standard_error": gaps.std(ddof=1) / len(gaps) ** 0.5
            if len(gaps) > 1
            else math.nan,
            "train_error": train.mean(),
            "supersamples": len(gaps),
        }
        for name, bound in found.items()
    ]
