"""Running someone's model without leaving a trace on it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from infogap.products import float32_products


@contextmanager
def undisturbed(*parts: object) -> Iterator[None]:
    """Eval mode, no gradients and full float32 inside; modes and random state restored after.

    A part is a module, a method of one, or a function that may call some.
    """
    modes: dict[nn.Module, bool] = {}
    thread = threading.get_ident()

    def switch_to_eval(root: nn.Module, inputs: object = None) -> None:
        if root not in modes and threading.get_ident() == thread:
            for module in root.modules():
                modes.setdefault(module, module.training)
            root.eval()

    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with ExitStack() as stack:
        # A DataLoader draws a seed from the global generator, even when it does not shuffle.
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        stack.enter_context(torch.inference_mode(False))  # so the results are ordinary tensors
        stack.enter_context(torch.no_grad())
        for kind in ("cpu", "cuda") if gpus else ("cpu",):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.backends.mps.is_available():
            stack.enter_context(torch.random.fork_rng(devices=[0], device_type="mps"))
            stack.enter_context(torch.autocast("mps", enabled=False))
        stack.enter_context(float32_products())
        if any(callable(part) and _module_of(part) is None for part in parts):
            # A plain function hides its modules, so they are switched when it first calls them.
            stack.enter_context(register_module_forward_pre_hook(switch_to_eval))
        try:
            for root in map(_module_of, parts):
                if root is not None:
                    switch_to_eval(root)
            yield
        finally:
            for module, training in modes.items():
                module.training = training


def device_of(part: object) -> torch.device | None:
    """None for a plain function, or for a module without tensors."""
    module = _module_of(part)
    tensors = () if module is None else chain(module.parameters(), module.buffers())
    return next((tensor.device for tensor in tensors), None)


def _module_of(part: object) -> nn.Module | None:
    owner = getattr(part, "__self__", part)
    return owner if isinstance(owner, nn.Module) else None
