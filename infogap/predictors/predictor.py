"""A predictor as a config names it, built-in or the user's."""

import inspect
import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from infogap.encoders.classifier import Model
from infogap.errors import InputError
from infogap.predictors import Batches
from infogap.products import float32_products
from infogap.seeding import global_state_kept, seed_globally, stream_seed
from infogap.store.identity import identity
from infogap.targets import code_fingerprint, factory
from infogap.transfers import upload


class Predictor:
    """``section`` names a function of ``model``, or of ``model`` and ``batches``."""

    def __init__(self, name: str, section: Mapping[str, Any]) -> None:
        self.name, self._function = name, factory(section)
        self.takes_data = "batches" in inspect.signature(self._function).parameters
        self.fingerprint = identity("predictor", [section, code_fingerprint(section)])
        """Changes with its settings and the user's code, and it is then computed again."""

    def __call__(self, model: Model, batches: Batches, device: torch.device) -> float | None:
        """It gets copies, which it may change, and the same random state for every model."""
        data = {"batches": _Copies(batches, device)} if self.takes_data else {}
        with global_state_kept(device), torch.enable_grad(), float32_products():
            seed_globally(stream_seed("predictor"), device)
            value: Any = self._function(deepcopy(model).to(device).eval(), **data)
        if getattr(value, "shape", None) is not None and math.prod(value.shape) == 1:
            value = value.item()
        if not isinstance(value, Real | None):
            raise InputError(f"it must return one number or None, not a {type(value).__name__}.")
        return value if value is None or isinstance(value, int) else float(value)


def predictors_of(config: Mapping[str, Any]) -> list[Predictor]:
    return [Predictor(name, section) for name, section in config["predictors"].items()]


@dataclass(frozen=True)
class _Copies:
    batches: Batches
    device: torch.device

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for x, y in self.batches:
            yield upload(x, self.device).clone(), upload(y, self.device).clone()
