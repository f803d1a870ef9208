"""The part of measuring that needs no GPU: statistics, information, quantisation and files.

These calls may run in other processes, side by side and in any order. Each writes files of its own,
and readers show no row of a job until its summary is there too.
"""

from typing import Any

import numpy as np

from infogap.errors import InputError, describe
from infogap.loading import restore
from infogap.measures.baseline import baseline_risk, class_frequencies
from infogap.measures.pool.builder import Pool
from infogap.measures.settings import REVISION, MeasureSettings
from infogap.store.job import JobFolder
from infogap.sweep.plan.tasks import Task
from infogap.targets import look_in
from infogap.training.evaluate import FitPasses, Pass
from infogap.training.recipe import kept_epoch
from infogap.transfers import Parcel


def store_summary(task: Task, folder: JobFolder, passes: Parcel[FitPasses]) -> None:
    try:
        summary = passes.content.summary()
    except InputError as error:
        return folder.write_failure(describe(error))
    if task.config["early_stopping"]:
        summary["kept_epoch"] = kept_epoch(folder.curves()["train"])
    if (val := passes.content.val) is not None:
        batches = task.data().val_dataloader()
        assert batches is not None
        held_out = batches.test_set
        folder.write_validation(_scores(val, held_out.groups) | {"samples": held_out.samples})
    folder.write_summary(summary, REVISION)


def store_row(
    task: Task,
    folder: JobFolder,
    name: str,
    row: dict[str, Any],
    seed: int,
    train_labels: np.ndarray,
    test: Parcel[Pass],
    codes: dict[str, np.ndarray],
) -> None:
    settings, pool = settings_of(task, row["evaluation"]), test.content.pool
    try:
        look_in(task.import_paths)
        decoder = restore(folder).decoder if settings.theorem else None
        result = test.content.measurement(settings, decoder, seed)
    except Exception as error:  # one shift's failure leaves the others
        return folder.write_row_failure(name, describe(error))
    classes = len(task.data().classes)
    baseline = baseline_risk(train_labels, pool.labels, classes)
    columns = result.columns() | {"baseline_risk": baseline}
    scores = _scores(pool, task.data(row["evaluation"]).test_sets[row["test"]].groups)
    if baseline is not None:  # so that the report can compare the two sample by sample
        guessed = class_frequencies(train_labels, classes)[pool.labels]
        scores["baseline_losses"] = -guessed.log().float().numpy()
    folder.write_row(name, columns, result.details(), scores | codes, row["grouping"])


def settings_of(task: Task, evaluation: int) -> MeasureSettings:
    return MeasureSettings(**task.evaluations[evaluation]["measure"])


def _scores(pool: Pool, groups: np.ndarray | None) -> dict[str, np.ndarray]:
    scores = {"losses": pool.losses.numpy(), "correct": pool.correct.numpy()}
    return scores if groups is None else scores | {"groups": groups}
