"""The data sets that a GPU keeps, so that each is uploaded only once."""

from collections import OrderedDict
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

# A pack takes up to half of the memory, and measuring needs some.
MEMORY_SHARE = 0.25

_kept: OrderedDict[tuple[torch.device, Hashable], Tensor] = OrderedDict()


def resident(key: Hashable, make: Callable[[], Tensor], device: torch.device) -> Tensor:
    """What ``make`` gives, on the device. A GPU keeps the sets last used, so change none.

    The newest set is kept whatever its size, since the caller holds it anyway.
    """
    if device.type != "cuda":
        return make()
    if (device, key) not in _kept:
        tensor = make()
        room = MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory
        while _kept and sum(it.nbytes for it in (tensor, *_kept.values())) > room:
            _kept.popitem(last=False)
        _kept[device, key] = tensor.to(device)
    _kept.move_to_end((device, key))
    return _kept[device, key]
