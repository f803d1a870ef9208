"""A timm model with its own resizing and normalisation, and without its classifier."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, cast

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from infogap.data.backbones.cache import file_hash
from infogap.data.backbones.hub import CONFIG, WEIGHTS, model_folder
from infogap.data.sources.images import BACKGROUND
from infogap.errors import InputError, describe
from infogap.products import has_fast_bfloat16, on_one_thread
from infogap.seeding import global_state_kept

# Raise this when the same files give other features.
REVISION = 1
CPU = torch.device("cpu")
_IMAGES_AT_ONCE = {"cpu": 16, "cuda": 64}  # on a CPU, more would leave the cache


class Backbone:
    """``size`` replaces the side of the images that the model was trained on."""

    def __init__(self, name: str, size: int | None = None, bfloat16: bool = True) -> None:
        folder = model_folder(name)
        self._bfloat16 = bfloat16
        self.label = folder.name if Path(name).is_dir() else name
        files = [file_hash(folder / file) for file in (CONFIG, WEIGHTS)]
        try:
            with on_one_thread(), global_state_kept(CPU):
                self._build(folder, size)
                self.width = self._run(torch.zeros(1, *self.input_shape)).shape[1]
        except Exception as error:  # timm raises many types
            at = "" if size is None else f" at backbone_size={size}"
            cause = describe(error)[:300]
            raise InputError(f"backbone: timm cannot run {name}{at} ({cause}).") from error
        content = repr([files, self.input_shape, bfloat16, REVISION])
        self.fingerprint = hashlib.sha256(content.encode()).hexdigest()[:16]

    def _build(self, folder: Path, size: int | None) -> None:
        import timm

        config = json.loads((folder / CONFIG).read_bytes())
        is_fixed = config.get("pretrained_cfg", config).get("fixed_input_size")
        options: dict[str, Any] = {"img_size": size} if size and is_fixed else {}
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **options)
        model.eval().requires_grad_(False)
        # Only these, as other models may have buffers of five axes, or rely on their strides.
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv2d):
                layer.to(memory_format=torch.channels_last)
        reading = timm.data.resolve_model_data_config(model)
        channels, *sides = reading["input_size"]
        self.input_shape = (channels, size, size) if size else (channels, *sides)
        steps = timm.data.create_transform(**reading | {"input_size": self.input_shape})
        self._model, self._resize = model, steps.transforms[0]
        self._mean, self._std = (torch.tensor(reading[it])[:, None, None] for it in ("mean", "std"))

    def framed(self, image: Image.Image) -> Image.Image:
        """The image resized and cropped as the model's authors do it."""
        from timm.data.transforms import center_crop_or_pad

        size = list(self.input_shape[1:])
        return cast("Image.Image", center_crop_or_pad(self._resize(image), size, fill=BACKGROUND))

    def check_channels(self, channels: int, subject: str) -> None:
        if channels not in (1, self.input_shape[0]):
            raise InputError(
                f"backbone: {self.label} takes images of {self.input_shape[0]} channels or grey "
                f"ones, but those of {subject} have {channels}."
            )

    def features(self, images: Tensor, is_framed: bool, device: torch.device = CPU) -> Tensor:
        """``[n, width]`` on the CPU, from images that span 0 to 1."""
        from torchvision.transforms.functional import center_crop  # slow to import

        self._model.to(device)
        count, features = _IMAGES_AT_ONCE[device.type], []
        for batch in images.split(count):
            x = ((batch - self._mean) / self._std).to(device)  # which also makes grey into colour
            if not is_framed:
                x = center_crop(self._resize(x), list(self.input_shape[1:]))
            # Every batch is full, so that an image is rounded alike whatever it comes with.
            x = functional.pad(x, (0, 0, 0, 0, 0, 0, 0, count - len(x)))
            features.append(self._run(x)[: len(batch)].cpu())
        if not (joined := torch.cat(features)).isfinite().all():
            raise InputError(f"backbone: {self.label} gave features that are not finite.")
        return joined

    @torch.no_grad()
    def _run(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=self._bfloat16 and has_fast_bfloat16(x.device)):
            return self._model(x.contiguous(memory_format=torch.channels_last)).flatten(1).float()


def load_backbone(settings: Mapping[str, Any]) -> Backbone:
    """Built once in a process, for as long as a local folder's files do not change."""
    name = settings["name"]
    files = (Path(name, file) for file in (CONFIG, WEIGHTS))
    stamps = tuple(file.stat().st_mtime_ns for file in files if file.is_file())
    return _loaded(name, settings.get("size"), settings.get("bfloat16", True), stamps)


@cache
def _loaded(name: str, size: int | None, bfloat16: bool, stamps: object) -> Backbone:
    return Backbone(name, size, bfloat16)


def as_inputs(features: Tensor, squashed: bool) -> Tensor:
    """Each image's features at mean 0 and variance 1, which needs nothing fitted.

    An RBM takes its inputs for probabilities, and learns best where most of them are small.
    """
    standard = functional.layer_norm(features, features.shape[1:])
    return (2 * standard - 2).sigmoid() if squashed else standard
