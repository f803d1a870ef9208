"""Classes and functions named by a YAML's ``_target_``, built-in or the user's."""

import ast
import hashlib
import sys
import sysconfig
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from infogap.errors import InputError


def is_built_in(target: str) -> bool:
    return target.startswith("infogap.")


def locate(target: str) -> Any:
    """Import ``package.module.Name``."""
    module, _, name = target.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except Exception as error:  # importing runs the user's file, which can raise anything
        raise InputError(f"Cannot import {target}: {type(error).__name__}: {error}") from error


def source_fingerprint(target: str) -> str | None:
    """A hash of the user's file behind a target, and of the user's files that it imports.

    ``None`` for a built-in target. Installed libraries are left out, like every other version.
    """
    if is_built_in(target):
        return None
    locate(target)
    sources: dict[str, bytes] = {}
    pending = [sys.modules[target.rpartition(".")[0]]]
    package = target.partition(".")[0]
    while pending:
        module = pending.pop()
        path = Path(module.__file__ or "")
        if module.__name__ in sources or path.suffix != ".py":
            continue
        sources[module.__name__] = path.read_bytes()
        imported = _imported_modules(module, sources[module.__name__])
        pending += [other for other in imported if _belongs_to_user(other, package)]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


def _imported_modules(module: ModuleType, source: bytes) -> list[ModuleType]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.__package__)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return [sys.modules[name] for name in names if name in sys.modules]


def _belongs_to_user(module: ModuleType, package: str) -> bool:
    file, top = getattr(module, "__file__", None), module.__name__.partition(".")[0]
    if file is None or top == "infogap":
        return False
    installed = "site-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return top == package or not installed
