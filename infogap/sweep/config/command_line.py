"""The command line, divided into Hydra's flags, Hydra's keys and the task's keys."""

import argparse
import re
import sys
from dataclasses import dataclass
from typing import NoReturn, Self

import hydra
from hydra._internal.utils import get_args_parser

from infogap.cli.configs import CONF_DIR, hydra_errors, quote
from infogap.errors import InputError
from infogap.sweep.config.assigning import open_prefixes
from infogap.sweep.config.overrides import TEXT_KEYS, key_of
from infogap.sweep.launch.hydra_run import extras_named

_PARAM = re.compile(r"\+*hydra\.sweeper\.params\.([^=]+)=(['\"]?)(.*)\2")
_PRINTING = ("help", "hydra_help", "version", "cfg", "info", "shell_completion")


class _Parser(argparse.ArgumentParser):
    """Hydra's flags. None of them ends the process, which may be serving `run_sweep`."""

    def __init__(self) -> None:
        super().__init__(parents=[get_args_parser()], add_help=False, conflict_handler="resolve")
        self.add_argument("--version", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


@dataclass(frozen=True)
class CommandLine:
    task: list[str]
    """As typed, since Hydra's grammar refuses many ordinary paths."""
    hydra: list[str]
    flags: list[str]
    config_name: str
    config_dir: str | None
    multirun: bool
    only_prints: bool

    @classmethod
    def parse(cls, argv: list[str]) -> Self:
        given, unknown_flags = _Parser().parse_known_intermixed_args(argv)
        if unknown_flags:
            raise InputError(
                f"Unknown option {unknown_flags[0]}. Write key=value; --help lists the keys."
            )
        if given.config_path:
            raise InputError("--config-path would hide the built-in configs. Use --config-dir.")
        if given.experimental_rerun:
            raise InputError("To run a sweep again, repeat its command with the same output_dir.")
        prints = any(getattr(given, flag) for flag in _PRINTING)
        if not prints and (given.package or given.resolve):
            raise InputError("--package and --resolve only shape what --cfg prints.")
        own = [argument for argument in given.overrides if re.match(r"[+~]*hydra[./]", argument)]
        task = [argument for argument in given.overrides if argument not in own]
        for param in filter(None, map(_PARAM.fullmatch, list(own))):
            own.remove(param[0])  # Hydra fails to add a key to a sweeper's params
            if key_of(param[1]) not in map(key_of, task):
                task.append(f"{param[1]}={param[3]}")
        modes = ("-m", "--multirun", "-r", "--run")
        return cls(
            task=task,
            hydra=own,
            flags=[argument for argument in argv if argument not in (*given.overrides, *modes)],
            config_name=given.config_name or "config",
            config_dir=given.config_dir,
            multirun=given.multirun,
            only_prints=prints,
        )

    def show(self) -> None:
        """Let Hydra answer ``--help``, ``--cfg`` and the like."""
        sys.argv[1:] = [*_in_hydras_grammar(self.task), *self.hydra, *self.flags]
        with hydra_errors(), extras_named():
            hydra.main(str(CONF_DIR), "config", version_base="1.3")(lambda config: None)()


def _in_hydras_grammar(arguments: list[str]) -> list[str]:
    """So that ``--cfg job`` shows what the same arguments would train."""
    keys = [argument.partition("=")[0].lstrip("+") for argument in arguments]
    opened = open_prefixes(keys)
    rewritten = [f"~{it}" for it in ("optimizer", "scheduler") if f"{it}._target_" in keys]
    for key, argument in zip(keys, arguments, strict=True):
        text = argument.partition("=")[2]
        if key in TEXT_KEYS and text != "null" and not text.startswith(("'", '"')):
            argument = f"{key}={quote(text)}"
        elif key == "trainer.max_epochs":
            argument = f"epochs={text}"
        elif key.startswith(opened):
            argument = f"++{key}={text}"
        rewritten.append(argument)
    return rewritten
