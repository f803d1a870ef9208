"""One job's folder, and the rows that it adds to the results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from infogap.store.files import (
    DamagedFileError,
    read_arrays,
    read_json,
    write_arrays,
    write_json,
)

Record = dict[str, Any]


@dataclass(frozen=True)
class JobFolder:
    """``jobs/<job>/``. The sweep writes ``config.json``, and a worker writes the rest."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    def write_config(self, config: Record) -> None:
        """Rows that earlier sweeps asked for are kept."""
        path = self.path / "config.json"
        earlier = read_json(path) if path.exists() else config
        merged = earlier | {"rows": earlier["rows"] | config["rows"]}
        if not path.exists() or merged != earlier:
            write_json(path, merged)

    def config(self) -> Record:
        """``settings``, ``fingerprints``, ``encoder``, ``data``, ``rows`` and ``resolved``."""
        return read_json(self.path / "config.json")

    def write_curves(self, curves: Record, versions: Record) -> None:
        write_json(self.path / "curves.json", curves)
        write_json(self.path / "versions.json", versions)

    def write_fit(
        self, weights: Mapping[str, np.ndarray], curves: Record, versions: Record
    ) -> None:
        self.write_curves(curves, versions)
        write_arrays(self.path / "weights.npz", weights)

    @property
    def trained(self) -> bool:
        names = ("curves.json", "versions.json", "weights.npz")
        return all((self.path / name).exists() for name in names)

    def weights(self) -> dict[str, np.ndarray]:
        return read_arrays(self.path / "weights.npz")

    def curves(self) -> dict[str, dict[str, list[Any]]]:
        """Tables by stage, each with an ``epoch`` column.

        ``train`` has ``cross_entropy`` and ``kl``. For an RBM, ``rbm`` comes before it, with
        ``reconstruction_error``. With ``measure.every``, ``measures`` has ``shift`` and each
        measure.
        """
        return read_json(self.path / "curves.json")

    def versions(self) -> Record:
        return read_json(self.path / "versions.json")

    def write_summary(self, summary: Record) -> None:
        write_json(self.path / "summary.json", summary)

    def summary(self) -> Record | None:
        """The measures on the training and validation sets."""
        return self._optional("summary.json")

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
        path = self.path / name
        return read_json(path) if path.exists() else None


def remove_damaged(folder: Path) -> list[Path]:
    """Delete the files below a folder that no longer read, so that they are made again."""
    readers: dict[str, Callable[[Path], object]] = {".json": read_json, ".npz": read_arrays}
    damaged = []
    for path in sorted(folder.rglob("*")):
        try:
            if path.suffix in readers and not path.name.startswith("."):
                readers[path.suffix](path)
        except DamagedFileError:
            path.unlink()
            damaged.append(path)
    return damaged
