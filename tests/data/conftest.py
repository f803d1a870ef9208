import socket
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from torchvision import datasets

from infogap.data.module import ShiftedData
from infogap.data.spec import DataSpec

CONF = Path(__file__).parents[2] / "conf"
DATASETS, SHIFTS = (
    {file.stem: yaml.safe_load(file.read_text("utf-8")) for file in (CONF / group).glob("*.yaml")}
    for group in ("dataset", "shift")
)


@pytest.fixture(autouse=True)
def no_real_mirror(monkeypatch):
    """Leaves torchvision no real address, and fails a test that looks up any host but this one."""
    monkeypatch.setattr(datasets.MNIST, "mirrors", ["unreachable:mnist/"])
    monkeypatch.setattr(datasets.FashionMNIST, "mirrors", ["unreachable:fashion/"])
    monkeypatch.setattr(datasets.CIFAR10, "url", "unreachable:cifar")
    monkeypatch.setattr("urllib.request._opener", None)
    monkeypatch.setenv("no_proxy", "*")
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"A test tried to reach {host}.")  # no `except Exception` catches this
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def definitions():
    return dict(SHIFTS)


@pytest.fixture
def spec(definitions):
    def make(name, path=None, dataset=None, **settings):
        entries = {**DATASETS.get(name, {}), **(dataset or {})}
        if path is not None:
            entries["path"] = str(path)
        return DataSpec(name, entries, shift_definitions=definitions, **settings)

    return make


@pytest.fixture
def load(spec):
    def make(*arguments, **settings):
        data = ShiftedData(spec(*arguments, **settings))
        data.setup()
        return data

    return make


@pytest.fixture
def npz(tmp_path):
    def write(name="data.npz", **arrays):
        np.savez(tmp_path / name, **arrays)
        return tmp_path / name

    return write


@pytest.fixture
def save_image():
    def save(path, pixels, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
        image.save(path, **options)
        return path

    return save


@pytest.fixture
def image_folder(tmp_path, save_image):
    def write(name="pets", classes=("cat", "dog"), count=10, shape=(8, 8, 3), stem="{}"):
        random = np.random.default_rng(list(name.encode()))
        for label in classes:
            for index in range(count):
                pixels = random.integers(0, 256, shape, dtype=np.uint8)
                save_image(tmp_path / name / label / f"{stem.format(index)}.png", pixels)
        return tmp_path / name

    return write
