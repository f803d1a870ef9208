"""The files that outlast a sweep. Each is written whole, and a damaged one counts as missing."""

import hashlib
import io
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path


def cache_folder(*names: str) -> Path:
    return user_cache_path("infogap").joinpath(*names)


def make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)  # the images may be private


def write_arrays(file: Path, **arrays: Any) -> None:
    make_private(file.parent)
    unfinished = file.with_name(f"{uuid.uuid4().hex}.tmp")
    with unfinished.open("wb") as stream:
        np.savez(stream, **arrays)
    unfinished.replace(file)


def read_array(file: Path, name: str) -> np.ndarray | None:
    """None if the file is gone, or fails its checksum."""
    try:
        # NumPy would stop where a damaged header says, short of the checksum.
        with zipfile.ZipFile(file) as archive:
            content = archive.read(f"{name}.npy")
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None
    return np.load(io.BytesIO(content))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
