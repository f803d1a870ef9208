"""Errors whose message is all that the user needs, so the commands print no traceback."""

import re

# PyTorch has a class only for its own allocator's failure. The others are plain RuntimeErrors.
_NO_MEMORY = re.compile(
    r"can't allocate memory|out of memory|_ALLOC(ATION)?_FAILED|when calling `cublasCreate"
)


class InputError(ValueError):
    """A setting, an argument or a file is wrong. The message names the cause."""


class StoreError(OSError):
    """An output folder cannot be written or read. The message says what to do."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """It travels between processes, where a subclass could not be built from its message."""
        return StoreError, self.args


def is_out_of_memory(error: BaseException) -> bool:
    """On the host, or on a GPU as PyTorch, the driver, cuBLAS, cuDNN or cuSOLVER says it."""
    is_torch_error = isinstance(error, RuntimeError)
    return isinstance(error, MemoryError) or (
        is_torch_error and bool(_NO_MEMORY.search(str(error)))
    )


def is_gpu_trouble(error: BaseException) -> bool:
    """Whether work that failed so on a GPU may succeed on the CPU, as when devices were mixed."""
    names_gpu = re.search(r"cuda|cublas|cudnn|cusolver|same device", str(error), re.IGNORECASE)
    return is_out_of_memory(error) or (
        isinstance(error, RuntimeError | TypeError) and bool(names_gpu)
    )


def describe(error: BaseException) -> str:
    """Any error, on one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
