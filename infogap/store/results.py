"""The table of results, derived from the job folders."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from infogap.errors import InputError, StoreError
from infogap.measures.flags import INFORMATION, flags
from infogap.store import predictors
from infogap.store.files import DamagedFileError, csv_content
from infogap.store.first_release import current_data, ignored_groups, whole_measures, whole_settings
from infogap.store.folder import OutputFolder
from infogap.store.job import Arrays, JobFolder, Record, choose_row
from infogap.store.stranded import stranded_lines
from infogap.store.warning import warn

NAMING_COLUMNS = ("dataset", "encoder", "lambda", "seed", "shift")
SEEDS = ("seed", "subset_seed")
SIZES = ("train_size", "val_size", "test_size")
FLAG_COLUMNS = ("collapsed", "overfitted")
MEASURE_COLUMNS = (
    *FLAG_COLUMNS,
    *("risk", "risk_low", "risk_high", "accuracy", "accuracy_low", "accuracy_high"),
    *("train_risk", "train_accuracy", "val_risk", "val_accuracy"),
    *("train_test_gap", "train_test_accuracy_gap"),
    *("baseline_risk", "loss_std", "pool_size"),
    *("gap_quantile", "gap_quantile_paper", "gap_low", "gap_high"),
    *("accuracy_gap_quantile", "samples_needed", "samples_needed_low", "samples_needed_high"),
    *("mi_bound", "mi_lower", "mi_upper", "mi_bound_of", "pool_groups"),
)
_DIFFERENCES = {
    "train_test_gap": ("risk", "train_risk"),
    "train_test_accuracy_gap": ("train_accuracy", "accuracy"),
}
_RERUN = "docs/output-folder.md says how to measure an earlier version's job again."


@dataclass(frozen=True)
class Row:
    """One job under one shift. A failed row has a ``failure`` and no measures."""

    id: str
    job: JobFolder
    settings: Record
    fingerprints: Record
    measures: Record
    details: Record
    failure: str | None
    data: Record
    """The data's description: ``classes``, ``sizes``, ``notes`` and more."""
    lacks_groups: bool = False
    """Its samples came in groups that were not stored, so it has no error bars until a rerun."""
    predictors: Record = field(default_factory=dict)
    """Each one's fingerprint."""
    origins: Record = field(default_factory=dict)
    """For a report: the ``folder`` of a merged row, and a file or folder for each fingerprint."""

    def test_set(self) -> dict[str, Any]:
        """Empty if the file is damaged: no result depends on it."""
        try:
            return self._test_set()
        except DamagedFileError as error:
            warn(error)
            return {}

    def _test_set(self) -> dict[str, Any]:
        return OutputFolder(self.job.path.parents[1]).test_set(self.fingerprints["test_data"])

    def samples(self) -> pd.DataFrame:
        if self.failure is not None:
            raise InputError(f"Job {self.job.id} has no losses, because it failed: {self.failure}")
        return _samples({"samples": self._test_set()["samples"], **self.job.scores(self.id)})

    def losses(self) -> "pd.Series[float]":
        return self.samples()["loss"]


def _samples(scores: Arrays) -> pd.DataFrame:
    names = {"losses": "loss", "correct": "correct", "groups": "group"}
    columns = {column: scores[name] for name, column in names.items() if name in scores}
    return pd.DataFrame(columns, pd.Index(scores["samples"], name="sample"))


def _passing_over_damage(read: Callable[..., Record | None], *arguments: str) -> Record | None:
    try:
        return read(*arguments)
    except OSError as error:
        warn(error)
        return None


def job_rows(job: JobFolder) -> list[Row]:
    """The rows that are measured or have failed. Those still to come are left out.

    So are those that need a damaged file, which a warning names.
    """
    for error in job.set_aside():
        warn(error)
    if (config := _passing_over_damage(job.brief_config)) is None:
        return []
    summary, job_failure = _passing_over_damage(job.summary), _passing_over_damage(job.failure)
    predicted = _passing_over_damage(job.predictors) or {}
    for name, entry in predicted.items():
        if "failure" in entry:
            warn(f"predictors.{name} failed on job {job.id}: {entry['failure']}")
    rows = []
    for name, asked in config["rows"].items():
        stored = _passing_over_damage(job.row, name) or {}
        measures = {}
        if summary and "measures" in stored:
            measures = summary | whole_measures(job, name, config, stored)
            measures |= _train_test_gaps(measures) | predictors.columns(predicted, name)
        failure = None if measures else stored.get("failure") or (job_failure or {}).get("cause")
        if measures or failure:
            settings = whole_settings(config) | asked["settings"]
            fingerprints = config["fingerprints"] | asked["fingerprints"]
            details = stored.get("details", {})
            data, lacks_groups = (
                current_data(config),
                not failure and ignored_groups(config, stored),
            )
            rows.append(
                Row(
                    name,
                    job,
                    settings,
                    fingerprints,
                    measures,
                    details,
                    failure,
                    data,
                    lacks_groups,
                    {name: entry["fingerprint"] for name, entry in predicted.items()},
                )
            )
    return _flagged(rows)


def _train_test_gaps(measures: Record) -> Record:
    """Both are positive if the model does better on its training set."""
    return {
        name: measures[a] - measures[b]
        for name, (a, b) in _DIFFERENCES.items()
        if a in measures and b in measures
    }


def _flagged(rows: list[Row]) -> list[Row]:
    """One job's rows with their flags. These describe the model, so no shift changes them."""
    measured = [row for row in rows if row.measures]
    if not measured:
        return rows
    judged = next((row for row in measured if row.settings["shift"] == "clean"), measured[0])
    found = flags(judged.measures, shifted=judged.settings["shift"] != "clean")
    for row in measured:
        row.measures.update(found)
        if row.measures.get("mi_bound") is not None:  # the first release had no other kind
            row.measures.setdefault("mi_bound_of", INFORMATION)
    return rows


def read_rows(folders: Iterable[OutputFolder]) -> list[Row]:
    """The rows of several folders in the table's order. A row that two folders hold counts once."""
    found: dict[str, Row] = {}
    for row in (row for folder in folders for job in folder.jobs() for row in job_rows(job)):
        if row.id not in found or found[row.id].failure:
            found[row.id] = row
    _part_versions([*found.values()])
    return sorted(
        found.values(), key=lambda row: [row.settings[key] for key in NAMING_COLUMNS[:-1]]
    )


def _part_versions(rows: Sequence[Row]) -> None:
    """Values from before and after a predictor changed must not share a column."""
    versions = Counter(name for name, _ in {it for row in rows for it in row.predictors.items()})
    for name in sorted(it for it, count in versions.items() if count > 1):
        warn(
            f"Jobs were measured with {versions[name]} versions of predictors.{name}, so each has "
            f"a column {name}_... of its own. To get one column, run all their sweeps again."
        )
        for row, column in product(rows, (name, f"train_{name}")):
            if column in row.measures:
                row.measures[f"{column}_{row.predictors[name][-6:]}"] = row.measures.pop(column)


def setting_columns(rows: Sequence[Row]) -> list[str]:
    """The settings that differ among the rows, besides `NAMING_COLUMNS`.

    A setting that only some rows have, or a fingerprint of data or code, joins them where nothing
    else tells two curves apart.
    """
    names = dict.fromkeys(name for row in rows for name in row.settings)
    columns = [
        name
        for name in names
        if name not in NAMING_COLUMNS
        and len({row.settings[name] for row in rows if name in row.settings}) > 1
    ]
    values = [row.settings | row.fingerprints for row in rows]

    def count_curves(more: list[str]) -> int:
        keys = ["dataset", "encoder", "shift", *more]
        return len({tuple(value.get(key) for key in keys) for value in values})

    partial = [name for name in names if any(name not in row.settings for row in rows)]
    for name in [*partial, *dict.fromkeys(name for row in rows for name in row.fingerprints)]:
        if count_curves([*columns, name]) > count_curves(columns):
            columns.append(name)
    return columns


def _records(
    rows: Sequence[Row], folder: OutputFolder | None = None
) -> tuple[list[str], list[Record]]:
    """With the rows' ``folder``, what its damaged jobs gave before comes last."""
    measures = dict.fromkeys([*MEASURE_COLUMNS, *(name for row in rows for name in row.measures)])
    columns = ["job", *NAMING_COLUMNS, *setting_columns(rows), "status", *measures, "failure"]
    records = [
        {"job": row.job.id, "status": "failed" if row.failure else "ok", "failure": row.failure}
        | row.settings
        | row.fingerprints
        | row.origins
        | row.measures
        for row in rows
    ]
    stranded = stranded_lines(folder, records) if folder else []
    names = list(stranded[0]) if stranded else ["status"]
    status = names.index("status")
    for earlier, before in ((names[:status], "status"), (names[status:], "failure")):
        place = columns.index(before)
        columns[place:place] = [name for name in earlier if name not in columns]
    return columns, records + stranded


def table(rows: Sequence[Row]) -> pd.DataFrame:
    """One line for each row, in the same order. A number that does not exist is NaN."""
    return _frame(*_records(rows))


def _frame(columns: list[str], records: list[Record]) -> pd.DataFrame:
    frame = pd.DataFrame(records, columns=columns)
    measures = frame.loc[:, "collapsed":].drop(columns="failure")
    empty = measures.columns[measures.isna().all()]
    return frame.astype(dict.fromkeys(empty, float) | dict.fromkeys(FLAG_COLUMNS, "boolean"))


def write_results(folder: OutputFolder, rows: Sequence[Row]) -> Path:
    return folder.write_table(csv_content(*_records(rows, folder)))


def joint_table(rows: Sequence[Row]) -> bytes:
    """As ``results.csv``. The rows of several folders start with their ``folder``."""
    columns, records = _records(rows)
    return csv_content(["folder"] * any("folder" in it for it in records) + columns, records)


def read_results(output_dir: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a sweep's results, even while it is running.

    Args:
        output_dir: The sweep's output folder.

    Returns:
        A row for each job and shift, with the columns of `results.csv`. A number that does not
        exist is NaN.

    Examples:
        >>> results = infogap.read_results("outputs/demo")
        >>> results[results["shift"] == "clean"].encoder.tolist()
        ['lognormal', 'rbm', 'vae']
    """
    folder = OutputFolder.open(output_dir)
    return _frame(*_records(read_rows([folder]), folder))


def read_losses(
    output_dir: str | os.PathLike[str], job: str, shift: str, test_data: str | None = None
) -> "pd.Series[float]":
    """Read one job's loss on each test sample.

    Args:
        output_dir: The sweep's output folder.
        job: A value of the results' `job` column.
        shift: A value of their `shift` column, such as `clean`.
        test_data: A value of their `test_data` column. Needed only if the job was measured on
            several test sets under the same name.

    Returns:
        The cross-entropies in nats, indexed by each sample's file name, row or position.

    Examples:
        >>> row = infogap.read_results("outputs/demo").iloc[0]
        >>> losses = infogap.read_losses("outputs/demo", row.job, row["shift"])
        >>> bool(np.isclose(losses.mean(), row.risk)), len(losses)
        (True, 60)
    """
    return _find_row(output_dir, job, shift, test_data).losses()


def read_samples(
    output_dir: str | os.PathLike[str], job: str, shift: str, test_data: str | None = None
) -> pd.DataFrame:
    """Read how one job did on each test sample.

    Args:
        output_dir, job, shift, test_data: As for `read_losses`.

    Returns:
        Each sample's `loss`, whether it was `correct`, and its `group` if the data have groups.
        The index is that of `read_losses`.

    Raises:
        InputError: If version 0.1.0 measured the job, which stored only the losses.

    Examples:
        >>> job = infogap.read_results("outputs/digits").job[0]
        >>> samples = infogap.read_samples("outputs/digits", job, "clean")
        >>> float(samples.correct.mean())
        0.95
    """
    row = _find_row(output_dir, job, shift, test_data)
    if "correct" not in (samples := row.samples()):
        raise InputError(f"Job {job} has only its losses, which read_losses reads. {_RERUN}")
    return samples


def read_validation(output_dir: str | os.PathLike[str], job: str) -> pd.DataFrame:
    """Read how one job did on each validation sample, to choose between jobs.

    Args:
        output_dir, job: As for `read_losses`.

    Returns:
        The columns of `read_samples`, indexed by sample.

    Raises:
        InputError: If the job has no validation set, or version 0.1.0 measured it.

    Examples:
        >>> job = infogap.read_results("outputs/digits").job[0]
        >>> round(float(infogap.read_validation("outputs/digits", job).loss.mean()), 2)
        0.3
    """
    folder = OutputFolder.open(output_dir).find_job(job)
    if (scores := folder.validation()) is not None:
        return _samples(scores)
    if (summary := folder.summary()) is None:
        raise InputError(f"Job {job} has no results, because it failed or has not finished.")
    if summary.get("val_risk") is None:
        raise InputError(f"Job {job} has no validation set.")
    raise InputError(f"Job {job} has not stored its validation samples. {_RERUN}")


def _find_row(
    output_dir: str | os.PathLike[str], job: str, shift: str, test_data: str | None
) -> Row:
    folder = OutputFolder.open(output_dir).find_job(job)
    rows = sorted(job_rows(folder), key=lambda row: row.settings["measure.draws"])
    described = [row.settings | row.fingerprints for row in rows]
    is_there = any(
        it["shift"] == shift and test_data in (None, it["test_data"]) for it in described
    )
    if not is_there and (cause := folder.damage()):
        raise StoreError(f"{folder.path}: {cause}. Run the same sweep again to repair it.")
    return rows[choose_row(job, described, shift, test_data)]
