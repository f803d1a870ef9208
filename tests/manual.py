"""Follows a page of the manual from top to bottom, as its reader would.

The block           What happens to it
``python``          It runs, in one namespace for the page.
``sh``              Each command goes through its own checks. It runs if its output is shown, or
                    under ``<!-- run -->``. A sweep with ``--config-dir`` runs at a tiny size.
``text``            Its lines must be among those that the block before it printed, in order.
                    ``...`` is any text. Under ``<!-- numbers within 10% -->``, numbers may differ.
                    Under ``<!-- diagram -->``, the files that it names must occur in the source.
``# file: PATH``    It is written to PATH. A command on the page must then use it.

Any other block fails.
"""

import contextlib
import io
import re
import shlex
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest
from commands import TINY, run

from infogap.store.folder import OutputFolder
from infogap.study import command as study_command
from infogap.sweep.command import run_command
from infogap.sweep.config.command_line import CommandLine

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = r"-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]?\d+)?"


@dataclass
class Block:
    note: str
    language: str
    text: str

    @property
    def file(self):
        named = re.search(r"^# file: (\S+)$", self.text, re.MULTILINE)
        return named and Path(named[1])


def blocks(markdown):
    found = [Block(*it) for it in BLOCK.findall(markdown)]
    fences = re.findall(r"^[ >]*(?:```|~~~)", markdown, re.MULTILINE)
    assert len(fences) == 2 * len(found), "a block is indented, or its fence is unusual"
    return found


def write_files(markdown):
    for block in blocks(markdown):
        if block.file:
            block.file.parent.mkdir(parents=True, exist_ok=True)
            block.file.write_text(block.text)


def follow(markdown, run_python=True):
    """In the current folder."""
    found, namespace, printed = blocks(markdown), {"__name__": "example"}, ""
    write_files(markdown)
    for block, after in zip(found, [*found[1:], None], strict=False):
        match block.language, block.note:
            case "python" | "yaml", "" if block.file:
                _check_is_used(block, found)
            case "python", "":
                printed = _printed(exec, block.text, namespace) if run_python else ""
            case "sh", "" | "run":
                is_shown = after and after.language == "text" and after.note != "diagram"
                do = _run if is_shown or block.note else _check
                lines = block.text.replace("\\\n", " ").splitlines()
                printed = "".join(do(shlex.split(it, comments=True)) or "" for it in lines if it)
            case "text", "diagram":
                _check_names(block.text)
            case "text", note if within := re.fullmatch(r"(?:numbers within (\d+)%)?", note):
                _check_is_printed(block.text, printed, int(within[1] or 0) / 100)
            case _:
                pytest.fail(f"This block is neither run nor checked:\n{block.text}")


def _printed(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        function(*arguments)
    return out.getvalue()


def _run(words):
    match words:
        case ["python", "-m", "infogap.run", *arguments] | ["scripts/run", *arguments]:
            return run(Path.cwd(), *arguments, report=True).out
        case ["python", "-m", "infogap.report" | "infogap.evaluate" | "infogap.study" as it, *rest]:
            return _printed(import_module(f"{it}.__main__").main, rest)
    pytest.fail(f"Cannot run {shlex.join(words)}")


def _check(words):
    match words:
        case ["python", "-m", "infogap.run", *arguments] | ["scripts/run", *arguments]:
            _check_sweep(arguments)
        case ["sbatch", *arguments]:
            _check_sweep(arguments[arguments.index("scripts/sweep.sbatch") + 1 :])
        case ["python", "-m", "infogap.report" | "infogap.evaluate" as module, *arguments]:
            import_module(f"{module}.__main__")._parser().parse_args(arguments)
        case ["python", "-m", "infogap.study", *arguments]:
            options = study_command.parser().parse_intermixed_args(arguments)
            with mock.patch("infogap.data.spec._check_path"):
                if options.overrides:
                    assert study_command.plan(
                        options.overrides, options.multirun, options.config_dir
                    )
        case ["scripts/benchmark", name, *arguments]:
            source = (ROOT / "scripts" / "benchmarks" / f"{name}.py").read_text()
            for flag in (it.partition("=")[0] for it in arguments if it.startswith("--")):
                assert f'"{flag}"' in source, f"{name} has no {flag}"
        case [script] if script.startswith("scripts/"):
            assert (ROOT / script).is_file(), script
        case ["pip", "install", *rest] if extras := re.fullmatch(
            r"(?:-e )?\.\[(.*)\]", " ".join(rest)
        ):
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert set(extras[1].split(",")) <= set(project["optional-dependencies"]), (
                "No such extra"
            )
        case _:
            pytest.fail(f"Cannot check {shlex.join(words)}")


class _PassedError(Exception):
    """The command has made the checks that need no data."""


def _check_sweep(arguments):
    if not find_spec("hydra_plugins.hydra_ray_launcher"):
        arguments = [it for it in arguments if it != "hydra/launcher=ray"]
    line = CommandLine.parse(arguments)
    if line.config_dir:
        return _run_tiny(arguments)
    with (
        mock.patch("infogap.data.spec._check_path"),  # the reader has the data, and we do not
        mock.patch("infogap.sweep.sweep.Sweep", side_effect=_PassedError),
        pytest.raises(_PassedError),
    ):
        run_command(line)


def _run_tiny(arguments):
    given = {argument.partition("=")[0] for argument in arguments}
    given |= {"encoder.units"} if "module" in given else set()
    folder = Path("tiny", str(len(list(Path("tiny").glob("*")))))
    small = [it for it in (*TINY, "val_size=50") if it.partition("=")[0] not in given]
    run(Path.cwd(), *arguments, *small, f"output_dir={folder}")
    assert OutputFolder.open(folder).jobs()


def _check_is_used(file, found):
    """A command must load a YAML, and a YAML must name a module."""
    kind, use = {".yaml": ("sh", r"--config-dir .*\b{}\b"), ".py": ("yaml", r"_target_: {}\.")}[
        file.file.suffix
    ]
    others = "".join(it.text for it in found if it.language == kind).replace("\\\n", " ")
    assert re.search(use.format(file.file.stem), others), f"Nothing uses {file.file}"


def _check_is_printed(shown, printed, share):
    lines = iter(" ".join(it.split()) for it in printed.splitlines())
    for line in filter(None, (" ".join(it.split()) for it in shown.splitlines())):
        assert any(_agrees(line, it, share) for it in lines), f"{line!r} is not in:\n{printed}"


def _agrees(shown, printed, share):
    parts = re.split(rf"({NUMBER}|\.\.\.)", shown)
    pattern = "".join(
        re.escape(it) if place % 2 == 0 else ".*?" if it == "..." else f"({NUMBER})"
        for place, it in enumerate(parts)
    )
    found = re.fullmatch(pattern, printed)
    expected = _numbers(it for it in parts[1::2] if it != "...")
    return found and _numbers(found.groups()) == pytest.approx(expected, rel=share, abs=0)


def _numbers(texts):
    return [float(it.replace(",", "")) for it in texts]


def _check_names(diagram):
    names = re.findall(r"\b[a-z_]+(?=/)|\b[a-z_]+\.[a-z]{2,4}\b", diagram)
    assert names, "The diagram names no file"
    for name in names:
        assert re.search(rf"[\"/]{re.escape(name)}[\"/]", _source()), f"No code has {name}"


@cache
def _source():
    return "".join(f"{it}\n{it.read_text()}" for it in (ROOT / "infogap").rglob("*.py"))
