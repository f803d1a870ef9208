"""A job's training, validation and test samples, read from its data again."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from omegaconf import OmegaConf
from torch import Tensor

from infogap.cli.configs import CONF_DIR
from infogap.data.held_out import TestSet
from infogap.data.module import ShiftedData
from infogap.errors import InputError
from infogap.seeding import subset_seed
from infogap.store.folder import OutputFolder
from infogap.store.job import Record, choose_row
from infogap.sweep.config.grid import data_spec, shift_definitions
from infogap.sweep.plan.jobs import test_set_name
from infogap.targets import look_in, targets_in


@dataclass(frozen=True)
class Split:
    samples: np.ndarray
    """Each sample's file name, row or position, as in the index of `read_samples`."""
    x: Tensor
    """The inputs as the model gets them."""
    y: Tensor
    """Each sample's place in `Splits.classes`."""


@dataclass(frozen=True)
class Splits:
    train: Split
    val: Split | None
    test: Split
    classes: list[str]


def load_splits(
    output_dir: str | os.PathLike[str],
    job: str,
    shift: str = "clean",
    test_data: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    allow_import: bool = False,
) -> Splits:
    """The samples that a job was trained, validated and tested on.

    An output folder holds no data, so they are read again, and checked against the job's hashes.

    Args:
        output_dir: The sweep's folder.
        job: A value of the ``job`` column.
        shift: One of the job's shifts, which the test inputs are under.
        test_data: Picks one of several test sets under that shift, as in `read_losses`.
        path: Where ``dataset.path`` is now, if it has moved.
        allow_import: Lets a reader or a shift of your own be imported, which runs its code.

    Returns:
        The `train`, `val` and `test` samples, and the `classes`. `val` is None if there was none.

    Examples:
        >>> splits = infogap.load_splits("outputs/trial", "vae-73f255cb4baf")
        >>> splits.train.x.shape, len(splits.test.y), splits.classes
        (torch.Size([58, 9]), 16, ['ill', 'well'])
    """
    stored = OutputFolder.open(output_dir).find_job(job).config()
    rows = [row["settings"] | row["fingerprints"] for row in stored["rows"].values()]
    row = rows[choose_row(job, rows, shift, test_data)]
    if len({it["test_size"] for it in rows}) > 1:
        stored["resolved"]["test_size"] = row["test_size"]  # the stored one is the first sweep's
    data = _read(stored, shift, path, allow_import)
    (test_set,) = (it for it in data.test_sets if it.shift == shift)
    is_same = data.training_fingerprint.startswith(stored["fingerprints"]["training_data"])
    if not is_same or test_set_name(test_set.fingerprint) != row["test_data"]:
        raise InputError(f"{data.label} no longer gives the samples that job {job} had.")
    seed = subset_seed(stored["resolved"], stored["settings"]["seed"])
    x, y, indices = data.training_set([seed])
    val = data.val_dataloader()
    return Splits(
        train=Split(data.training_samples(seed), x[indices[seed]], y[indices[seed]]),
        val=None if val is None else _whole(val.test_set),
        test=_whole(test_set),
        classes=data.classes,
    )


def _read(stored: Record, shift: str, path: Any, allow_import: bool) -> ShiftedData:
    dataset = dict(stored["resolved"]["dataset"])
    if path is not None:
        if "path" not in dataset:
            raise InputError(f"{stored['data']['label']} has no dataset.path to replace.")
        dataset["path"] = str(Path(path).expanduser())
    if dataset.get("shifted"):  # the others may be gone
        needed = shift.partition("+")[0]
        dataset["shifted"] = {name: it for name, it in dataset["shifted"].items() if name == needed}
    readers = [OmegaConf.load(file) for file in (CONF_DIR / "dataset").glob("*.yaml")]
    is_ours = list(targets_in(dataset)) in [[OmegaConf.select(it, "_target_")] for it in readers]
    if not (is_ours or allow_import):
        raise InputError(
            f"The job's data need {dataset['_target_']}, and importing that runs its code. "
            "If you trust it, pass allow_import=True."
        )
    folders = stored["import_paths"] if allow_import else []
    look_in(folders)
    searched = [*folders[::-1], CONF_DIR]
    shifts = shift_definitions(FileConfigSource("job", f"file://{it}") for it in searched)
    named = {step.partition(":")[0].strip() for step in shift.split("+")}
    if not allow_import and (own := named.difference(shifts, dataset.get("shifted") or ())):
        raise InputError(
            f"The shift {min(own)} is not built in, and importing it runs its code. "
            "If you trust it, pass allow_import=True."
        )
    config = stored["resolved"] | {"dataset": dataset, "shifts": [shift]}
    if "backbone" in stored["data"]:  # a folder's path is absolute only there
        config["backbone"] = stored["data"]["backbone"]["name"]
    data = ShiftedData(data_spec(config, stored["data"]["label"], shifts))
    data.setup()
    return data


def _whole(held_out: TestSet) -> Split:
    return Split(held_out.samples, torch.cat([x for x, _ in held_out.batches()]), held_out.labels)
