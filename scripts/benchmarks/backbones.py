"""A backbone's speed beside a plain loop, a sweep's accuracy beside a probe, and its memory."""

import argparse
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from _timing import sweep
from huggingface_hub.constants import HF_HOME
from PIL import Image
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torchvision.datasets import ImageFolder

import infogap
from infogap.data.backbones.hub import model_folder
from infogap.data.backbones.network import CPU, load_backbone
from infogap.data.module import ShiftedData
from infogap.data.spec import DataSpec
from infogap.engine.host import dedicate_process

READERS = "infogap.data.sources."
CLEAN = {
    "shifts": ["clean"],
    "shift_definitions": {"clean": {"_target_": "infogap.data.shifts.clean"}},
}


def write_photographs(root: Path, count: int) -> None:
    """Distinct JPEGs of 375×500 and 500×375."""
    random = np.random.default_rng(0)
    grounds = [
        np.array(Image.fromarray(random.integers(0, 256, (25, 33, 3), np.uint8)).resize(size))
        for size in [(500, 375), (375, 500)] * 5
    ]
    for index in range(count):
        pixels = grounds[index % 10].copy()
        pixels[150:230, 150:230] = random.integers(0, 256, (80, 80, 3), np.uint8)
        (root / str(index % 10)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / str(index % 10) / f"{index}.jpg")


def plain_loop(name: str, size: int | None):
    """From image files to float32 features, as timm's manual does it, 32 at a time."""
    options = {"img_size": size} if size and "vit" in name else {}
    model = timm.create_model(
        f"local-dir:{model_folder(name)}", pretrained=True, num_classes=0, **options
    )
    reading = timm.data.resolve_model_data_config(model.eval())
    transform = timm.data.create_transform(
        **reading | ({"input_size": (3, size, size)} if size else {})
    )

    @torch.inference_mode()
    def features(files: list) -> np.ndarray:
        images = [transform(Image.open(file).convert("RGB")) for file in files]
        return model(torch.stack(images)).numpy()

    return lambda files: np.concatenate(
        [features(files[i : i + 32]) for i in range(0, len(files), 32)]
    )


def speed(options: argparse.Namespace, home: Path) -> None:
    """On one core, from files to features. Ours includes finding copies, and the cache."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    dedicate_process(threads=1)
    write_photographs(home / "photos", count := options.count or 200)
    files = [file for file, _ in ImageFolder(home / "photos").samples]
    plain = plain_loop(options.backbone, options.size)
    plain(files[:8])
    started = time.process_time()
    plain(files)
    theirs = (time.process_time() - started) / count
    print(f"| A plain float32 loop | {1000 * theirs:.1f} ms | |")
    rows = {"precision=auto": True, "precision=32": False, "A later sweep, from the cache": False}
    for number, (row, bfloat16) in enumerate(rows.items()):
        photos = shutil.copytree(home / "photos", home / str(number))  # which no process has read
        backbone = {"name": options.backbone, "size": options.size, "bfloat16": bfloat16}
        load_backbone(backbone).features(torch.rand(8, 3, 32, 32), is_framed=False)
        dataset = {"_target_": READERS + "folder.read_folder", "path": str(photos)}
        data = ShiftedData(DataSpec("folder", dataset, backbone=backbone, **CLEAN))
        started = time.process_time()
        data.setup()
        data.features.refresh()
        for block in data.blocks([0]):
            data.features.compute(block, CPU)
        ours = (time.process_time() - started) / count
        print(f"| {row} | {1000 * ours:.2f} ms | {theirs / ours:.1f}× |")


def accuracy(options: argparse.Namespace, home: Path) -> None:
    """The probe gets the same samples, in float32, and picks its penalty by the validation set."""
    count, root = options.count or 2000, options.cifar10_copy
    sizes = {"train_size": count, "test_size": count, "val_size": count // 4}
    given = sizes | {"backbone": options.backbone, "backbone_size": options.size or "null"}
    given |= {
        "dataset": "cifar10",
        "cifar10_copy": root,
        "shifts": "[clean]",
        "output_dir": home / "out",
    }
    sweep(*(f"{key}={value}" for key, value in given.items()), f"encoder={options.encoders}")
    print(infogap.read_results(home / "out")[["encoder", "accuracy", "risk", "mi_bound"]])
    dataset = {"_target_": READERS + "published.read_cifar10"}
    data = ShiftedData(DataSpec("cifar10", dataset, cifar10_copy=root, **sizes, **CLEAN))
    data.setup()
    names = (
        data.training_samples(0),
        data.val_dataloader().test_set.samples,
        data.test_sets[0].samples,
    )
    plain = plain_loop(options.backbone, options.size)
    train, val, test = (
        (plain([Path(root, it) for it in part]), [Path(it).parent.name for it in part])
        for part in names
    )
    scale = StandardScaler().fit(train[0]).transform
    rows = []
    for penalty in (0.001, 0.003, 0.01, 0.03, 0.1, 1):
        probe = LogisticRegression(C=penalty, max_iter=500).fit(scale(train[0]), train[1])
        rows.append((penalty, *(probe.score(scale(x), y) for x, y in (val, test))))
    print(pd.DataFrame(rows, columns=["C", "validation", "test"]))


def memory(options: argparse.Namespace, home: Path) -> None:
    write_photographs(home / "photos", count := options.count or 20_000)
    backbone = options.backbone
    if backbone == "tiny":  # as many pixels in and features out as ResNet-18, for far less work
        backbone, arguments = (
            home / "tiny",
            {
                "patch_size": 32,
                "embed_dim": 512,
                "depth": 0,
                "img_size": 224,
                "num_heads": 4,
                "global_pool": "avg",
            },
        )
        model = timm.create_model("test_vit", **arguments)
        reading = model.pretrained_cfg | {"input_size": [3, 224, 224]}
        backbone.mkdir()
        config = {"architecture": "test_vit", "pretrained_cfg": reading, "model_args": arguments}
        (backbone / "config.json").write_text(json.dumps(config))
        save_file(model.state_dict(), backbone / "model.safetensors")
    given = "dataset=folder", f"dataset.path={home / 'photos'}", f"backbone={backbone}", "epochs=2"
    seconds, peak = sweep(*given, f"output_dir={home / 'out'}", memory=True)
    print(f"{count:,} photographs: {seconds:.0f} s, {peak:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "accuracy", "memory"])
    parser.add_argument("--backbone", default="timm/resnet18.a1_in1k", help="for memory, also tiny")
    parser.add_argument("--size", type=int, help="backbone_size, for speed and accuracy")
    parser.add_argument("--count", type=int, help="of images")
    parser.add_argument("--cifar10-copy", help="an image folder, which accuracy needs")
    parser.add_argument("--encoders", default="vae,lognormal,rbm")
    options = parser.parse_args()
    if options.what == "accuracy" and not options.cifar10_copy:
        parser.error("accuracy needs --cifar10-copy")
    with tempfile.TemporaryDirectory() as folder:
        if options.what != "accuracy":  # an empty cache of features, and the usual one of models
            os.environ["HF_HOME"] = HF_HOME
            os.environ["XDG_CACHE_HOME"] = folder
        {"speed": speed, "accuracy": accuracy, "memory": memory}[options.what](
            options, Path(folder)
        )


if __name__ == "__main__":
    main()
