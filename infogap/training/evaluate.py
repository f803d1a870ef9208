"""Measuring a trained model: a module with ``encoder``, ``decoder`` and perhaps ``prior``.

The functions run the model, on its own device. The records that they return do the rest without
it, and so can be sent to another process.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from infogap.laws.priors import Prior
from infogap.measures.baseline import baseline_risk
from infogap.measures.flags import FEWEST_CONTROLLED
from infogap.measures.information.bracket import variational_bound
from infogap.measures.information.of_pool import ESTIMATES, information_of
from infogap.measures.information.prior_bound import prior_bound, prior_of
from infogap.measures.model import measure_pool, on_device
from infogap.measures.pool.builder import Pool, collect
from infogap.measures.pool.guard import device_of, undisturbed
from infogap.measures.pool.losses import Decoder
from infogap.measures.record import Measurement
from infogap.measures.settings import MeasureSettings
from infogap.transfers import with_tensors

Batches = Iterable[tuple[Tensor, Tensor]]

BRACKET_SAMPLES = 1000  # of the training set; the time grows as their square


@dataclass(frozen=True, eq=False)
class Pass:
    """What a model gave on one set."""

    pool: Pool
    prior: Prior | None

    def on_cpu(self) -> "Pass":
        moved = with_tensors(self, Tensor.cpu)
        return replace(moved, pool=replace(moved.pool, device=torch.device("cpu")))

    def measurement(
        self, settings: MeasureSettings, decoder: Decoder | None, seed: int = 0
    ) -> Measurement:
        """Only ``settings.theorem`` needs the decoder."""
        with undisturbed(decoder):
            return measure_pool(self.pool, decoder, self.prior, settings, seed)


def run_over(
    model: nn.Module, batches: Batches, settings: MeasureSettings, groups: np.ndarray | None = None
) -> Pass:
    """The model is left as it was."""
    parts: tuple[Any, ...] = model.encoder, model.decoder, getattr(model, "prior", None)
    encoder, decoder, prior = parts
    with undisturbed(model, *parts):
        moved = on_device(batches, device_of(model))
        pool = collect(encoder, decoder, moved, settings.draws, settings.theorem, groups)
        return Pass(pool, None if pool.law is None else prior_of(pool, prior))


@dataclass(frozen=True, eq=False)
class FitPasses:
    """Over the training and validation sets, on the CPU."""

    train: Pass
    val: Pool | None = None
    val_mi_bound: float | None = None

    def summary(self) -> dict[str, Any]:
        """The numbers from which `flags` judges the model."""
        train, val = self.train.pool, self.val
        with undisturbed():
            information = _training_information(train, self.train.prior)
        return {
            "train_risk": train.risk,
            "train_accuracy": train.accuracy,
            "train_entropy": train.entropy,
            "train_calibration_error": train.calibration_error,
            "train_baseline_risk": baseline_risk(train.labels, train.labels, train.classes),
            **information,
            "val_risk": val and val.risk,
            "val_accuracy": val and val.accuracy,
            "val_baseline_risk": val and baseline_risk(train.labels, val.labels, val.classes),
            "val_mi_bound": self.val_mi_bound,
        }


def fit_passes(
    model: nn.Module,
    train_batches: Batches,
    val_batches: Batches | None,
    train_groups: np.ndarray | None = None,
) -> FitPasses:
    train = run_over(model, train_batches, MeasureSettings(), train_groups).on_cpu()
    if val_batches is None:
        return FitPasses(train)
    val = run_over(model, val_batches, MeasureSettings())
    # All that is wanted of this law is one number, which is less work than sending it.
    bound = None if val.pool.law is None else prior_bound(val.pool, val.prior).mean_kl
    return FitPasses(train, replace(val.pool, law=None), bound)


def _training_information(pool: Pool, prior: Prior | None) -> dict[str, float | None]:
    columns: dict[str, Any] = {}
    if pool.law is not None:
        bound, size = prior_bound(pool, prior), len(pool.labels)
        columns, _ = information_of(pool, bound, BRACKET_SAMPLES if size > 1 else 0)
        if size < FEWEST_CONTROLLED:  # the bracket's noise could pass for a collapse
            most = min(bound.upper_estimate, variational_bound(pool.law))
            columns |= {f"mi_{it}": min(columns.get(f"mi_{it}", 0.0), most) for it in ESTIMATES}
            columns["mi_upper"] = most
    return {f"train_mi_{it}": columns.get(f"mi_{it}") for it in ("bound", *ESTIMATES)}
