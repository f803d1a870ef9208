"""``python -m infogap.report DIR``. Imports come late, so that ``--help`` answers at once."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from infogap.cli.terminal import console, plain_errors
from infogap.errors import InputError
from infogap.processes import lasting_imports

if TYPE_CHECKING:
    from infogap.store.folder import OutputFolder


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m infogap.report",
        description="Write the report of one or more sweeps, finished or not.",
    )
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="a sweep's output folder")
    add("-o", "--output", type=Path, metavar="DIR", help="where to write (default: the first DIR)")
    add("--all-figures", action="store_true", help="draw every page of a large sweep's figures")
    add = parser.add_argument_group("Weights & Biases").add_argument
    add("--wandb", action="store_true", help="also send each folder's runs")
    add("--workspace", action="store_true", help="send them, and save a workspace of panels")
    add("--project", help="default: WANDB_PROJECT, else the one last sent to, else infogap")
    add("--entity", help="default: WANDB_ENTITY, else the one last sent to, else your own")
    return parser


def _check_wandb(options: argparse.Namespace) -> None:
    from infogap.report.tracking.client import check_project, project_or_default

    if not (options.wandb or options.workspace) and (options.project or options.entity):
        raise InputError("--project and --entity need --wandb or --workspace.")
    if options.wandb or options.workspace:
        check_project(project_or_default(options.project))
    if options.workspace:
        from infogap.report.tracking.workspace import check_ready

        check_ready()


def _send(folder: "OutputFolder", options: argparse.Namespace) -> bool:
    from infogap.report.tracking import Tracker
    from infogap.report.tracking.client import project_or_default
    from infogap.report.tracking.wandb_runs import last_destination
    from infogap.report.tracking.workspace import save_workspace
    from infogap.store.results import read_rows

    last = last_destination(folder)
    project = project_or_default(options.project, last.get("project"))
    entity = options.entity or os.environ.get("WANDB_ENTITY") or last.get("entity")
    tracker = Tracker(folder, project, entity)
    for line in tracker.finish():
        console().print(line)
    if options.workspace and tracker.succeeded:
        sent_to = last_destination(folder)
        try:
            address = save_workspace(
                read_rows([folder]), project, sent_to["entity"], sent_to["group"]
            )
        except Exception as error:  # The client has no one type for what the service refuses.
            console(stderr=True).print(f"error: W&B did not save the workspace: {error}")
            return False
        console().print(f"Workspace: {address}")
    return tracker.succeeded


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    with lasting_imports():
        from infogap.report.build import write_report
        from infogap.report.summary import print_failures, print_summary
        from infogap.store.folder import OutputFolder
        from infogap.store.results import read_rows

    folders = [OutputFolder.open(path) for path in options.folders]
    _check_wandb(options)
    rows = read_rows(folders)
    print_summary(rows, console())
    print_failures(rows, console())
    output = options.output and options.output.expanduser()
    page = write_report(folders, output, rows, all_figures=options.all_figures)
    console().print(f"Report: {page}")
    sending = folders if options.wandb or options.workspace else []
    sent = [_send(folder, options) for folder in sending]
    return 0 if all(sent) else 1


if __name__ == "__main__":
    raise SystemExit(main())
