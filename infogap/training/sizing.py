"""What one model costs, whether it can be packed, and how many make a pack."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor
from torch.distributions import Distribution
from torch.func import functional_call, vmap
from torch.utils.flop_counter import FlopCounterMode

from infogap.encoders.classifier import Classifier
from infogap.laws import as_law

Item = TypeVar("Item")

# On a CPU, a pack that has left the cache gains nothing.
CPU_PACK_BYTES = 48 * 2**20
GPU_MEMORY_SHARE = 0.5
LARGEST_PACK = 512
# A weight, its gradient, Adam's two moments, and a rounded copy or a snapshot.
COPIES_OF_A_WEIGHT = 5


@dataclass(frozen=True)
class Footprint:
    """One model. ``activations`` and ``flops`` are for one sample's forward pass."""

    weights: int
    activations: int
    units: int
    flops: int
    packable: bool
    replayable: bool

    def capacity(self, device: torch.device, batch_size: int, samples: int) -> int:
        """The largest pack for a device. It does not depend on the load, so a rerun agrees."""
        if not self.packable:
            return 1
        floats = COPIES_OF_A_WEIGHT * self.weights + 2 * min(batch_size, samples) * self.activations
        budget = CPU_PACK_BYTES
        if device.type == "cuda":
            # A graph keeps its own activations, and the RBM's head keeps every sample's code.
            floats = 3 * floats + 2 * samples * self.units
            budget = int(GPU_MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory)
        return max(1, min(LARGEST_PACK, budget // (4 * floats)))


def footprint(model: Classifier, x: Tensor) -> Footprint:
    """Found by trying a copy of the model on a few samples, on the CPU."""
    model, x = deepcopy(model).train(), x[:2].cpu()
    sizes = [x.numel(), 10 * len(x) * model.decoder.in_features]  # the law's own arithmetic

    def count(module: torch.nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and not any(module.children()):
            sizes.append(output.numel())

    hooks = [module.register_forward_hook(count) for module in model.modules()]
    with torch.no_grad(), torch.random.fork_rng([]), unchecked_distributions():
        with FlopCounterMode(display=False) as counter:
            model.law(x)
        for hook in hooks:
            hook.remove()
        replayable = _keeps_no_python_state(model, x) and _vmaps(model, x, "different")
        packable = replayable and _vmaps(model, x, "error")
    return Footprint(
        weights=sum(parameter.numel() for parameter in model.parameters()),
        activations=sum(sizes) // len(x),
        units=model.decoder.in_features,
        flops=counter.get_total_flops() // len(x),
        packable=packable,
        replayable=replayable,
    )


def _keeps_no_python_state(model: Classifier, x: Tensor) -> bool:
    """A recorded step would freeze a Python counter, or a draw from NumPy."""

    def trial() -> tuple[list[object], Tensor]:
        torch.default_generator.manual_seed(0)
        output = model.law(x).parameters[0].clone()
        values = [value for module in model.modules() for value in vars(module).values()]
        return [value for value in values if isinstance(value, int | float | str)], output

    (attributes, output), (later_attributes, later_output) = trial(), trial()
    return attributes == later_attributes and torch.allclose(output, later_output, equal_nan=True)


def _vmaps(model: Classifier, x: Tensor, randomness: str) -> bool:
    """``vmap`` refuses what depends on a tensor's values, which is what a recording would miss."""
    encoder = deepcopy(model.encoder)
    encoder.register_forward_hook(lambda module, inputs, output: as_law(output).parameters)
    tensors = dict(encoder.named_parameters()) | dict(encoder.named_buffers())
    stacked = {name: torch.stack([tensor, tensor]) for name, tensor in tensors.items()}
    try:
        both = vmap(lambda own, x: functional_call(encoder, own, x), randomness=randomness)
        both(stacked, torch.stack([x, x]))
    except RuntimeError:
        return False
    return True


@contextmanager
def unchecked_distributions() -> Iterator[None]:
    """``validate_args`` reads values, and would raise one member's NaN for the whole pack."""
    before = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(before)


def split_evenly(items: Sequence[Item], parts: int) -> list[list[Item]]:
    """Consecutive parts whose lengths differ by one at most, the longer ones first."""
    size, longer = divmod(len(items), parts)
    edges = [part * size + min(part, longer) for part in range(parts + 1)]
    return [list(items[start:end]) for start, end in pairwise(edges)]
