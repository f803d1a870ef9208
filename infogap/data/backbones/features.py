"""Each image's features, computed once and kept on disk under a hash of what went in."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from infogap.data.backbones.cache import cache_folder, make_private, read_array, write_arrays
from infogap.data.backbones.network import CPU, Backbone, as_inputs
from infogap.errors import StoreError

BLOCK = 128  # images in one file of the cache, and so the most that an interruption loses


@dataclass(frozen=True)
class Block:
    """Images that are not read until their features are found missing."""

    keys: Sequence[bytes]
    images: Callable[[], Tensor]


def key_of(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()[:16]


class Features:
    """Files are only ever added, each whole, so any number of processes can share a cache."""

    def __init__(self, backbone: Backbone, is_framed: bool, squashed: bool) -> None:
        self.backbone, self.is_framed, self.squashed = backbone, is_framed, squashed
        name = backbone.fingerprint + "-framed" * is_framed
        self.fingerprint = name + "-squashed" * squashed
        self.folder = cache_folder("features", name)
        self._places: dict[bytes, tuple[Path, int]] = {}
        self._files: set[Path] = set()

    def inputs(self, blocks: Iterable[Block]) -> Tensor:
        """What an encoder gets for these images. Whatever the cache lacks is computed first."""
        blocks = list(blocks)
        keys = [key for block in blocks for key in block.keys]
        for _ in range(2):  # a file may turn out to be damaged
            if any(map(self.missing, blocks)):
                # A worker has chosen its GPU by now, if it has one.
                device = torch.device("cuda") if torch.cuda.is_initialized() else CPU
                with self._writing(), FileLock(self.folder / "lock"):
                    self.refresh()
                    for block in blocks:
                        self.compute(block, device)
            if (features := self._read(keys)) is not None:
                return as_inputs(torch.from_numpy(features), self.squashed)
        raise StoreError(f"Cannot read the features in {self.folder}. Remove that folder.")

    def missing(self, block: Block) -> list[int]:
        return [row for row, key in enumerate(block.keys) if key not in self._places]

    def refresh(self) -> None:
        """Learn what other processes have added."""
        for file in sorted(set(self.folder.glob("*.npz")) - self._files):
            if (keys := read_array(file, "keys")) is not None:
                self._enter(file, [key.tobytes() for key in keys])

    def compute(self, block: Block, device: torch.device) -> None:
        if not (rows := self.missing(block)):
            return
        keys, file = [block.keys[row] for row in rows], self.folder / f"{uuid.uuid4().hex}.npz"
        features = self.backbone.features(block.images()[rows], self.is_framed, device)
        table = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1)
        with self._writing():
            write_arrays(file, keys=table, features=features.numpy())
        self._enter(file, keys)

    def _enter(self, file: Path, keys: Sequence[bytes]) -> None:
        self._files.add(file)
        for row, key in enumerate(keys):
            self._places.setdefault(key, (file, row))

    def _read(self, keys: Sequence[bytes]) -> np.ndarray | None:
        wanted = defaultdict(list)
        for position, key in enumerate(keys):
            file, row = self._places[key]
            wanted[file].append((position, row))
        features, is_whole = np.empty((len(keys), self.backbone.width), np.float32), True
        for file, pairs in wanted.items():
            if (stored := read_array(file, "features")) is None:
                self._places = {key: at for key, at in self._places.items() if at[0] != file}
                is_whole = False
            else:
                positions, rows = np.transpose(pairs)
                features[positions] = stored[rows]
        return features if is_whole else None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            make_private(self.folder)
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot keep the backbone's features in {self.folder}: {error.strerror}. "
                "XDG_CACHE_HOME moves that folder."
            ) from error
