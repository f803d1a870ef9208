"""Image files that an earlier sweep has decoded. Hashing a photograph is far quicker."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL

from infogap import __version__
from infogap.data.backbones.cache import cache_folder, file_hash, read_array, write_arrays
from infogap.data.sources.image_files import ImageFiles
from infogap.data.sources.images import Frame, ImageFormat, Scanned


def read_once(
    scanned: Sequence[Scanned], to: ImageFormat, frame: Frame | None, framed_by: str
) -> ImageFiles:
    """As `ImageFiles.read`. ``framed_by`` is the fingerprint of the backbone that has ``frame``."""
    # The scan keeps a small image's pixels, and its file may have changed since.
    early = [
        hashlib.sha256(it.pixels.tobytes()).digest() for it in scanned if it.pixels is not None
    ]

    def entry() -> Path:
        files = [file_hash(Path(it.file)) for it in scanned]
        content = repr([files, early, to, framed_by, PIL.__version__, __version__])
        return cache_folder("images", f"{hashlib.sha256(content.encode()).hexdigest()[:32]}.npz")

    digests, extremes = read_array(file := entry(), "digests"), read_array(file, "extremes")
    if digests is not None and extremes is not None:
        return ImageFiles(np.array(scanned, dtype=object), to, frame, digests, extremes)
    images = ImageFiles.read(scanned, to, frame)
    with suppress(OSError):  # keeping the features will name a cache that cannot be written
        if entry() == file:  # no image changed meanwhile
            write_arrays(file, digests=images.digests, extremes=images.extremes)
    return images
