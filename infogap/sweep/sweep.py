"""A checked sweep, from reading the data to the report."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch

from infogap.cli.terminal import console
from infogap.data.module import ShiftedData
from infogap.processes import Interrupted
from infogap.report.build import main_figures, write_report
from infogap.report.page import page_template
from infogap.report.render.warming import warm_up_drawing
from infogap.report.summary import print_failures, print_summary
from infogap.report.tracking.choice import chosen_loggers
from infogap.report.tracking.lightning import check_logger
from infogap.report.wording import printable, shorten
from infogap.store.folder import OutputFolder
from infogap.store.results import read_rows, write_results
from infogap.sweep.config.grid import Variant
from infogap.sweep.config.output_dir import output_path
from infogap.sweep.launch import watch
from infogap.sweep.launch.clusters import Cluster, find_cluster
from infogap.sweep.launch.devices import find_slots
from infogap.sweep.launch.features import compute_features
from infogap.sweep.launch.hydra_run import HydraRun
from infogap.sweep.launch.local import run_locally
from infogap.sweep.launch.submit import run_on_cluster
from infogap.sweep.plan.jobs import Job, plan_jobs
from infogap.sweep.plan.resume import enter_jobs, remaining_tasks
from infogap.sweep.plan.tasks import Task
from infogap.targets import look_in

_MOST_CLASSES_SHOWN = 20


class Sweep:
    """Making one reads the data and tries the models, and writes nothing."""

    def __init__(
        self,
        variants: Sequence[Variant],
        user_dirs: list[Path],
        hydra: HydraRun,
        started: float,
        report: bool,
    ) -> None:
        self.shared, self._started, self._report = variants[0].config, started, report
        torch.set_num_threads(1)  # a pool of threads would not survive the fork
        self._import_paths = [*map(str, user_dirs), str(Path.cwd())]
        look_in(self._import_paths)
        self._loggers = chosen_loggers(self.shared["logger"])
        for name, settings in self._loggers.items():
            if "_target_" in settings:
                check_logger(name, settings)
        asked = self.shared["accelerator"], self.shared["devices"]
        self._place = find_slots(*asked) if hydra.is_local else find_cluster(hydra, *asked)
        self.jobs = self.plan(variants)
        self.asked: set[str] = set()
        """The rows of the jobs that have been started."""
        self.is_ok = False
        self._said: set[str] = set()

    @cached_property
    def folder(self) -> OutputFolder:
        return OutputFolder(output_path(self.shared["output_dir"]))

    def plan(self, variants: Sequence[Variant]) -> list[Job]:
        # A job's config is stored, and a logger's settings may hold a key or a password.
        names = {"logger": dict.fromkeys(self._loggers, True)}
        variants = [replace(it, config=it.config | names) for it in variants]
        return plan_jobs(variants, self.folder if self.shared["output_dir"] else None)

    @contextmanager
    def writing(self) -> Iterator[None]:
        folder, out = self.folder, console()
        waiting = f"Another sweep is writing to {_shown(folder.path)}. Waiting for it to end."
        with folder.writing(on_wait=lambda: out.print(waiting)) as damaged:
            for path in damaged:
                out.print(f"{_shown(path)} was damaged. The sweep that made it will make it again.")
            try:
                with watch.loggers(folder, self._loggers):
                    yield
            except Interrupted:
                self.write_results()
                again = _as_argument(folder.path)
                out.print(f"Stopped and saved. To go on, run again with {again}")
                raise

    def train(
        self, jobs: list[Job], on_end: Callable[[list[str]], None] = lambda jobs: None
    ) -> None:
        """And measure."""
        folder, place = self.folder, self._place
        slots = place.slots if isinstance(place, Cluster) else place
        workers = place.workers if isinstance(place, Cluster) else len(place.devices)
        self.asked |= {name for job in jobs for name in job.rows}
        enter_jobs(folder, jobs, self._import_paths)
        tasks = remaining_tasks(folder, jobs, slots, workers, self._import_paths)
        for task in tasks:
            task.write(folder)
        self._print_plan(jobs, tasks)
        if not isinstance(place, Cluster):
            compute_features(tasks, place)
        with watch.beside(watch.show_progress, folder, tasks, patience=2):
            if not isinstance(place, Cluster):
                run_locally(folder, tasks, place, on_end, meanwhile=self._prepare_report)
            elif tasks:
                run_on_cluster(folder, tasks, place)

    def _prepare_report(self) -> None:
        if self._report:
            warm_up_drawing()
            page_template()

    def write_results(self) -> None:
        write_results(self.folder, read_rows([self.folder]))

    def conclude(self) -> None:
        folder, out = self.folder, console()
        folder.clear_finished_work()
        rows = read_rows([folder])
        files = [("Results", write_results(folder, rows))]
        own = [row for row in rows if row.id in self.asked]
        print_summary(own, out)
        print_failures(own, console(stderr=True))
        if self._report or any(folder.path.glob("report*.html")):
            report = write_report([folder], rows=rows)
            files += [*(("Figure", path) for path in main_figures(folder)), ("Report", report)]
        out.print(f"Done in {time.monotonic() - self._started:.0f} s.")
        for name, path in files:
            if path.exists():
                out.print(f"{name + ':':9}{_shown(path)}")
        self.is_ok = sum(row.failure is None for row in own) == len(self.asked)

    def _print_plan(self, jobs: list[Job], tasks: list[Task]) -> None:
        folder, out, lines = self.folder, console(), []
        for data in {id(job.family.data): job.family.data for job in jobs}.values():
            sizes = "{train:,} training, {val:,} validation and {test:,} test samples".format(
                **data.sizes
            )
            lines.append(f"{data.label}: {sizes}.\n{_class_lines(data)}")
            lines += [f"  {note}" for note in data.notes]
        for family in (job.family for job in jobs if job.family.footprint.needs_stock):
            lines.append(
                f"{family.variant.model} trains under Lightning's Trainer, one job at a time, "
                f"since {family.footprint.needs_stock}."
            )
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                out.print(line)
        left = [job for task in tasks for job in task.jobs if job.needs_work(folder.job(job.id))]
        work = Counter("train" if folder.job(job.id).needs_training else "measure" for job in left)
        parts = [f"{number:,} to {verb}" for verb, number in work.items()]
        parts += [f"{len(jobs) - len(left):,} finished before"] * (len(left) < len(jobs))
        where = self._place.describe()
        out.print(f"Jobs: {', '.join(parts)}; on {where}, into {_shown(folder.path)}")


def _class_lines(data: ShiftedData) -> str:
    """Each class with its counts. Of many, the largest and the smallest, where mistakes show."""
    counts = data.class_counts
    classes = list(zip(data.classes, counts["train"], counts["val"], counts["test"], strict=True))
    drawn_from = "" if data.trains_on_all else " pool"
    heading = f"  {len(classes):,} classes (training{drawn_from}/validation/test):"
    if len(classes) > _MOST_CLASSES_SHOWN:
        classes.sort(key=lambda it: -sum(it[1:]))
    entries = [
        f"'{shorten(printable(name), 40)}' {train:,}/{val:,}/{test:,},"
        for name, train, val, test in classes
    ]
    if len(entries) > _MOST_CLASSES_SHOWN:
        entries[5:-5] = [f"{len(entries) - 10:,} more of sizes in between,"]
    lines = [heading]
    for entry in entries:  # textwrap would also break a line inside a name
        if len(lines[-1]) + len(entry) >= 80:
            lines.append("   ")
        lines[-1] += f" {entry}"
    return "\n".join(lines).removesuffix(",") + "."


def _as_argument(output_dir: Path) -> str:
    """The setting as it is typed in a shell."""
    shown = str(_shown(output_dir))
    if shown == "null" or shown.startswith(("~", "'", '"')):  # which mean more than a name
        shown = f"./{shown}"
    return f"output_dir={shlex.quote(shown)}"


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
