"""Classes and functions named by a YAML's ``_target_``, built-in or the user's."""

import ast
import hashlib
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from infogap.errors import InputError, describe

# Their versions are only recorded, so an upgrade makes no new jobs.
_LIBRARIES = {
    *("infogap", "torch", "torchvision", "torchmetrics", "pytorch_lightning", "hydra", "timm"),
    *sys.stdlib_module_names,
}


def is_built_in(target: str) -> bool:
    return target.startswith("infogap.")


def look_in(folders: Iterable[str]) -> None:
    """Let `locate` find the user's code in these folders, after all that is installed."""
    sys.path += [folder for folder in folders if folder not in sys.path]


def locate(target: str) -> Any:
    """Import ``package.module.Name``."""
    module, _, name = target.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except Exception as error:  # importing runs the user's file, which can raise anything
        raise InputError(f"Cannot import {target}: {describe(error)}") from error


def factory(section: Mapping[str, Any]) -> partial[Any]:
    """The section's target with its keys as arguments, by Hydra's ``instantiate``.

    Nested targets are built now, so each model needs a factory of its own.
    """
    locate(section["_target_"])
    # The config is resolved, so what still looks like an interpolation is the user's text.
    literal = map_leaves(lambda it: escaped(it) if isinstance(it, str) else it, section)
    try:
        return instantiate(literal, _partial_=True, _convert_="all")
    except InstantiationException as error:
        raise InputError(" ".join(str(error).split())) from error


def escaped(text: str) -> str:
    """Text in which OmegaConf finds no interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def map_leaves(change: Callable[[Any], Any], config: Any) -> Any:
    if isinstance(config, Mapping):
        return {key: map_leaves(change, value) for key, value in config.items()}
    return [map_leaves(change, it) for it in config] if isinstance(config, list) else change(config)


def targets_in(config: Any) -> Iterator[str]:
    """Every ``_target_`` of a section, at any depth."""
    if isinstance(config, Mapping):
        yield from [config["_target_"]] if "_target_" in config else []
        config = list(config.values())
    for part in config if isinstance(config, list) else []:
        yield from targets_in(part)


def code_fingerprint(*sections: Any) -> str | None:
    """One hash of all the user's code that these sections name, or ``None`` if they name none."""
    own = {it for it in targets_in(list(sections)) if it.partition(".")[0] not in _LIBRARIES}
    hashes = sorted({str(_fingerprint(target)) for target in own})
    if len(hashes) > 1:
        return hashlib.sha256(repr(hashes).encode()).hexdigest()[:12]
    return hashes[0] if hashes else None


def source_fingerprint(target: str) -> str | None:
    """A hash of the user's file behind a target, and of the user's files that it imports.

    ``None`` for a built-in target. Installed libraries are left out, like every other version.
    """
    if is_built_in(target):
        return None
    locate(target)
    return _fingerprint(target)


def _fingerprint(target: str) -> str:
    sources: dict[str, bytes] = {}
    pending, package = [target.rpartition(".")[0]], target.partition(".")[0]
    while pending:
        for spec in _specs_along(pending.pop()):
            if spec.name not in sources and _belongs_to_user(spec, package):
                sources[spec.name] = Path(str(spec.origin)).read_bytes()
                pending += _imported_names(sources[spec.name], spec.parent)
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


def _imported_names(source: bytes, package: str | None) -> Iterator[str]:
    """Those inside functions too, whether or not they have run yet."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _specs_along(name: str) -> Iterator[ModuleSpec]:
    """The modules ``a``, ``a.b`` and ``a.b.c``, as far as they exist. Imports none of them."""
    top, *parts = name.split(".")
    try:
        spec = find_spec(top)
    except ValueError:  # as for __main__
        return
    while spec is not None:
        yield spec
        if not parts or spec.submodule_search_locations is None:
            return
        # By its last part, since a folder without __init__.py would ask for its imported parent.
        parent, spec = spec.name, PathFinder.find_spec(parts[0], [*spec.submodule_search_locations])
        if spec is not None:
            spec.name = f"{parent}.{parts.pop(0)}"


def _belongs_to_user(spec: ModuleSpec, package: str) -> bool:
    file, top = spec.origin or "", spec.name.partition(".")[0]
    if not file.endswith(".py") or top == "infogap":
        return False
    installed = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return top == package or not installed
