"""Gives CUDA's kernels their values, which the stand-in driver's launches do not compute.

Each kernel's own host code runs first, with its checks, allocations and waits. The values then come
from the CPU's kernel, on the same memory. A graph repeats those computations, by address.
"""

import atexit
import ctypes
import json
import os
import threading
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import torch

from pretend_gpu import counts

aten = torch.ops.aten

# These only touch metadata, or call other operators.
UNCHANGED = {
    *("set_", "resize_", "as_strided", "view", "_reshape_alias", "unfold", "record_stream"),
    *("is_set_to", "is_pinned", "_local_scalar_dense"),
}
# These have no CUDA kernel of their own, and yet compute there.
COMPOSITE = {"copy_", "convolution", "convolution_backward"}
# cuBLAS, cuSOLVER and cuDNN have no stand-in, so these skip their host code.
IN_A_LIBRARY = {
    *("mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "addmv_", "dot", "vdot"),
    *("linalg_cholesky_ex", "linalg_solve_triangular", "convolution", "convolution_backward"),
}
# Their host code reads values that a launch should have written, so it is skipped too.
WAITING = {
    *("nonzero", "masked_select", "bincount", "_unique2", "unique_dim", "equal", "median"),
    "repeat_interleave",
}


def _batch_norm_backward(x, gradient, weight, running_mean, running_var, mean, scale, eps, _):
    statistics = running_mean, running_var, mean, scale
    return aten.native_batch_norm_backward(gradient, x, weight, *statistics, True, eps, [True] * 3)


OTHERWISE_ON_THE_CPU = {
    # On CUDA the forward pass leaves its buffer empty.
    "log_sigmoid_backward": lambda gradient, x, buffer: gradient * torch.sigmoid(-x),
    "cudnn_batch_norm": lambda *args: (*aten.native_batch_norm(*args), torch.empty(0).byte()),
    "cudnn_batch_norm_backward": _batch_norm_backward,
}

_driver = ctypes.CDLL("libcuda.so.1")
_capturing = ctypes.c_int.in_dll(_driver, "capturing")
_library = torch.library.Library("aten", "IMPL")
_thread = threading.local()
_captured = []  # the computations of the graph that is being captured
_seconds_inside = Counter()  # by process


def install():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for name, operator in _computing_operators():
            kernel = _Kernel(name, operator)
            _library.impl(operator, kernel, "CUDA", with_keyset=True, allow_override=True)
    _make_graphs_compute()
    _log_at_exit()


def _computing_operators():
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, overloaded = full_name.partition("::")
        name, _, overload = overloaded.partition(".")
        if namespace != "aten" or name in UNCHANGED or name.startswith("empty"):
            continue
        has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key(full_name, "CUDA")
        if has_kernel or overloaded in COMPOSITE:
            yield name, getattr(getattr(aten, name), overload or "default")


def _leaves(value):
    """As PyTorch's `tree_leaves`, which would take a third of a kernel's time."""
    if isinstance(value, tuple | list | dict):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in _leaves(part)]
    return [value]


def _map(kind, function, value):
    if isinstance(value, dict):
        return {key: _map(kind, function, part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        parts = [_map(kind, function, part) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return function(value) if isinstance(value, kind) else value


def _is_on_gpu(value):
    return isinstance(value, torch.Tensor) and value.is_cuda


def _on_host(value):
    """A GPU tensor's memory as a CPU tensor, which does not keep it alive."""
    cpu = torch.device("cpu")
    if not _is_on_gpu(value):
        return cpu if isinstance(value, torch.device) else value
    held = value.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(held.data_ptr(), cpu, held.nbytes())
    layout = value.storage_offset(), value.shape, value.stride()
    return torch.empty(0, dtype=value.dtype, device=cpu).set_(storage, *layout)


def _state_of(generator):
    offset = generator.get_offset() if generator.device.type == "cuda" else 0
    return hash((generator.initial_seed(), offset)) % 2**63


@contextmanager
def _off_the_hosts_clock():
    started = time.thread_time()
    try:
        yield
    finally:
        _seconds_inside[os.getpid()] += time.thread_time() - started


@contextmanager
def _below_every_mode():
    _thread.inside = True
    try:
        with (
            torch._C.DisableTorchFunction(),
            torch._C._DisableTorchDispatch(),
            torch._C._DisableFuncTorch(),
            torch._C._AutoDispatchBelowADInplaceOrView(),
        ):
            yield
    finally:
        _thread.inside = False


class _Kernel:
    def __init__(self, name, operator):
        self.name, self.operator = name, operator
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags
        self.real = torch.library.get_kernel(operator, "CUDA")

    def __call__(self, keys, /, *args, **kwargs):
        if getattr(_thread, "inside", False):  # called by another kernel's host code
            return self._host_code(keys, args, kwargs)
        with _off_the_hosts_clock(), _below_every_mode():
            return self._run(keys, args, kwargs)

    def _run(self, keys, args, kwargs):
        leaves = _leaves((args, kwargs))
        device = next((it.device for it in leaves if _is_on_gpu(it)), kwargs.get("device"))
        function = OTHERWISE_ON_THE_CPU.get(self.name, self.operator)
        if self.is_random:
            function = _seeded(function, leaves, device)
        result, values = self._launch(keys, args, kwargs, leaves), None
        arguments = _map(object, _on_host, (args, kwargs))  # now that any output has its size

        def compute(on_copies=False):
            given = _map(torch.Tensor, torch.clone, arguments) if on_copies else arguments
            return function(*given[0], **given[1])

        if result is None and self.operator._schema.returns:  # the CPU's result gives the shapes
            values = compute(on_copies=bool(_capturing.value))
            if self.operator._schema.is_mutable:
                result = kwargs.get("out", args[0])
            else:
                result = _map(torch.Tensor, lambda it: torch.empty_like(it, device=device), values)
        targets = [_on_host(it) for it in _leaves(result)]
        if _capturing.value:
            _captured.append(lambda: _write(targets, compute()))
        else:
            _write(targets, compute() if values is None else values)
        return result

    def _launch(self, keys, args, kwargs, leaves):
        """The kernel's result, not yet filled in, or None where its host code cannot run."""
        if self.name in IN_A_LIBRARY:
            if len({it.device for it in leaves if isinstance(it, torch.Tensor)}) > 1:
                raise RuntimeError(f"Expected all tensors to be on the same device, in {self.name}")
        elif self.name in WAITING or self._is_masked(args):
            if _driver.cudaDeviceSynchronize():
                raise RuntimeError(f"{self.name} waits for the GPU, which a capture cannot")
        else:
            _driver.set_dry(1)
            try:
                return self._host_code(keys, args, kwargs)
            except RuntimeError as error:
                if "CUDNN_STATUS_NOT_INITIALIZED" not in str(error):  # which follows its checks
                    raise
            finally:
                _driver.set_dry(0)
        _driver.count_launch()
        return None

    def _is_masked(self, args):
        return self.name in ("index", "_index_put_impl_") and any(
            index is not None and index.dtype == torch.bool for index in args[1]
        )

    def _host_code(self, keys, args, kwargs):
        # PyTorch hands over a wrapped number as a number, and wants a tensor back.
        like = next((it for it in args if isinstance(it, torch.Tensor)), None)
        args = [
            torch.scalar_tensor(value, dtype=torch.result_type(like, value))
            if is_tensor and isinstance(value, int | float)
            else value
            for value, is_tensor in zip(args, self._takes_tensors, strict=False)
        ]
        return self.real.call_boxed(keys, *args, **kwargs)

    @cached_property
    def _takes_tensors(self):
        return [str(argument.type) == "Tensor" for argument in self.operator._schema.arguments]


def _seeded(function, leaves, device):
    """Draws that follow the CUDA generator's state: its present one, or that at each replay."""
    given = (it for it in leaves if isinstance(it, torch.Generator))
    generator = next(given, None) or torch.cuda.default_generators[device.index or 0]
    seed, place = None if _capturing.value else _state_of(generator), len(_captured)

    def draw(*args, **kwargs):
        args, kwargs = _map(torch.Generator, lambda _: None, (args, kwargs))
        with torch.random.fork_rng([]):
            state = _state_of(generator) ^ place if seed is None else seed
            torch.default_generator.manual_seed(state)
            return function(*args, **kwargs)

    return draw


def _write(targets, values):
    for target, value in zip(targets, _leaves(values), strict=False):
        is_wanted = isinstance(target, torch.Tensor) and value is not None and target.numel()
        if is_wanted and target.data_ptr() != value.data_ptr():
            target.copy_(value)


def _make_graphs_compute():
    graph = torch.cuda.CUDAGraph
    begin, end, launch = graph.capture_begin, graph.capture_end, graph.replay

    def capture_begin(self, *args, **kwargs):
        begin(self, *args, **kwargs)
        _captured.clear()

    def capture_end(self):
        self.computations = list(_captured)
        end(self)

    def replay(self):
        with _off_the_hosts_clock(), torch.no_grad():
            for compute in self.computations:
                compute()
        launch(self)

    graph.capture_begin, graph.capture_end, graph.replay = capture_begin, capture_end, replay


def host_seconds():
    return time.process_time() - _seconds_inside[os.getpid()]


def _log_at_exit():
    leave = os._exit

    def log():
        if (path := os.environ.get("PRETEND_LOG")) and counts()["contexts"]:
            with Path(path).open("a") as file:
                print(json.dumps(counts() | {"host_seconds": round(host_seconds(), 2)}), file=file)

    def log_and_leave(status):  # a forked process runs no exit handlers
        try:
            log()
        finally:
            leave(status)

    atexit.register(log)
    os._exit = log_and_leave
