"""Reading and shifting data, beside torchvision's ImageFolder and transforms, and pandas."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from infogap.data import shifts
from infogap.data.sources.folder import read_folder
from infogap.data.sources.table import read_table

Case = tuple[str, Callable[[], object], str, Callable[[], object]]


def folder_case(root: Path, count: int, height: int, width: int) -> Case:
    random = np.random.default_rng(0)
    for index in range(count):
        coarse = random.integers(0, 256, (height // 8, width // 8, 3), dtype=np.uint8)
        file = root / str(index % 10) / f"{index}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(coarse).resize((width, height)).save(file)
    size = [min(height, 48), min(width, 64)]
    resize = [] if size == [height, width] else [v2.Resize(size)]
    transform = v2.Compose([*resize, v2.PILToTensor()])
    return (
        f"{count:,} JPEGs of {height}×{width}",
        partial(read_folder, str(root), size),
        "ImageFolder",
        lambda: torch.stack([image for image, _ in ImageFolder(root, transform)]),
    )


def table_case(file: Path, rows: int, columns: int, **dialect: str) -> Case:
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, columns)).round(5)).add_prefix("x")
    words = pd.DataFrame(random.choice(list("abc"), (rows, 2)), columns=["ward", "y"])
    numbers.join(words).to_csv(file, index=False, **dialect)

    def with_pandas() -> object:  # which is told the dialect, and checks nothing
        table = pd.read_csv(file, **dialect)
        return table.pop("y").factorize(), pd.get_dummies(table).to_numpy(np.float64)

    name = f"CSV of {rows:,}×{columns:,}{', decimal commas' if dialect else ''}"
    return name, partial(read_table, str(file), "y"), "pandas", with_pandas


def shift_case(name: str, strength: float, transform: Callable, count: int) -> Case:
    x, shift = torch.rand(count, 1, 28, 28), getattr(shifts, name)
    return (
        f"{name} on {count:,} images of 28×28",
        lambda: [shift(batch, strength, torch.Generator()) for batch in x.split(1_000)],
        "per-image transforms",
        lambda: torch.stack([transform(image) for image in x]),
    )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sample counts")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run is reported")
    options = parser.parse_args()

    def scaled(count: int) -> int:
        return max(20, round(count * options.scale))

    bilinear = v2.InterpolationMode.BILINEAR
    affine = v2.RandomAffine(45, (5 / 28, 5 / 28), interpolation=bilinear)
    erase = v2.RandomErasing(1, (0.25, 0.25), (1, 1))
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        cases = [
            folder_case(root / "small", scaled(10_000), 32, 32),
            folder_case(root / "photos", scaled(200), 768, 1024),
            table_case(root / "long.csv", scaled(100_000), 30),
            table_case(root / "commas.csv", scaled(100_000), 30, sep=";", decimal=","),
            table_case(root / "wide.csv", scaled(300), 10_000),
            shift_case("rotate_translate", 1, affine, scaled(10_000)),
            shift_case("blur", 1, v2.GaussianBlur(7, 1), scaled(10_000)),
            shift_case("occlusion", 0.25, erase, scaled(10_000)),
        ]
        print("| Task | infogap | Alternative | Its time | Ratio |\n|---|---|---|---|---|")
        for name, ours, rival, theirs in cases:
            runs = [(seconds(ours), seconds(theirs)) for _ in range(options.repeats)]
            own, other = np.min(runs, axis=0)
            print(f"| {name} | {own:.3f} s | {rival} | {other:.3f} s | {other / own:.1f}× |")


if __name__ == "__main__":
    main()
