"""The MNIST digits that the two neural studies train on."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from infogap.errors import InputError

Dataset = Literal["auto", "mnist_sample", "mnist"]

_SAMPLES_OF_A_DIGIT = 500  # in mnist_sample
_LEAST_OF_A_DIGIT = 6313  # in all of MNIST, of the digit 5


def choose_dataset(dataset: Dataset, digits: Sequence[int], needed: int) -> str:
    """``auto`` is the sample that needs no download, wherever that is large enough."""
    sample, whole = len(digits) * _SAMPLES_OF_A_DIGIT, len(digits) * _LEAST_OF_A_DIGIT
    if needed > whole:
        raise InputError(f"This needs {needed:,} different images, but the limit is {whole:,}.")
    if dataset == "mnist_sample" and needed > sample:
        raise InputError(
            f"This needs {needed:,} different images, but mnist_sample has {sample:,} of these "
            "digits. Use study.dataset=mnist."
        )
    if dataset == "auto":
        return "mnist_sample" if needed <= sample else "mnist"
    return dataset


def read_digits(
    dataset: str, digits: Sequence[int], data_dir: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Every image of these digits, in [0, 1], and the position of its digit among them."""
    from infogap.data.sources.published import read_mnist, read_mnist_sample

    source = read_mnist(data_dir) if dataset == "mnist" else read_mnist_sample()
    parts = [part for part in (source.train, source.test) if part is not None]
    matches = np.concatenate([part.y for part in parts]).astype(int)[:, None] == digits
    kept = matches.any(1)
    images = np.concatenate([part.x for part in parts])[kept]
    return images.astype(np.float32) / 255, matches[kept].argmax(1)
