"""Random streams named by what they are for.

A stream depends on its name alone. So a job's draws do not depend on its pack, resuming needs
no generator state, and the global random state is never touched.
"""

import hashlib

import torch


def stream_seed(*name: int | str) -> int:
    """A 63-bit seed for a name such as ``(seed, epoch, "noise")``."""
    digest = hashlib.sha256("/".join(map(str, name)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def stream(*name: int | str, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(stream_seed(*name))
