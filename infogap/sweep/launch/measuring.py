"""A worker's second job: measure what is unmeasured of a trained model.

The worker only runs the model over each set. It hands the rest, which is in `storing`, to its host:
other processes beside a GPU, and itself on a CPU.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, wait
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from infogap.data.held_out import TestSet
from infogap.encoders.classifier import Model
from infogap.engine.resident import MEMORY_SHARE, resident
from infogap.errors import InputError, describe, is_gpu_trouble
from infogap.loading import restore, with_weights
from infogap.measures.pool.builder import Pool
from infogap.measures.pool.guard import device_of
from infogap.measures.settings import REVISION
from infogap.predictors import Batches
from infogap.predictors.predictor import Predictor, predictors_of
from infogap.seeding import subset_seed
from infogap.store.job import JobFolder
from infogap.store.predictors import MODEL, TRAIN, current
from infogap.sweep.launch.storing import settings_of, store_row, store_summary
from infogap.sweep.plan.tasks import Task, TaskJob
from infogap.training.codes import plain_codes, sample_codes
from infogap.training.evaluate import fit_passes, run_over
from infogap.training.recipe import Member
from infogap.training.sizing import Footprint
from infogap.transfers import Parcel, upload

MOST_WAITING_BYTES = 2**31  # of laws that the host has not finished with; then the worker waits
LARGEST_RESIDENT_BYTES = 2**31  # a larger set is never in memory whole
_TRAINING_BATCH = 1000

# Shared by a worker's tasks, as its host is.
_waiting: deque[tuple[Future[None], int]] = deque()


class InProcess(Executor):
    """Runs each call at once."""

    def submit(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(call(*args, **kwargs))
        return future


class Measurer:
    def __init__(
        self,
        task: Task,
        device: torch.device,
        check_stop: Callable[[], None],
        host: Executor | None = None,
    ) -> None:
        self._task, self._device, self._check_stop = task, device, check_stop
        self._host = host or InProcess()
        self._size = Footprint(**task.footprint)
        self._template: Model | None = None

    def measure(
        self, job: TaskJob, folder: JobFolder, x: Tensor, member: Member
    ) -> list[Future[None]]:
        """The job is measured once all these calls are done. A row's failure is recorded."""
        model = self._restored(folder).to(self._device, non_blocking=True)
        training = _Pieces(self._size, _TrainingBatches(x, member))
        calls: list[Future[None]] = []
        if not folder.summarised(REVISION):
            try:
                calls.append(self._summarise(model, training, folder, job.seed))
            except InputError as error:  # such as losses that overflow
                folder.write_failure(describe(error))
                return []
        passed = dict(job.rows)
        for name, row in job.rows.items():
            self._check_stop()
            if folder.is_up_to_date(name, row["grouping"]):
                continue
            if call := self._measure_row(model, folder, name, row, member):
                calls.append(call)
            else:
                del passed[name]
        stored = folder.predictors()
        for predictor in self._predictors:
            self._check_stop()
            entry = self._predict(predictor, model, stored, training, passed)
            if entry != stored.get(predictor.name):
                folder.write_predictors(stored := stored | {predictor.name: entry})
        return calls

    def during_training(self, model: Model, seed: int) -> list[dict[str, Any]]:
        settings, rows = settings_of(self._task, 0), []
        for test_set in self._task.data().test_sets:
            batches = self._batches(test_set, device_of(model) or self._device)
            try:
                test = run_over(model, batches, settings, test_set.groups)
                result = test.measurement(settings, model.decoder, seed)
            except InputError:  # a diverged model, which the fit reports
                return []
            rows.append({"shift": test_set.shift} | result.columns())
        return rows

    def _restored(self, folder: JobFolder) -> Model:
        """Building takes longer than loading. Only a user's own module is built from λ and seed."""
        if self._task.config["module"]:
            return restore(folder)
        if self._template is None:
            self._template = restore(folder)
        return with_weights(deepcopy(self._template), folder)

    def _summarise(
        self, model: Model, training: Batches, folder: JobFolder, seed: int
    ) -> Future[None]:
        data = self._task.data()
        validation = data.val_dataloader()
        passes = fit_passes(
            model,
            training,
            self._batches(validation.test_set, self._device) if validation else None,
            data.training_groups(subset_seed(self._task.config, seed)),
        )
        return self._submit(passes.train.pool, store_summary, folder, Parcel(passes))

    def _measure_row(
        self, model: Model, folder: JobFolder, name: str, row: dict[str, Any], member: Member
    ) -> Future[None] | None:
        try:
            test_set, settings = self._test_set(row), settings_of(self._task, row["evaluation"])
            batches = self._batches(test_set, self._device)
            with plain_codes(model.encoder) as plain:
                test = run_over(model, batches, settings, test_set.groups).on_cpu()
            codes = sample_codes(test.pool, plain)
        except Exception as error:  # one shift's failure leaves the others
            folder.write_row_failure(name, self._cause(error))
            return None
        arguments = folder, name, row, member.seed, member.labels.numpy(), Parcel(test), codes
        return self._submit(test.pool, store_row, *arguments)

    def _submit(self, pool: Pool, call: Callable[..., None], *arguments: Any) -> Future[None]:
        size = sum(it.nbytes for it in (pool.law.parameters if pool.law else [pool.losses]))
        while _waiting and (
            _waiting[0][0].done() or size + sum(it for _, it in _waiting) > MOST_WAITING_BYTES
        ):
            if not (oldest := _waiting.popleft()[0]).done():
                wait([oldest])
        _waiting.append((self._host.submit(call, self._task, *arguments), size))
        return _waiting[-1][0]

    @cached_property
    def _predictors(self) -> list[Predictor]:
        return predictors_of(self._task.config)

    def _predict(
        self,
        predictor: Predictor,
        model: Model,
        stored: dict[str, Any],
        training: Batches,
        rows: dict[str, dict[str, Any]],
    ) -> dict[str, Any]:
        values = current(stored, predictor.name, predictor.fingerprint)
        entry: dict[str, Any] = {"fingerprint": predictor.fingerprint, "values": values}
        try:
            for place in [TRAIN, *rows] if predictor.takes_data else [MODEL]:
                if place not in values:
                    batches = training
                    if place in rows:
                        batches = self._batches(self._test_set(rows[place]), self._device, False)
                    values[place] = predictor(model, batches, self._device)
        except Exception as error:  # the job's other measures stand, and a rerun tries again
            entry["failure"] = self._cause(error)
        return entry

    def _cause(self, error: Exception) -> str:
        """What the CPU may do better is not recorded, but left to the worker."""
        if self._device.type == "cuda" and is_gpu_trouble(error):
            raise error
        return describe(error)

    def _test_set(self, row: dict[str, Any]) -> TestSet:
        test_set = self._task.data(row["evaluation"]).test_sets[row["test"]]
        if (test_set.fingerprint, test_set.grouping) != (row["fingerprint"], row["grouping"]):
            raise InputError("The test data is not what it was when the sweep was planned.")
        return test_set

    def _batches(self, test_set: TestSet, device: torch.device, whole: bool = True) -> Batches:
        """A GPU takes the set ``whole``, for fewer launches, or in the batches that a CPU gets."""
        if device.type != "cuda":
            return _Pieces(self._size, test_set.batches())
        room = MEMORY_SHARE / 2 * torch.cuda.get_device_properties(device).total_memory
        needed = 4 * len(test_set) * math.prod(self._task.data().input_shape)
        if needed > min(room, LARGEST_RESIDENT_BYTES):
            return _Pieces(self._size, test_set.batches())
        step = len(test_set if whole else next(iter(test_set.batches()))[1])
        parts = resident_inputs(test_set, device).split(step), test_set.labels.split(step)
        return _Pieces(self._size, list(zip(*parts, strict=True)), copied=True)


def resident_inputs(test_set: TestSet, device: torch.device) -> Tensor:
    """All of a held-out set's inputs, uploaded once a worker. They must not be changed."""
    key = "held out", test_set.fingerprint
    return resident(key, lambda: torch.cat([x for x, _ in test_set.batches()]), device)


@dataclass(frozen=True)
class _TrainingBatches:
    x: Tensor
    member: Member

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        indices = upload(self.member.indices, self.x.device)
        parts = (it.split(_TRAINING_BATCH) for it in (indices, self.member.labels))
        return ((self.x[rows], y) for rows, y in zip(*parts, strict=True))


@dataclass(frozen=True)
class _Pieces:
    """Batches that fit the memory, and can be gone through again."""

    size: Footprint
    batches: Batches
    copied: bool = False
    """For inputs that are kept, since a model may write to its own."""

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        return ((x.clone() if self.copied else x, y) for x, y in self.size.in_pieces(self.batches))
