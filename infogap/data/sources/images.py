"""Image files as arrays of one size, one colour mode and one scale."""

import contextlib
import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from infogap.data import limits
from infogap.errors import InputError

# Formats that Pillow decodes itself. EPS, for one, would start another program.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")
SUFFIXES = frozenset(
    suffix for suffix, format in Image.registered_extensions().items() if format in FORMATS
)
LARGEST_DEFAULT_SIDE = 64
BACKGROUND = 128  # grey, because ink on a transparent ground may be black or white
_EARLY_BYTES = 2**28
_ADVICE = "Set a smaller dataset.image_size."

Frame = Callable[[Image.Image], Image.Image]


@dataclass(frozen=True)
class ImageFormat:
    """What every image is converted to. A ``depth`` of 32 bits has no fixed scale."""

    channels: int
    height: int
    width: int
    depth: int = 8


@dataclass(frozen=True)
class Scanned:
    """A file's own format, and its pixels if it is so small that a second opening costs more."""

    file: str
    format: ImageFormat
    pixels: np.ndarray | None = None
    transparent: bool = False


def scan(files: Sequence[str]) -> list[Scanned]:
    """Read every header, so that sizes are checked before the memory is taken."""
    scanned, room = [], _EARLY_BYTES
    with _without_warnings():
        for file in files:
            with _opened(file) as image:
                own, pixels = _own_format(image), None
                if max(image.size) <= LARGEST_DEFAULT_SIDE and room > 0:
                    pixels = _pixels(image, own)
                    room -= pixels.nbytes
                scanned.append(Scanned(file, own, pixels, image.has_transparency_data))
    return scanned


def common_format(scanned: Sequence[Scanned], size: int | Sequence[int] | None) -> ImageFormat:
    formats = Counter(image.format for image in scanned)
    if size is None:
        height, width = np.median([(it.format.height, it.format.width) for it in scanned], axis=0)
        shrink = min(1, LARGEST_DEFAULT_SIDE / max(height, width))
        size = max(1, round(height * shrink)), max(1, round(width * shrink))
    height, width = (size, size) if isinstance(size, int) else size
    return ImageFormat(
        max(it.channels for it in formats), height, width, max(it.depth for it in formats)
    )


def decode(
    scanned: Sequence[Scanned], to: ImageFormat, subject: object, frame: Frame | None = None
) -> np.ndarray:
    """The images as ``[n, channels, height, width]``: uint8 at a depth of 8, or else float32.

    ``frame`` brings an image to that size. Without one it is stretched.
    """
    shape = to.channels, to.height, to.width
    limits.check_size(subject, len(scanned), math.prod(shape), _ADVICE)
    x = np.empty((len(scanned), *shape), dtype=np.uint8 if to.depth == 8 else np.float32)
    pending = []
    for position, image in enumerate(scanned):
        if (image.format.depth == 32) != (to.depth == 32):
            raise InputError(
                f"{image.file}: 32-bit images have no fixed scale, so they cannot be mixed with "
                "8-bit or 16-bit ones. Save all at one depth."
            )
        if image.pixels is not None and image.format == to and not frame:
            x[position] = image.pixels
        else:
            pending.append(position)

    def fill(positions: Sequence[int]) -> None:
        for position in positions:
            with _opened(scanned[position].file) as image:
                x[position] = _pixels(image, to, frame)

    with _without_warnings():
        _in_threads(fill, pending)
    return x


def conversion_notes(
    scanned: Sequence[Scanned], to: ImageFormat, frame: Frame | None = None
) -> list[str]:
    how = "and cropped for the backbone" if frame else "(dataset.image_size)"
    changes = {
        f"resized to {to.height}×{to.width} {how}": sum(
            (it.format.height, it.format.width) != (to.height, to.width) for it in scanned
        ),
        f"converted to {'colour' if to.channels == 3 else 'grey'}": sum(
            it.format.channels != to.channels for it in scanned
        ),
        f"converted to {to.depth} bits": sum(it.format.depth != to.depth for it in scanned),
        "laid on grey where transparent": sum(it.transparent for it in scanned),
    }
    return [
        f"{count:,} of {len(scanned):,} images were {change}."
        for change, count in changes.items()
        if count
    ]


@contextlib.contextmanager
def _opened(file: str) -> Iterator[Image.Image]:
    try:
        # Given a name, Pillow maps the file to memory, which garbles a rotated TIFF.
        with open(file, "rb") as stream, Image.open(stream, formats=FORMATS) as image:  # noqa: PTH123
            limits.check_limit(file, math.prod(image.size), limits.MAX_IMAGE_PIXELS, "pixels")
            # A phone's JPEG (MPO) may carry a preview as a second frame.
            if image.format != "MPO" and getattr(image, "is_animated", False):
                raise InputError(f"{file} has several frames. Save the one to use by itself.")
            if _depth(image) == 8 and (bits := _stored_bits(image, stream)) > 8:
                raise InputError(
                    f"{file} has {bits} bits a channel, and reading it would keep only the top 8. "
                    "Save it as grey with no transparency, or stretch its levels and save it at 8 "
                    "bits. To keep every level in colour, use an .npz file with dataset=arrays."
                )
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{file} is past the limit of {limits.MAX_IMAGE_PIXELS:,} pixels."
        ) from error
    except Exception as error:  # Pillow's decoders raise many types
        cause = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(
            f"Cannot read the image {file} ({cause}). Replace or remove it."
        ) from error


def _own_format(image: Image.Image) -> ImageFormat:
    width, height = image.size
    if image.format != "TIFF" and _orientation(image) > 4:  # Pillow has turned a TIFF's size
        width, height = height, width
    return ImageFormat(1 if _is_grey(image) else 3, height, width, _depth(image))


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1


def _is_grey(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return Image.getmodebase(image.mode) == "L"


def _depth(image: Image.Image) -> int:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        return 16
    return 32 if image.mode in ("I", "F") else 8


def _stored_bits(image: Any, stream: IO[bytes]) -> int:
    """The bits of a channel in the file. Pillow's colour modes have 8, whatever the file has."""
    if image.format == "TIFF":
        return int(np.max(image.tag_v2.get(ExifTags.Base.BitsPerSample, 1)))
    if image.format == "PNG":
        return 16 if ";16" in image.tile[0][3] else 8  # the decoder's mode, such as RGB;16B
    if image.format == "PPM" and isinstance(decoding := image.tile[0][3], tuple):
        return int(decoding[-1]).bit_length()  # the largest value
    if image.format == "JPEG2000":
        stream.seek(0)
        # The codestream starts with the SIZ segment, which gives each channel's bits less one.
        sizes = stream.read().partition(b"\xff\x4f\xff\x51")[2]
        channels = int.from_bytes(sizes[36:38])
        return max(size & 0x7F for size in sizes[38 : 38 + 3 * channels : 3]) + 1
    return 8


def _pixels(image: Image.Image, to: ImageFormat, frame: Frame | None = None) -> np.ndarray:
    depth, mode = _depth(image), "RGB" if to.channels == 3 else "L"
    # A JPEG decodes far faster at a fraction of its size. Twice the target keeps the quality.
    side = 2 * max(to.height, to.width)
    if min(image.size) >= 2 * side:
        image.draft(None, (side, side))
    if _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    if depth > 8:
        image = Image.fromarray(np.asarray(image, dtype=np.float32))
    elif image.has_transparency_data:
        ground = Image.new("RGBA", image.size, (BACKGROUND, BACKGROUND, BACKGROUND, 255))
        image = Image.alpha_composite(ground, image.convert("RGBA")).convert(mode)
    elif image.mode != mode:
        image = image.convert(mode)
    if frame:
        image = frame(image)
    elif image.size != (to.width, to.height):
        image = image.resize((to.width, to.height), Image.Resampling.BILINEAR)
    pixels = np.asarray(image)
    if depth != to.depth:  # 255 * 257 is 65,535
        pixels = pixels * np.float32(257) if depth == 8 else (pixels / 257).round()
    return pixels.transpose(2, 0, 1) if pixels.ndim == 3 else pixels[None]


def _without_warnings() -> Any:
    """Pillow warns of odd metadata and of large images, which have a limit of their own here."""
    return warnings.catch_warnings(action="ignore")


def _in_threads(work: Callable[[Sequence[int]], None], items: Sequence[int]) -> None:
    """Pillow decodes without the interpreter's lock. No thread outlives the call."""
    import joblib  # which a table's readers should not wait for

    chunks = [items[start : start + 16] for start in range(0, len(items), 16)]
    pool = ThreadPoolExecutor(min(joblib.cpu_count(), 8))
    try:
        list(pool.map(work, chunks))
    finally:
        pool.shutdown(cancel_futures=True)
