"""Models of one architecture, stacked along a leading member axis."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from typing import Any, Generic, Self, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.utils._pytree import tree_map

from infogap.transfers import upload

Model = TypeVar("Model", bound=nn.Module)


class Pack(Generic[Model]):
    """Nothing here reduces over the member axis, so one member's NaN cannot reach another."""

    def __init__(self, models: Sequence[Model], device: torch.device) -> None:
        self._template, self._size = models[0], len(models)
        self._caller = _Caller(deepcopy(models[0]).to(device))
        each = [_named_tensors(model) for model in models]
        self.device = device
        # Fused optimisers pair elements by memory, so weights lie as their gradients will.
        self.tensors = {
            name: upload(torch.stack([it[name].detach() for it in each]).contiguous(), device)
            for name in each[0]
        }
        self.trainable = [name for name, tensor in each[0].items() if tensor.requires_grad]

    def __len__(self) -> int:
        return self._size

    def evaluating(self, weights: dict[str, Tensor]) -> Self:
        """The same models in eval mode, with some of their tensors replaced by these."""
        pack = copy(self)
        pack.tensors, pack._caller = self.tensors | weights, deepcopy(self._caller).eval()
        return pack

    def on_cpu(self) -> Self:
        """The models as they are now. Fetching them together waits less often than one by one."""
        pack = copy(self)
        pack.tensors = {name: tensor.cpu() for name, tensor in self.tensors.items()}
        pack.device, pack._caller = torch.device("cpu"), _Caller(self._template)
        return pack

    @torch.no_grad()
    def member(self, index: int) -> Model:
        """A copy of one member as an ordinary model, in eval mode."""
        model = cast(Model, deepcopy(self._caller.model))
        for name, tensor in _named_tensors(model).items():
            tensor.copy_(self.tensors[name][index])
        return model.eval()

    def map(
        self,
        function: Callable[..., Any],
        tensors: dict[str, Tensor],
        *arguments: Tensor,
        randomness: str = "error",
    ) -> tuple[Any, dict[str, Tensor]]:
        """``function(model, *arguments)`` for each member, with `tensors` as the weights.

        Also returns the buffers that the model assigned anew, for the caller to copy in.

        An argument has a member axis, of length 1 where the members share it. A pack of one does
        without ``vmap``, so it also takes models that ``vmap`` refuses.
        """

        def one(own: dict[str, Tensor], *own_arguments: Tensor) -> Any:
            weights = {f"model.{name}": tensor for name, tensor in own.items()}
            result = functional_call(self._caller, weights, (function, *own_arguments))
            after = {name: weights[f"model.{name}"] for name in own}
            return result, {name: it for name, it in after.items() if it is not own[name]}

        unshared = [argument.squeeze(0) for argument in arguments]
        if len(self) == 1:
            own = {name: tensor.squeeze(0) for name, tensor in tensors.items()}
            return tree_map(lambda result: result.unsqueeze(0), one(own, *unshared))
        axes = [None if len(argument) == 1 else 0 for argument in arguments]
        return vmap(one, in_dims=(0, *axes), randomness=randomness)(tensors, *unshared)


class _Caller(nn.Module):
    """Lets ``functional_call`` run any function of a model, not only its ``forward``."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, function: Callable[..., Any], *arguments: Tensor) -> Any:
        return function(self.model, *arguments)


def _named_tensors(model: nn.Module) -> dict[str, Tensor]:
    return {**dict(model.named_parameters()), **dict(model.named_buffers())}
