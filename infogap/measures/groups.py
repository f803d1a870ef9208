"""Samples that are not independent, such as one patient's rows, as the totals of their groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from infogap.domains import as_losses, check_unmasked
from infogap.errors import InputError

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Totals:
    """Each group's sum of losses and number of samples. Without groups, each sample is one."""

    sums: Floats
    sizes: Floats

    @classmethod
    def of(cls, losses: Any, groups: Any = None) -> Self:
        return cls.by_code(as_losses(losses), group_codes(groups, losses))

    @classmethod
    def by_code(cls, pool: Floats, codes: NDArray[np.intp] | None) -> Self:
        if codes is None:
            return cls(pool, np.ones(len(pool)))
        return cls(
            np.asarray(np.bincount(codes, pool), np.float64), np.bincount(codes).astype(np.float64)
        )

    @cached_property
    def mean(self) -> float:
        """The mean over samples, which is not the mean of the groups' means."""
        return float(self.sums.sum() / self.sizes.sum())

    @cached_property
    def mean_size(self) -> float:
        return float(self.sizes.mean())

    @property
    def means(self) -> Floats:
        return self.sums / self.sizes

    @property
    def residuals(self) -> Floats:
        """To first order, the mean over samples errs by the mean of these over the groups."""
        return (self.sums - self.mean * self.sizes) / self.mean_size

    @property
    def as_samples(self) -> Floats:
        """For each group, the mean loss at which one of the mean size would err as much."""
        return self.mean + self.residuals


def is_series(values: Any) -> bool:
    return hasattr(values, "iloc") and values.ndim == 1


def in_order_of(reference: Any, values: Any, name: str) -> Any:
    """``values`` in the order of ``reference``, if both are pandas Series. Otherwise as it is."""
    if not (is_series(reference) and is_series(values)) or values.index.equals(reference.index):
        return values
    if not (reference.index.is_unique and values.index.is_unique):
        raise InputError(
            f"{name} cannot be matched by its index, in which labels repeat. "
            "To match by position, pass .to_numpy()."
        )
    if len(lacking := reference.index[~reference.index.isin(values.index)]):
        raise InputError(
            f"{name} lacks {len(lacking)} of the samples, such as {lacking.tolist()[0]!r}. "
            "Series are matched by their index."
        )
    return values.loc[reference.index]


def group_codes(groups: Any, losses: Any) -> NDArray[np.intp] | None:
    """The group of each loss that is not masked, numbered from 0."""
    if groups is None:
        return None
    import pandas as pd  # slow to import, and only groups need it

    check_unmasked("groups", groups if np.ma.isMaskedArray(groups) else ())
    groups = in_order_of(losses, groups, "groups")
    if hasattr(groups, "detach"):
        groups = groups.detach().cpu().numpy()
    if isinstance(groups, list | tuple | range):
        # NumPy would turn a NaN among names into the name "nan".
        groups = pd.Series([_plain(group) for group in groups])
    if getattr(groups, "ndim", None) != 1 or len(groups) != len(losses):
        given = f"shape {list(groups.shape)}" if hasattr(groups, "shape") else repr(groups)
        raise InputError(
            f"groups must name the group of each of the {len(losses)} samples, not be {given}."
        )
    try:
        codes = pd.factorize(groups)[0]
    except TypeError as error:
        raise InputError("groups must hold one name or number for each sample.") from error
    kept = ~np.ma.getmaskarray(losses) if np.ma.isMaskedArray(losses) else True
    if len(missing := np.flatnonzero(kept & (codes < 0))):
        raise InputError(f"groups has no value for sample {missing[0]} ({len(missing)} in all).")
    return codes if kept is True else pd.factorize(codes[kept])[0]


def _plain(group: Any) -> Any:
    """Equal tensors hash apart, so each would be a group of its own."""
    return group.item() if getattr(group, "ndim", None) == 0 else group
