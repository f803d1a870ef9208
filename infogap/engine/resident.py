"""The data sets that a GPU keeps, so that each is uploaded only once."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable

import torch
from torch import Tensor

# A pack takes up to half of the memory, and measuring needs some.
MEMORY_SHARE = 0.25

_kept: OrderedDict[tuple[torch.device, Hashable], tuple[Tensor, ...]] = OrderedDict()


def resident(
    key: Hashable, make: Callable[[], Iterable[Tensor]], device: torch.device
) -> tuple[Tensor, ...]:
    """What ``make`` gives, on the device. A GPU keeps the sets last used, so change none.

    The newest set is kept whatever its size, since the caller holds it anyway.
    """
    if device.type != "cuda":
        return tuple(make())
    if (device, key) not in _kept:
        tensors = tuple(make())
        room = MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory
        while _kept and sum(it.nbytes for kept in (tensors, *_kept.values()) for it in kept) > room:
            _kept.popitem(last=False)
        _kept[device, key] = tuple(tensor.to(device) for tensor in tensors)
    _kept.move_to_end((device, key))
    return _kept[device, key]
