"""Where the measures are computed: on the model's device if that is a CPU or a CUDA GPU.

They need float64, which Apple's MPS lacks. So on any other device only the model itself runs, and
whatever it returns is brought to the CPU.
"""

import torch
from torch import Tensor


def computes_measures(device: torch.device) -> bool:
    return device.type in ("cpu", "cuda")


def fetched(output: Tensor) -> Tensor:
    return output if computes_measures(output.device) else output.cpu()
