"""A sweep of 11 λ on MNIST, end to end, beside plain Lightning and tuned loops."""

import argparse
import logging
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import _baselines as baselines
import torch
from _timing import sweep, timed
from omegaconf import OmegaConf

from infogap.cli.configs import CONF_DIR
from infogap.data.module import ShiftedData
from infogap.data.spec import DataSpec

BASELINES = {
    "plain Lightning": baselines.plain_lightning,
    "tuned loop": baselines.tuned_loop,
    "tuned loop, autocast": partial(baselines.tuned_loop, autocast=True),
}


def read_sets(name, data_dir, device, **sizes):
    def read(path):
        return OmegaConf.to_container(OmegaConf.load(path))

    shifts = {path.stem: read(path) for path in (CONF_DIR / "shift").glob("*.yaml")}
    dataset = read(CONF_DIR / "dataset" / f"{name}.yaml")
    spec = DataSpec(name, dataset, shift_definitions=shifts, data_dir=data_dir, **sizes)
    data = ShiftedData(spec)
    data.setup()
    x, y, _ = data.training_set([0])
    tests = [[torch.cat(part) for part in zip(*it, strict=True)] for it in data.test_dataloader()]
    return [(x.flatten(1).to(device), y.to(device)) for x, y in [(x, y), *tests]]


def baseline_seconds(train, encoder, sets, options):
    """One model's training, scaled from ``--baseline-epochs``, and its measuring."""
    (x, y), tests = sets[0], sets[1:]
    train(baselines.MODELS[encoder](784, 10).to(x.device), x, y, 1e-3, 1)  # warm-up
    model, started = baselines.MODELS[encoder](784, 10).to(x.device), time.perf_counter()
    train(model, x, y, 1e-3, options.baseline_epochs)
    float(model.decoder.bias[0].detach())  # waits for a GPU
    trained = time.perf_counter()
    (risk, _, _), _ = (baselines.measure(model, *test) for test in tests)
    scale = options.epochs / options.baseline_epochs
    return (trained - started) * scale + time.perf_counter() - trained, risk


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--dataset", default="mnist", choices=["mnist", "fashion_mnist"])
    parser.add_argument("--baselines", type=int, default=3, help="1 for plain Lightning alone")
    parser.add_argument("--encoders", default="vae,lognormal,rbm")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--baseline-epochs", type=int, default=200, help="timed, then scaled")
    parser.add_argument("--keep", type=Path, help="an empty folder for the sweeps' results")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    sets = read_sets(
        options.dataset, options.data_dir, "cuda" if torch.cuda.is_available() else "cpu"
    )
    start_up, _ = timed("-c", "import torch, torchvision")
    print("A baseline's time is its imports and 11 times one model. Ours is the whole command.")
    for encoder in options.encoders.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            ours, _ = sweep(
                *(f"encoder={encoder}", "lambda=log:1e-5:1:11", f"epochs={options.epochs}"),
                *(f"dataset={options.dataset}", f"data_dir={options.data_dir or 'null'}"),
                *(
                    f"precision={options.precision}",
                    f"output_dir={(options.keep or Path(scratch)) / encoder}",
                ),
            )
        print(f"{encoder:10} {'infogap':22}{ours:7.0f} s", flush=True)
        for name, train in [*BASELINES.items()][: options.baselines]:
            each, risk = baseline_seconds(train, encoder, sets, options)
            total = start_up + 11 * each
            print(
                f"{'':10} {name:22}{total:7.0f} s {total / ours:5.1f}×  (risk {risk:.2f})",
                flush=True,
            )


if __name__ == "__main__":
    main()
