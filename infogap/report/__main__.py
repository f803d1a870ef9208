"""``python -m infogap.report DIR``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from infogap.cli.terminal import console, plain_errors


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m infogap.report",
        description="Write report.html and figures/ for one or more sweeps, finished or not.",
    )
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="a sweep's output folder")
    add("-o", "--output", type=Path, metavar="DIR", help="where to write (default: the first DIR)")
    add("--all-figures", action="store_true", help="draw every page of a large sweep's figures")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # Imported late, so that --help answers at once.
    from infogap.report.build import write_report
    from infogap.report.summary import print_summary
    from infogap.store.folder import OutputFolder
    from infogap.store.results import read_rows

    screen = console()
    with plain_errors():
        folders = [OutputFolder.open(path) for path in options.folders]
        rows = read_rows(folders)
        print_summary(rows, screen)
        output = options.output and options.output.expanduser()
        page = write_report(folders, output, rows, all_figures=options.all_figures)
        screen.print(f"Report: {page}")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
