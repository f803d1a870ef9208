"""What a model that ignores its input achieves."""

import torch
from torch import Tensor

from infogap.domains import check_unmasked
from infogap.errors import InputError


def label_tensor(labels: object) -> Tensor:
    check_unmasked("labels", labels)
    try:
        return torch.as_tensor(labels).detach().cpu()
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"labels must be class indices, not a {type(labels).__name__}.") from None


def as_labels(labels: object, classes: int | None = None) -> Tensor:
    """Checked class indices, as int64 on the CPU."""
    y = label_tensor(labels)
    if y.ndim != 1:
        raise InputError(f"labels must be class indices of shape [samples], not {list(y.shape)}.")
    if y.is_floating_point() and not (y.isfinite() & (y == y.round())).all():
        raise InputError("labels must be class indices, but some are not whole numbers.")
    y = y.long()
    if classes is not None and len(wrong := y[(y < 0) | (y >= classes)]):
        raise InputError(
            f"labels must be in 0..{classes - 1} for {classes} classes, but one is {int(wrong[0])}."
        )
    return y


def class_frequencies(labels: object, classes: int) -> Tensor:
    y = as_labels(labels, classes)
    if not len(y):
        raise InputError("labels is empty.")
    return y.bincount(minlength=classes).double() / len(y)


def baseline_risk(train_labels: object, test_labels: object, classes: int) -> float | None:
    """The risk, on the test labels, of predicting the training set's class frequencies.

    None if a test label never occurs in training, where that risk is infinite.
    """
    train, test = class_frequencies(train_labels, classes), class_frequencies(test_labels, classes)
    risk = -torch.xlogy(test, train).sum()
    return abs(float(risk)) if risk.isfinite() else None
