"""Atomic writes, and reads that tell a damaged file from a missing one. Nothing is pickled."""

import csv
import io
import json
import math
import sys
import time
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from infogap.errors import StoreError

UNFINISHED_WRITES = "." + "[0-9a-f]" * 32 + ".tmp"
# Windows refuses to replace or remove a file while it is open, and to open one meanwhile.
SECONDS_FOR_A_BUSY_FILE = 10 if sys.platform == "win32" else 0
_FORMULA_STARTS = ("=", "+", "-", "@")
_Result = TypeVar("_Result")


class DamagedFileError(StoreError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}). Run the same sweep again to repair it.")
        self.path = path


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears at ``path`` whole or not at all."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                yield file
            _patiently(lambda: temporary.replace(path))
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror or error}. What was finished is kept; "
            "mend this and run the same command again."
        ) from error


def remove(path: Path) -> None:
    """Remove a file that may be missing, and that another process may be reading."""
    _patiently(lambda: path.unlink(missing_ok=True))


def _patiently(action: Callable[[], _Result]) -> _Result:
    deadline = time.monotonic() + SECONDS_FOR_A_BUSY_FILE
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    """Yields the file's bytes. Whatever then goes wrong in parsing them is damage."""
    content = _patiently(path.read_bytes)
    try:
        yield content
    except MemoryError:
        raise
    except Exception as error:
        raise DamagedFileError(path, error) from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(_encoded(text))


def _encoded(text: str) -> bytes:
    """A file's name may hold bytes that are not UTF-8. JSON reads their escapes back exactly."""
    return text.encode(errors="backslashreplace")


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path, required: Iterable[str] = ()) -> dict[str, Any]:
    """A required key may be nested, as in ``rows/*/settings``, where ``*`` is every key."""
    with _reading(path) as content:
        value = json.loads(content)
        if not isinstance(value, dict):
            raise ValueError("not a JSON object")
        if missing := [key for key in required if not _has(value, key.split("/"))]:
            raise ValueError(f"it lacks {missing[0]}")
        return value


def _has(value: Any, keys: Sequence[str]) -> bool:
    if not keys or not isinstance(value, dict):
        return not keys
    names = list(value) if keys[0] == "*" else keys[:1]
    return all(name in value and _has(value[name], keys[1:]) for name in names)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """An ``.npz`` file, whose checksums let `read_arrays` notice any damage."""
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with _reading(path) as content, zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }


def csv_content(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """A missing value is an empty cell, and text stays text in a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return _encoded(text.getvalue())


def without_formula_guard(cell: str) -> str:
    """Text as it was before `csv_content` wrote it."""
    return cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(_FORMULA_STARTS) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    if isinstance(value, float) and math.isnan(value):
        return None
    return value
