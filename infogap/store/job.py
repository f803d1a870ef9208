"""One job's folder, and the rows that it adds to the results."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from infogap.store.files import (
    read_arrays,
    read_json,
    write_arrays,
    write_json,
)

Record = dict[str, Any]

REQUIRED_KEYS = {
    "config.json": ("settings", "fingerprints", "encoder", "data", "rows"),
    "curves.json": ("train",),
    "versions.json": (),
    "summary.json": ("revision", "measures"),
    "failure.json": ("cause",),
}


@dataclass(frozen=True)
class JobFolder:
    """``jobs/<job>/``. The sweep writes ``config.json``, and a worker writes the rest."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    def write_config(self, config: Record) -> None:
        """The rows that earlier sweeps asked for are kept, with the notes on their data."""
        earlier = self._optional("config.json")
        if earlier is not None:
            notes = [*earlier["data"].get("notes", []), *config["data"].get("notes", [])]
            config = earlier | {
                "data": earlier["data"] | {"notes": list(dict.fromkeys(notes))},
                "import_paths": config.get("import_paths", []),
                "rows": earlier["rows"] | config["rows"],
            }
        if config != earlier:
            write_json(self.path / "config.json", config)

    def config(self) -> Record:
        """``settings``, ``fingerprints``, ``encoder``, ``data``, ``rows`` and ``resolved``."""
        return self._read("config.json")

    def write_curves(self, curves: Record, versions: Record) -> None:
        write_json(self.path / "curves.json", curves)
        write_json(self.path / "versions.json", versions)

    def write_fit(
        self, weights: Mapping[str, np.ndarray], curves: Record, versions: Record
    ) -> None:
        if self._optional("curves.json") != curves:  # trained again, and not to the same model
            for measured in [self.path / "summary.json", *self.path.glob("rows/row-*")]:
                measured.unlink(missing_ok=True)
        self.write_curves(curves, versions)
        write_arrays(self.path / "weights.npz", weights)

    @property
    def trained(self) -> bool:
        names = ("curves.json", "versions.json", "weights.npz")
        return all((self.path / name).exists() for name in names)

    @property
    def needs_training(self) -> bool:
        return not self.trained and not (self.failure() or {}).get("final")

    def weights(self) -> dict[str, np.ndarray]:
        return read_arrays(self.path / "weights.npz")

    def curves(self) -> dict[str, dict[str, list[Any]]]:
        """Tables by stage, each with an ``epoch`` column.

        ``train`` has ``cross_entropy`` and ``kl``. For an RBM, ``rbm`` comes before it, with
        ``reconstruction_error``. With ``measure.every``, ``measures`` has ``shift`` and each
        measure.
        """
        return self._read("curves.json")

    def versions(self) -> Record:
        return self._read("versions.json")

    def write_summary(self, summary: Record, revision: int = 1) -> None:
        write_json(self.path / "summary.json", {"revision": revision, "measures": summary})

    def summary(self, revision: int | None = None) -> Record | None:
        """The measures on the training and validation sets, if those of that revision exist."""
        stored = self._optional("summary.json")
        return stored["measures"] if stored and revision in (None, stored["revision"]) else None

    def write_failure(self, cause: str, *, final: bool = False, traceback: str = "") -> None:
        """A final failure, such as divergence, would only happen again, so it is not retried."""
        failure = {"cause": cause, "final": final, "traceback": traceback}
        write_json(self.path / "failure.json", failure)

    def failure(self) -> Record | None:
        return self._optional("failure.json")

    def clear_failure(self) -> None:
        (self.path / "failure.json").unlink(missing_ok=True)

    def write_row(self, row: str, measures: Record, details: Record, losses: np.ndarray) -> None:
        write_arrays(self.path / "rows" / f"{row}.npz", {"losses": losses})
        write_json(self.path / "rows" / f"{row}.json", {"measures": measures, "details": details})

    def write_row_failure(self, row: str, cause: str) -> None:
        write_json(self.path / "rows" / f"{row}.json", {"failure": cause})

    def row(self, row: str) -> Record | None:
        return self._optional(f"rows/{row}.json")

    def measured(self, row: str) -> bool:
        has_losses = (self.path / "rows" / f"{row}.npz").exists()
        return has_losses and "measures" in (self.row(row) or {})

    def losses(self, row: str) -> np.ndarray:
        return read_arrays(self.path / "rows" / f"{row}.npz")["losses"]

    def _optional(self, name: str) -> Record | None:
        return self._read(name) if (self.path / name).exists() else None

    def _read(self, name: str) -> Record:
        return read_json(self.path / name, REQUIRED_KEYS.get(name, ()))
