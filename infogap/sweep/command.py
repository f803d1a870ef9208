"""A command line, run. PyTorch is imported only once every job has passed its checks."""

import time
from dataclasses import dataclass
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.types import HydraContext, RunMode

from infogap.cli.configs import config_loader, hydra_errors
from infogap.cli.threads import limit_spinning
from infogap.errors import InputError
from infogap.processes import interruptible, lasting_imports
from infogap.sweep.config import hydra_keys
from infogap.sweep.config.command_line import CommandLine
from infogap.sweep.config.grid import Grid
from infogap.sweep.config.search_space import SearchSpace
from infogap.sweep.launch.hydra_run import HydraRun, extras_named


@dataclass(frozen=True)
class Outcome:
    folder: Path
    rows: list[str]
    """The ids of the rows that the command asked for."""
    is_ok: bool


def run_command(line: CommandLine, *, report: bool = True) -> Outcome:
    """Without ``report``, one is written only where an earlier one would be out of date."""
    started = time.monotonic()
    limit_spinning()
    with hydra_errors(), extras_named(), interruptible():
        loader = config_loader(line.config_name, line.config_dir, line.hydra)
        grid = Grid(loader, line.config_name)
        choices = grid.fixed_choices(line.task)
        config = loader.load_configuration(
            line.config_name, [*line.hydra, *choices], RunMode.MULTIRUN
        )
        hydra_keys.refuse_ignored(config)
        mode = RunMode.MULTIRUN if line.multirun else config.hydra.mode
        arguments = hydra_keys.with_params(config, line.task)
        space = None if hydra_keys.is_ours(config) else SearchSpace.of(arguments, grid, config)
        grid.folder = hydra_keys.chosen_folder(config, RunMode.MULTIRUN if space else mode)
        grid.hydra_job = hydra_keys.job_keys(config, line.task)
        variants = grid.variants(space.sample if space else arguments)
        is_single = not space and sum(len(variant.points) for variant in variants) == 1
        if mode is RunMode.RUN and not is_single:
            raise InputError("hydra.mode=RUN is for one job, and this is a sweep. Add -m.")
        config.hydra.mode = mode or (RunMode.RUN if is_single else RunMode.MULTIRUN)

        with lasting_imports():
            from infogap.sweep.hydra_jobs import HydraJobs
            from infogap.sweep.sweep import Sweep
        hydra = HydraRun(config, HydraContext(loader, Callbacks()))
        sweep = Sweep(variants, grid.user_dirs, hydra, started, report)
        HydraJobs(sweep, config, grid, line.task).run(space)
        return Outcome(sweep.folder.path, sorted(sweep.asked), sweep.is_ok)
