"""The built-in shifts. Each takes a whole batch, and draws for each sample from ``generator``.

Images are ``[n, channels, height, width]`` in [0, 1]. No shift changes its input in place.
"""

import math

import torch
from torch import Generator, Tensor
from torch.nn import functional


def clean(x: Tensor, generator: Generator) -> Tensor:
    return x


def rotate(x: Tensor, strength: float, generator: Generator) -> Tensor:
    """Turn by an angle uniform on ±``strength`` degrees."""
    angle = _uniform(len(x), generator) * math.radians(strength)
    return _resample(x, angle.cos(), angle.sin()) if strength else x


def translate(x: Tensor, strength: float, generator: Generator) -> Tensor:
    """Move by whole pixels, uniform on ±``strength`` for each axis, and fill with black."""
    count, _, height, width = x.shape
    reach = int(strength)
    steps = (torch.rand(2, count, generator=generator) * (2 * reach + 1)).long() - reach
    down, across = min(reach, height), min(reach, width)
    padded = functional.pad(x, (across, across, down, down))
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)
    top, left = down - steps[0].clamp(-down, down), across - steps[1].clamp(-across, across)
    return windows[torch.arange(count), :, top, left]


def rotate_translate(
    x: Tensor, strength: float, generator: Generator, degrees: float = 45, pixels: float = 5
) -> Tensor:
    """The paper's shift, with both of its ranges multiplied by ``strength``."""
    turned = rotate(x, strength * degrees, generator)
    return translate(turned, math.floor(strength * pixels + 0.5), generator)


def scale(x: Tensor, strength: float, generator: Generator) -> Tensor:
    """Zoom by a factor from 1 / (1 + ``strength``) to 1 + ``strength``, uniform in its log."""
    factor = (1 + strength) ** _uniform(len(x), generator)
    return _resample(x, 1 / factor, torch.zeros_like(factor)) if strength else x


def noise(x: Tensor, strength: float, generator: Generator) -> Tensor:
    """Add Gaussian noise with the standard deviation ``strength``. Pixels then saturate."""
    noisy = torch.randn(x.shape, generator=generator).mul_(strength).add_(x)
    return noisy.clamp_(x.clamp(max=0), x.clamp(min=1)) if x.ndim == 4 else noisy


def blur(x: Tensor, strength: float, generator: Generator) -> Tensor:
    """A Gaussian blur whose standard deviation is ``strength`` pixels."""

    def weights(size: int) -> Tensor:
        distance = torch.arange(size)[:, None] - torch.arange(size)
        # Rows sum to 1, so borders do not darken. Tiny weights would be slow subnormal numbers.
        kernel = (-0.5 * (distance.double() / strength) ** 2).softmax(1)
        return kernel.where(kernel > 1e-12, 0)

    if not strength:
        return x
    # In float64, because a process may have allowed float32 products to round coarsely.
    return (weights(x.shape[2]) @ (x.double() @ weights(x.shape[3]).T)).to(x.dtype)


def contrast(x: Tensor, strength: float, generator: Generator) -> Tensor:
    """Move each pixel the share ``strength`` of the way to its image's mean."""
    return x.lerp(x.mean((1, 2, 3), keepdim=True), strength)


def occlusion(x: Tensor, strength: float, generator: Generator) -> Tensor:
    """Black out a rectangle, placed at random, that covers the share ``strength`` of the image."""

    def covered(size: int) -> Tensor:
        side = round(size * math.sqrt(strength))
        start = (torch.rand(len(x), 1, generator=generator) * (size - side + 1)).long()
        return (torch.arange(size) >= start) & (torch.arange(size) < start + side)

    rows, columns = covered(x.shape[2]), covered(x.shape[3])
    return x.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 0)


def class_balance(y: Tensor, strength: float, generator: Generator) -> Tensor:
    """The samples to keep, so that the first class gains ``strength``-fold on the last.

    The share that is kept changes geometrically from class to class. No sample is repeated,
    because copies would make the test set look larger than it is.
    """
    order, classes = torch.randperm(len(y), generator=generator), y.unique()
    shares = strength ** -torch.linspace(0, 1, len(classes), dtype=torch.float64)
    kept = []
    for label, share in zip(classes, (shares / shares.max()).tolist(), strict=True):
        members = order[y[order] == label]
        kept.append(members[: max(1, round(share * len(members)))])
    return torch.cat(kept).sort().values


def _uniform(count: int, generator: Generator) -> Tensor:
    return 2 * torch.rand(count, generator=generator) - 1


def _resample(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Read each image at [[cos, -sin], [sin, cos]] times the offset from its centre; bilinear."""
    count, _, height, width = x.shape
    across = (2 * torch.arange(width) + 1 - width).expand(height, width)
    down = (2 * torch.arange(height) + 1 - height)[:, None].expand(height, width)
    with_cos = torch.stack([across / width, down / height], -1).flatten()
    with_sin = torch.stack([-down / width, across / height], -1).flatten()
    grid = torch.outer(cos, with_cos).addcmul_(sin[:, None], with_sin)
    return functional.grid_sample(x, grid.view(count, height, width, 2), align_corners=False)
