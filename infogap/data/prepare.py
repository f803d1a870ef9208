"""New raw data as the inputs of a trained model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from infogap.data.backbones.features import BLOCK
from infogap.data.backbones.network import as_inputs, load_backbone
from infogap.data.scaling import Scaling, TableScaling, described_scaling
from infogap.data.sources import images
from infogap.data.sources.arrays import in_shape
from infogap.data.sources.table import TableFormat, read_new_inputs
from infogap.errors import InputError

Description = Mapping[str, Any]
"""Plain values, as stored in JSON."""
Raw = str | Path | Sequence[str | Path] | ArrayLike


def prepare(description: Description, data: Raw) -> torch.Tensor:
    """Read and scale new data exactly as a model's training data were.

    Args:
        description: A loaded model's `data_description`, or `ShiftedData.description()`.
        data: For a table, a file or a DataFrame, with or without the label. For images, a file or
            a list of files. For images and arrays, also an array on the training data's scale.

    Returns:
        The model's inputs. If it was trained behind a backbone, they are that backbone's features.

    Examples:
        >>> model = infogap.load("outputs/trial", "vae-73f255cb4baf")
        >>> prepare(model.data_description, pd.read_csv("new.csv")).shape
        torch.Size([5, 9])
    """
    scaling, reading = described_scaling(description), description["reading"]
    if isinstance(scaling, TableScaling) and "label" in reading:
        x = read_new_inputs(data, scaling.columns, TableFormat(**reading))
    elif isinstance(scaling, TableScaling):
        x = in_shape(np.asarray(data), (len(scaling.columns),), "The array")
    elif "backbone" in description:
        return _features(data, description["backbone"], scaling, reading)
    else:
        x = _read_images(data, tuple(description["input_shape"]), reading)
    return torch.from_numpy(scaling(x))


def _features(
    data: Any, stored: Mapping[str, Any], scaling: Scaling, reading: Mapping[str, Any]
) -> torch.Tensor:
    backbone = load_backbone(stored)
    if backbone.fingerprint != stored["fingerprint"]:
        raise InputError(f"The backbone {stored['name']} has changed since the model was trained.")
    frame, shape = backbone.framed if stored["is_framed"] else None, tuple(stored["image_shape"])
    samples = _files(data) or in_shape(np.asarray(data), shape, "The array")
    features = [torch.empty(0, backbone.width)]
    for start in range(0, len(samples), BLOCK):
        x = samples[start : start + BLOCK]
        x = x if isinstance(x, np.ndarray) else _read_images(x, shape, reading, frame)
        features.append(backbone.features(torch.from_numpy(scaling(x)), stored["is_framed"]))
    return as_inputs(torch.cat(features), stored["squashed"])


def _files(data: Any) -> list[str]:
    """Empty, unless ``data`` is a file or a list of files."""
    files = [data] if isinstance(data, str | Path) else data
    are_files = isinstance(files, list | tuple) and files and isinstance(files[0], str | Path)
    return list(map(str, files)) if are_files else []


def _read_images(
    data: Any, shape: tuple[int, ...], reading: Mapping[str, Any], frame: images.Frame | None = None
) -> np.ndarray:
    if not (files := _files(data)):
        return in_shape(np.asarray(data), shape, "The array")
    if "depth" not in reading:
        raise InputError("This model was trained on arrays. Give an array on the same scale.")
    to = images.ImageFormat(**reading)
    return images.decode(images.scan(files), to, "The list of images", frame)
