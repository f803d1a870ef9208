"""One job's folder, and the rows that it adds to the results."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from infogap.errors import InputError
from infogap.measures.settings import REVISION
from infogap.store import descriptions
from infogap.store.files import (
    DamagedFileError,
    read_arrays,
    read_json,
    remove,
    write_arrays,
    write_json,
    write_text,
)

Record = dict[str, Any]
Arrays = Mapping[str, np.ndarray]

REQUIRED_KEYS = {
    "config.json": (
        *("settings/dataset", "settings/encoder", "settings/lambda", "settings/seed"),
        *("fingerprints/*", "encoder/*", "data/notes"),
        *("rows/*/settings/shift", "rows/*/fingerprints/test_data"),
    ),
    "curves.json": ("train/*",),
    "versions.json": (),
    "summary.json": ("revision", "measures/*"),
    "predictors.json": ("*/fingerprint", "*/values"),
    "failure.json": ("cause",),
}
_FROM_THE_WEIGHTS = ("summary.json", "validation.npz", "predictors.json")
_SO_FAR = "curves_so_far.json"
SET_ASIDE = ".damaged"
"""Added to a damaged file's name, so that it counts as missing and is made again, but not lost."""


def read_job_file(path: Path) -> Record:
    record = read_json(path, REQUIRED_KEYS.get(path.name, ()))
    is_whole_row = "failure" in record or isinstance(record.get("measures"), dict)
    if path.parent.name == "rows" and not is_whole_row:
        raise DamagedFileError(path, "it lacks measures")
    return record


def choose_row(job: str, rows: Sequence[Record], shift: str, test_data: str | None) -> int:
    """The place of the last row on one test set. Each is a row's settings and fingerprints."""
    found = {row["test_data"]: at for at, row in enumerate(rows) if row["shift"] == shift}
    if not found:
        known = ", ".join(dict.fromkeys(row["shift"] for row in rows)) or "none yet"
        raise InputError(f"Job {job} has no results for the shift {shift!r}. It has: {known}.")
    if test_data is None and len(found) == 1:
        (test_data,) = found
    if test_data not in found:
        sets = ", ".join(f"{it!r} ({rows[at]['test_size']} samples)" for it, at in found.items())
        raise InputError(f"Job {job} was tested under {shift!r} on {sets}. Pass test_data.")
    return found[test_data]


@dataclass(frozen=True)
class JobFolder:
    """``jobs/<job>/``. The sweep writes ``config.json``, and a worker writes the rest."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    def write_config(self, config: Record) -> None:
        """The rows that earlier sweeps asked for are kept, with their notes and further sets."""
        earlier = self._optional("config.json")
        if earlier is not None:
            notes = [*earlier["data"].get("notes", []), *config["data"].get("notes", [])]
            kept = descriptions.is_readable(self.path.parents[1], earlier["data"])
            shifted = config.get("resolved", {}).get("dataset", {}).get("shifted")
            config = earlier | {
                "data": (earlier if kept else config)["data"]
                | {"notes": list(dict.fromkeys(notes))},
                "import_paths": config.get("import_paths", []),
                "rows": earlier["rows"] | config["rows"],
            }
            if shifted:
                dataset = config["resolved"]["dataset"]
                dataset = dataset | {"shifted": (dataset.get("shifted") or {}) | shifted}
                config["resolved"] = config["resolved"] | {"dataset": dataset}
        # The only file that may never be made again.
        (self.path / f"failure.json{SET_ASIDE}").unlink(missing_ok=True)
        if config != earlier:
            write_json(self.path / "config.json", config)

    def config(self) -> Record:
        """``settings``, ``fingerprints``, ``encoder``, ``data``, ``rows`` and ``resolved``."""
        config = self._read("config.json")
        return config | {"data": descriptions.whole(self.path.parents[1], config["data"])}

    def brief_config(self) -> Record:
        """Without a table's columns and scaling, which no result needs."""
        config = self._read("config.json")
        return config | {"data": descriptions.brief(config["data"])}

    def write_curves_so_far(self, curves: Record) -> None:
        write_text(self.path / _SO_FAR, json.dumps(curves))

    @property
    def has_curves_so_far(self) -> bool:
        return (self.path / _SO_FAR).exists()

    def curves_so_far(self) -> Record:
        """During training, if a logger is on. Empty before the first epoch and after the last."""
        with suppress(FileNotFoundError, DamagedFileError):
            return read_json(self.path / _SO_FAR)
        return {}

    def write_curves(self, curves: Record, versions: Record) -> None:
        write_json(self.path / "curves.json", curves)
        write_json(self.path / "versions.json", versions)
        remove(self.path / _SO_FAR)

    def write_fit(
        self, weights: Mapping[str, np.ndarray], curves: Record, versions: Record
    ) -> None:
        if not self._is_same_fit(weights, curves):
            for measured in [
                *(self.path / name for name in _FROM_THE_WEIGHTS),
                *self.path.glob("rows/row-*"),
            ]:
                remove(measured)
        self.write_curves(curves, versions)
        write_arrays(self.path / "weights.npz", weights)

    def _is_same_fit(self, weights: Mapping[str, np.ndarray], curves: Record) -> bool:
        """A job is trained again when one of its files is lost. Either of the others can tell."""
        if not (self.path / "weights.npz").exists():
            return self._optional("curves.json") == curves
        stored = self.weights()
        return stored.keys() == weights.keys() and all(
            np.array_equal(stored[name], weights[name]) for name in stored
        )

    @property
    def has_curves(self) -> bool:
        """Also true of a job that diverged."""
        return (self.path / "curves.json").exists()

    @property
    def trained(self) -> bool:
        names = ("curves.json", "versions.json", "weights.npz")
        return all((self.path / name).exists() for name in names)

    @property
    def needs_training(self) -> bool:
        return not self.trained and not (self.failure() or {}).get("final")

    def weights(self) -> dict[str, np.ndarray]:
        return read_arrays(self._file("weights.npz"))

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

    def summarised(self, revision: int) -> bool:
        summary = self.summary(revision)
        has_validation = (self.path / "validation.npz").exists()
        return summary is not None and (has_validation or summary.get("val_risk") is None)

    def write_validation(self, scores: Arrays) -> None:
        write_arrays(self.path / "validation.npz", scores)

    def validation(self) -> Arrays | None:
        """Like a row's `scores`, with the names in ``samples``. The first release kept none."""
        path = self._file("validation.npz")
        return read_arrays(path) if path.exists() else None

    def write_predictors(self, predictors: Record) -> None:
        write_json(self.path / "predictors.json", predictors)

    def predictors(self) -> Record:
        """As `infogap.store.predictors` describes them."""
        return self._optional("predictors.json") or {}

    def write_failure(self, cause: str, *, final: bool = False, traceback: str = "") -> None:
        """A final failure, such as divergence, would only happen again, so it is not retried."""
        failure = {"cause": cause, "final": final, "traceback": traceback}
        write_json(self.path / "failure.json", failure)

    def failure(self) -> Record | None:
        return self._optional("failure.json")

    def clear_failure(self) -> None:
        remove(self.path / "failure.json")

    def write_row(
        self, row: str, measures: Record, details: Record, scores: Arrays, grouping: str | None
    ) -> None:
        """``grouping`` is a hash of the test samples' groups, which the row's name leaves out."""
        write_arrays(self.path / "rows" / f"{row}.npz", scores)
        content = {"measures": measures, "details": details, "grouping": grouping}
        write_json(self.path / "rows" / f"{row}.json", content | {"revision": REVISION})

    def write_row_failure(self, row: str, cause: str) -> None:
        write_json(self.path / "rows" / f"{row}.json", {"failure": cause})

    def row(self, row: str) -> Record | None:
        return self._optional(f"rows/{row}.json")

    def measured(self, row: str) -> bool:
        return self._has_losses(row) and "measures" in (self.row(row) or {})

    def _has_losses(self, row: str) -> bool:
        return (self.path / "rows" / f"{row}.npz").exists()

    def is_up_to_date(self, row: str, grouping: str | None) -> bool:
        """Measured as today's code does, with these groups. The first release kept no revision."""
        stored = self.row(row) or {}
        found = stored.get("revision"), stored.get("grouping")
        return self._has_losses(row) and "measures" in stored and found == (REVISION, grouping)

    def scores(self, row: str) -> Arrays:
        """``losses``, ``correct``, any ``groups``, and guessing's ``baseline_losses`` if finite.

        The first release kept only the losses.
        """
        return read_arrays(self._file(f"rows/{row}.npz"))

    def losses(self, row: str) -> np.ndarray:
        return self.scores(row)["losses"]

    def set_aside(self) -> list[DamagedFileError]:
        """The damaged files that a sweep has set aside, and that none has made again."""
        kept = sorted([*self.path.glob(f"*{SET_ASIDE}"), *self.path.glob(f"rows/*{SET_ASIDE}")])
        return [
            _set_aside(path.with_suffix("")) for path in kept if not path.with_suffix("").exists()
        ]

    def damage(self) -> str | None:
        """What keeps the job from giving every row that it once gave, if anything."""
        lost = [error.path for error in self.set_aside()]
        rows = sorted(self.path.glob("rows/row-*.json"))
        for path in [*(self.path / name for name in REQUIRED_KEYS), *rows]:
            try:
                read_job_file(path)
            except FileNotFoundError:
                continue
            except OSError:
                lost.append(path)
        if lost:
            return f"{lost[0].relative_to(self.path).as_posix()} is damaged"
        # A config that was made again lists only the rows of the sweeps that have run since.
        listed = (self._optional("config.json") or {}).get("rows", {})
        return None if all(it.stem in listed for it in rows) else "config.json has lost this row"

    def _optional(self, name: str) -> Record | None:
        return self._read(name) if (self.path / name).exists() else None

    def _read(self, name: str) -> Record:
        return read_job_file(self._file(name))

    def _file(self, name: str) -> Path:
        path = self.path / name
        if not path.exists() and path.with_name(path.name + SET_ASIDE).exists():
            raise _set_aside(path)
        return path


def _set_aside(path: Path) -> DamagedFileError:
    return DamagedFileError(path, f"it is kept as {path.name}{SET_ASIDE}")
