"""Settings for a whole process that does nothing but train and measure."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def dedicate_process(threads: int) -> None:
    # Adam's moments for dead units decay into subnormal floats, which many CPUs handle slowly.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = False  # its effect on the results has not been measured
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step's large tensors go back to the kernel, and are faulted in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
