"""Made-up data in the shapes and files of MNIST and CIFAR-10, for timing without a network."""

import numpy as np
from PIL import Image

from infogap.data.sources.download import data_folder


def paper_data(
    scratch, data_dir=None, cifar10_copy=None, mnist=(60_000, 10_000), cifar10=(10_000, 10_000)
):
    """The overrides that give ``experiment=paper`` its data, and the names of the made-up sets.

    A set is made up in ``scratch``, at these training and test sizes, if it is not at hand.
    """
    given, links, missing = data_folder(data_dir).resolve(), scratch / "data", []
    links.mkdir()
    for found in (*given.glob("MNIST"), *given.glob("cifar-10-*")):
        (links / found.name).symlink_to(found)
    if not any(links.glob("MNIST")):
        missing.append("MNIST")
        write_mnist(links, *mnist)
    if not cifar10_copy and not any(links.glob("cifar-10-*")):
        missing.append("CIFAR-10")
        write_cifar10_copy(cifar10_copy := scratch / "made-up-cifar10", *cifar10)
    return [f"data_dir={links}", *[f"cifar10_copy={cifar10_copy}"] * bool(cifar10_copy)], missing


def images(count, channels, side, seed):
    """Coarse patterns that follow the label in part, under fine noise. uint8 ``[N, H, W, C]``."""
    coarse = side // 4, side // 4, channels
    by_class = np.random.default_rng(0).standard_normal((10, *coarse), np.float32)
    random = np.random.default_rng([1, seed])
    y = random.permutation(count) % 10
    patterns = 0.5 * by_class[y] + random.standard_normal((count, *coarse), np.float32)
    x = (40 * patterns + 112).clip(0, 224).astype(np.uint8).repeat(4, 1).repeat(4, 2)
    return x + random.integers(32, size=x.shape, dtype=np.uint8), y


def write_mnist(data_dir, train, test):
    (folder := data_dir / "MNIST" / "raw").mkdir(parents=True)
    for seed, (part, count) in enumerate({"train": train, "t10k": test}.items()):
        x, y = images(count, 1, 28, seed)
        for name, array in (("images-idx3", x[..., 0]), ("labels-idx1", y.astype(np.uint8))):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4")
            (folder / f"{part}-{name}-ubyte").write_bytes(header.tobytes() + array.tobytes())


def write_cifar10_copy(folder, train, test):
    for seed, (part, count) in enumerate({"train": train, "test": test}.items()):
        for index, (image, label) in enumerate(zip(*images(count, 3, 32, seed), strict=True)):
            (place := folder / part / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(place / f"{index}.png", compress_level=0)
