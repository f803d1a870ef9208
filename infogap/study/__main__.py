"""``python -m infogap.study study=NAME output_dir=DIR``."""

import sys
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from omegaconf import OmegaConf

from infogap.cli.terminal import plain_errors
from infogap.cli.threads import limit_spinning
from infogap.processes import hide_gpus, lasting_imports
from infogap.study.command import listing, parser, plan, study_files


@plain_errors()
def main(arguments: Sequence[str]) -> None:
    limit_spinning()
    command = parser()
    options = command.parse_intermixed_args(arguments)
    if options.help or not options.overrides:
        named = [text for name, text in study_files().items() if f"study={name}" in arguments]
        print(command.format_help(), named[0] if named else listing(), sep="\n")
        return
    runs = plan(options.overrides, options.multirun, options.config_dir)
    if options.cfg:
        print(*(OmegaConf.to_yaml(run.config) for run in runs), sep="---\n", end="")
        return
    if not any(run.job for run in runs):  # only a job's models can train on a GPU
        hide_gpus()
    with lasting_imports():  # after the answers that must be quick
        from infogap.study.output import run_all

    chosen = runs[0].config["output_dir"]
    run_all(runs, Path(chosen).expanduser() if chosen else _new_folder(runs[0].name))


def _new_folder(name: str) -> Path:
    stem = f"{name}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    folders = (Path("outputs", f"{stem}_{n}" if n else stem) for n in count())
    return next(folder for folder in folders if not folder.exists())


if __name__ == "__main__":
    main(sys.argv[1:])
