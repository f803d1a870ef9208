"""How far a test set's cross-entropy can be from the truth, and what the encoder keeps.

The names below are imported on first use, so that the commands start without PyTorch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES: dict[str, str] = {
    "gap_quantile": "infogap.measures.gap",
    "samples_needed": "infogap.measures.gap",
    "measure": "infogap.measures.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'infogap' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
