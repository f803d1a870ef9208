"""One task, on one device: train what is untrained, then measure what is unmeasured."""

import platform
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

import infogap
from infogap.data.perturbing import noisy_labels
from infogap.engine.host import dedicate_process
from infogap.engine.resident import resident
from infogap.errors import InputError, StoreError, describe, is_gpu_trouble
from infogap.seeding import subset_seed
from infogap.store.folder import OutputFolder
from infogap.sweep.launch.measuring import InProcess, Measurer, resident_inputs
from infogap.sweep.launch.reporting import Reporter
from infogap.sweep.plan.families import own_code, recipe_of
from infogap.sweep.plan.tasks import Task, TaskJob
from infogap.targets import look_in
from infogap.training.checkpoint import Checkpoints, StoppedError
from infogap.training.fit import fit
from infogap.training.recipe import Data, Member, Watch
from infogap.training.sizing import Footprint

_LIBRARIES = ("torch", "torchvision", "pytorch-lightning", "torchmetrics", "hydra-core", "numpy")


class Worker:
    """Writes only into the task's job folders and its work folder.

    A job's failure is recorded, not raised. Work that needs no GPU goes to ``host``, if given.
    """

    def __init__(
        self,
        folder: OutputFolder,
        task: Task,
        device: torch.device,
        host: Executor | None = None,
        is_recalled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._folder, self._task, self._device = folder, task, device
        self._host = host or InProcess()
        self._reporter = Reporter(folder, task, is_recalled)
        self._size = Footprint(**task.footprint)
        self._measurer = Measurer(task, device, self._reporter.check_stop, self._host)
        self._with_the_host: deque[tuple[TaskJob, list[Future[None]]]] = deque()
        self.had_gpu_trouble = False

    @property
    def needs_cpu(self) -> bool:
        """The GPU could not do the task, and the user did not insist on one."""
        return self.had_gpu_trouble and self._task.config["accelerator"] == "auto"

    def start(self, threads: int) -> None:
        """Do all that needs the device. Raises `StoppedError` when asked to stop."""
        look_in(self._task.import_paths)
        dedicate_process(threads)
        packs: list[list[TaskJob]] = []
        with self._failing(self._task.jobs):
            if self._device.type == "cuda":
                torch.cuda.set_device(self._device)
            packs = self._packs()
        for pack in packs:
            if not self.needs_cpu:
                with self._failing(pack):
                    self._run_pack(pack)

    def finish(self) -> None:
        """Wait for the host."""
        self._collect(wait=True)
        if not self.needs_cpu:
            self._reporter.trained = self._reporter.measured = len(self._task.jobs)
            self._reporter.report()

    @contextmanager
    def _failing(self, jobs: list[TaskJob]) -> Iterator[None]:
        try:
            yield
        except (StoppedError, StoreError, BrokenExecutor):
            raise
        except Exception as error:
            self.had_gpu_trouble |= self._device.type == "cuda" and is_gpu_trouble(error)
            if self.needs_cpu:
                return self._reporter.note(f"moves to the CPU, since on the GPU: {describe(error)}")
            for job in jobs:
                if job.needs_work(folder := self._folder.job(job.id)):
                    folder.write_failure(describe(error), traceback=traceback.format_exc())

    def _collect(self, wait: bool) -> None:
        """Count the jobs that the host has finished."""
        while self._with_the_host and (wait or all(it.done() for it in self._with_the_host[0][1])):
            job, calls = self._with_the_host.popleft()
            for call in calls:
                with self._failing([job]):
                    call.result()
            self._reporter.measured += 1
            self._reporter.report()

    def _packs(self) -> list[list[TaskJob]]:
        """The task's jobs, split to suit this device."""
        task, data = self._task, self._task.data()
        if data.training_fingerprint != task.training_fingerprint:
            raise InputError(f"{data.label} is not what it was when the sweep was planned.")
        if own_code(task.config) != task.own_code:
            raise InputError("Your code has been edited since the sweep was planned.")
        sizes = task.config["batch_size"], data.sizes["train"]
        return self._size.packs(task.jobs, self._device, *sizes)

    def _run_pack(self, pack: list[TaskJob]) -> None:
        self._reporter.check_stop()
        data, config = self._task.data(), self._task.config
        subsets = [subset_seed(config, job.seed) for job in pack]
        x, y, indices = data.training_set(set(subsets))
        x = self._on_device(x, frozenset(subsets))
        labels = {
            seed: noisy_labels(y[rows], len(data.classes), config["label_noise"], seed)
            for seed, rows in indices.items()
        }
        members = [
            Member(job.beta, job.seed, indices[subset], labels[subset])
            for job, subset in zip(pack, subsets, strict=True)
        ]
        if any(job.rows and self._folder.job(job.id).needs_training for job in pack):
            self._train(pack, x, members)
        self._reporter.trained += len(pack)
        for job, member in zip(pack, members, strict=True):
            folder = self._folder.job(job.id)
            is_due = folder.trained and job.needs_work(folder)
            calls = self._measurer.measure(job, folder, x, member) if is_due else []
            self._with_the_host.append((job, calls))
            self._collect(wait=False)

    def _on_device(self, x: Tensor, subsets: frozenset[int]) -> Tensor:
        data = self._task.data()
        key = "training", data.training_fingerprint, None if data.trains_on_all else subsets
        return resident(key, lambda: x, self._device)

    def _train(self, pack: list[TaskJob], x: Tensor, members: list[Member]) -> None:
        recipe = recipe_of(self._task.config, self._task.data())
        validates = recipe.early_stopping or self._size.needs_stock
        data = Data(x, self._validation() if validates else [])
        watch = Watch(
            Checkpoints(self._folder.work(self._task.id), self._reporter.should_stop),
            progress=lambda share: self._reporter.report(share * len(pack)),
            measure_every=self._task.config["measure"]["every"],
            measure=self._measurer.during_training,
            files=self._folder.job(pack[0].id).path,
            curves=self._reporter.show_curves,
            note=self._reporter.note,
        )
        results = fit(recipe, self._size, data, members, self._device, watch)
        shared, writes = self._versions(), []
        for job, fitted in zip(pack, results, strict=True):
            folder = self._folder.job(job.id)
            versions = shared | {"bfloat16_allowed": fitted.bfloat16, "tf32_allowed": fitted.tf32}
            if fitted.failure:
                folder.write_curves(fitted.curves, versions)
                folder.write_failure(fitted.failure, final=True)
            elif not folder.trained:
                state = {name: it.numpy() for name, it in fitted.model.float().state_dict().items()}
                writes.append(self._host.submit(folder.write_fit, state, fitted.curves, versions))
        for write in writes:
            write.result()

    def _validation(self) -> list[tuple[Tensor, Tensor]]:
        batches = self._task.data().val_dataloader()
        if batches is None or self._device.type != "cuda":
            return list(batches or ())
        labels = [y for _, y in batches]
        inputs = resident_inputs(batches.test_set, self._device).split([*map(len, labels)])
        return list(zip(inputs, labels, strict=True))

    def _versions(self) -> dict[str, Any]:
        on_gpu = self._device.type == "cuda"
        return {
            "infogap": infogap.__version__,
            "python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
            "device": torch.cuda.get_device_name(self._device) if on_gpu else platform.machine(),
            "threads": torch.get_num_threads(),
        }
