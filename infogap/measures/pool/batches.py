"""The forms that a batch may take, and how a model is called on each."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from torch import Tensor, nn

from infogap.domains import check_unmasked
from infogap.errors import InputError
from infogap.measures.baseline import label_tensor
from infogap.measures.pool.guard import device_of

_LABEL_KEYS = ("labels", "label")


@dataclass(frozen=True)
class Batch:
    inputs: Any
    labels: Tensor
    """A copy, on the CPU. Its values are checked once the model has shown what they stand for."""
    groups: Any = None
    came_as_dict: bool = False

    @classmethod
    def read(cls, batch: Any, group_key: str | None = None) -> Self:
        """From a pair ``(x, y)``, or from a dict that holds the labels beside the inputs."""
        if not isinstance(batch, Mapping):
            if group_key is not None:
                raise InputError(
                    f"groups={group_key!r} names a key, but the batches are no dicts. "
                    "Pass one group for each sample."
                )
            x, y = split_batch(batch)
            return cls(x, _as_tensor(y))
        inputs, keys = dict(batch), ", ".join(map(repr, batch))
        label_key = next((key for key in _LABEL_KEYS if key in inputs), None)
        if label_key is None:
            raise InputError(f"A dict batch needs the key 'labels' or 'label', but has {keys}.")
        if group_key is not None and group_key not in inputs:
            raise InputError(f"groups={group_key!r} is no key of the batch, which has {keys}.")
        groups = None if group_key is None else inputs.pop(group_key)
        return cls(inputs, _as_tensor(inputs.pop(label_key)), groups, came_as_dict=True)

    def named(self, key: str) -> Any:
        return self.inputs.get(key) if isinstance(self.inputs, Mapping) else None

    def only(self, index: int) -> Self:
        """One sample of a batch whose inputs are a mapping."""
        rows = slice(index, index + 1)
        inputs = {
            key: it[rows] if isinstance(it, Tensor) and it.shape[:1] == (len(self.labels),) else it
            for key, it in self.inputs.items()
        }
        return replace(self, inputs=inputs, labels=self.labels[rows])


def split_batch(batch: Any) -> tuple[Any, Any]:
    if not isinstance(batch, tuple | list) or len(batch) != 2:
        length = f" of {len(batch)}" if isinstance(batch, tuple | list) else ""
        raise InputError(
            f"batches must yield dicts or pairs (x, y), not a {type(batch).__name__}{length}. "
            "For a single batch, pass [(x, y)] or [batch]."
        )
    check_unmasked("x", batch[0])
    return batch[0], batch[1]


def _as_tensor(labels: Any) -> Tensor:
    y = label_tensor(labels).clone()  # a loader may reuse its buffers
    if y.ndim not in (1, 2):
        raise InputError(
            "labels must be class indices of shape [samples] or [samples, tokens], "
            f"not {list(y.shape)}."
        )
    return y


def run_model(model: Callable[..., Any], batch: Batch, *, with_labels: bool = False) -> Any:
    """The model sees the labels only if it must, since its own loss would double the memory."""
    if not _by_keyword(model, batch):
        return model(_moved(batch.inputs, model) if batch.came_as_dict else batch.inputs)
    arguments = dict(batch.inputs)
    if takes_labels(model, batch) and (
        with_labels
        or is_encoder_decoder(model)  # which makes its decoder's input from them
        or _signature(model).parameters["labels"].default is inspect.Parameter.empty
    ):
        arguments["labels"] = batch.labels
    try:
        _signature(model).bind(**arguments)
    except TypeError as error:
        keys = ", ".join(map(repr, arguments))
        raise InputError(f"The encoder cannot take a batch's keys ({keys}): {error}.") from None
    return model(**_moved(arguments, model))


def takes_labels(model: Callable[..., Any], batch: Batch) -> bool:
    return _by_keyword(model, batch) and "labels" in _signature(model).parameters


def is_encoder_decoder(model: object) -> bool:
    return getattr(getattr(model, "config", None), "is_encoder_decoder", False) is True


def _by_keyword(model: Callable[..., Any], batch: Batch) -> bool:
    """Otherwise the model gets a mapping whole, as its one argument."""
    if not isinstance(batch.inputs, Mapping):
        return False
    parameters = _signature(model).parameters
    named = parameters.keys() & batch.inputs.keys()
    if not batch.came_as_dict:
        return bool(named) and len(parameters) > 1
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return bool(named) or all(it.kind in variable for it in parameters.values())


def _signature(model: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(model.forward if isinstance(model, nn.Module) else model)


def _moved(values: Mapping[str, Any], model: object) -> dict[str, Any]:
    device = device_of(model)
    return {key: it.to(device) if isinstance(it, Tensor) else it for key, it in values.items()}
