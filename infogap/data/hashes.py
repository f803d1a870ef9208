"""Hashes of data: the fingerprints in a job's identity, and the keys of a backbone's cache."""

import hashlib
import json
from typing import Any

import numpy as np

from infogap.data.backbones.features import key_of
from infogap.data.scaling import Scaling
from infogap.data.sources.image_files import ImageFiles, pixel_digests


def digest(*parts: Any) -> str:
    """A hash of arrays and plain values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(json.dumps(part, sort_keys=True, default=str).encode())
    return state.hexdigest()[:16]


def source_keys(x: np.ndarray, rows: np.ndarray, scaling: Scaling) -> list[bytes]:
    """Of unshifted images. One has the same key in every set that it is a part of."""
    form = digest(scaling.describe(), x.shape[1:], x.dtype.str).encode()
    pixels = x.digests[rows] if isinstance(x, ImageFiles) else pixel_digests(x[rows])
    return [key_of(form, it.tobytes()) for it in pixels]


def place_keys(content: str, positions: np.ndarray) -> list[bytes]:
    """Of images under built-in shifts, which need not be made: their test set decides them."""
    return [key_of(f"{content} {it}".encode()) for it in positions]


def pixel_keys(images: np.ndarray) -> list[bytes]:
    """Of images under a user's shift, which may read a file that changes while the cache lasts."""
    return [key_of(str(it.shape).encode(), it.tobytes()) for it in images]
