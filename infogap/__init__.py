"""How far a test set's cross-entropy can be from the truth, and what the encoder keeps.

The names below are imported on first use, so that the commands start without PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from infogap.loading import load as load
    from infogap.measures.comparison import compare as compare
    from infogap.measures.comparison import difference_interval as difference_interval
    from infogap.measures.gap import gap_quantile as gap_quantile
    from infogap.measures.gap import samples_needed as samples_needed
    from infogap.measures.gap_interval import samples_needed_range as samples_needed_range
    from infogap.measures.intervals import risk_interval as risk_interval
    from infogap.measures.model import measure as measure
    from infogap.report.judging import judge as judge
    from infogap.report.plotting import plot as plot
    from infogap.store.results import read_losses as read_losses
    from infogap.store.results import read_results as read_results
    from infogap.store.results import read_samples as read_samples
    from infogap.store.results import read_validation as read_validation
    from infogap.sweep.python import run_sweep as run_sweep
    from infogap.sweep.splits import load_splits as load_splits

__version__ = "0.1.0"

_HOMES: dict[str, str] = {
    "risk_interval": "infogap.measures.intervals",
    "compare": "infogap.measures.comparison",
    "difference_interval": "infogap.measures.comparison",
    "samples_needed_range": "infogap.measures.gap_interval",
    "gap_quantile": "infogap.measures.gap",
    "samples_needed": "infogap.measures.gap",
    "measure": "infogap.measures.model",
    "read_results": "infogap.store.results",
    "read_losses": "infogap.store.results",
    "read_samples": "infogap.store.results",
    "read_validation": "infogap.store.results",
    "run_sweep": "infogap.sweep.python",
    "load_splits": "infogap.sweep.splits",
    "judge": "infogap.report.judging",
    "plot": "infogap.report.plotting",
    "load": "infogap.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'infogap' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
