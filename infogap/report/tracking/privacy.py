"""Rows without the paths that their settings may hold. In doubt, text counts as a path."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from infogap.store.results import NAMING_COLUMNS, Row

HIDDEN = "<path>"
# From the root, a home folder, a drive, the working folder or a server, anywhere in the text.
_ANCHORED = re.compile(
    r"""(?:^|(?<=[\s=:,;"'(\[{]))(?:(?:~[\w.-]*|\.{1,2}|\$\{?\w+\}?|[A-Za-z]:|\w+:/)?[/\\]\S|~$)"""
)
_FILE = re.compile(r"[/\\].*\.[A-Za-z]\w{0,11}$|[/\\]$")
_NAMED_AS_PATH = re.compile(r"(path|dir|directory|folder|root|file|filename)s?$", re.IGNORECASE)


def without_paths(row: Row) -> Row:
    """A setting that is a path is left out, and a path in a list or a dict becomes `HIDDEN`."""
    settings = {}
    for name, value in row.settings.items():
        if name in (*NAMING_COLUMNS, "backbone"):  # a hub's name looks like a file's
            settings[name] = public_name(value) if isinstance(value, str) else value
        elif (public := _public(name, value)) != HIDDEN and not re.search(r"[/\\~]", name):
            settings[name] = public
    return replace(row, settings=settings, origins={})


def public_name(name: str) -> str:
    """A data set's, a backbone's or a shift's name, up to where a path starts in it."""
    found = _ANCHORED.search(name)
    return name[: found.start()] + HIDDEN if found else name


def _public(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_public(name, item) for item in value]
    if isinstance(value, dict):
        return {_public("", key): _public(key, item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if value.startswith(("[", "{")):  # a list or a dict, as a cell of the table
        with suppress(ValueError):
            return json.dumps(_public(name, json.loads(value)), separators=(",", ":"))
    is_path = _ANCHORED.search(value) or _FILE.search(value) or _NAMED_AS_PATH.search(name)
    return HIDDEN if is_path else value
