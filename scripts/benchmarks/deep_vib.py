"""One large model, Deep VIB on all of MNIST, beside plain Lightning with the same recipe."""

import argparse
import logging
import tempfile
import time
import warnings

import _baselines as baselines
import torch
from _timing import timed
from sweep import read_sets

EPOCHS = 200
# Ours is timed at both lengths, and the difference gives an epoch. Both compile Adam.
SHORT, LONG = 6, 12


def ours(epochs, data_dir):
    """The whole command, with its measures and its report."""
    with tempfile.TemporaryDirectory() as folder:
        keys = f"epochs={epochs}", f"data_dir={data_dir or 'null'}", f"output_dir={folder}"
        return timed("-m", "infogap.run", "experiment=deep_vib", "encoder=vae", *keys)[0]


def lightning(epochs, data_dir):
    """Seconds for its imports and the paper's measures, and for an epoch."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    (x, y), test, *_ = read_sets("mnist", data_dir, device, train_size="all", val_size=0)
    model = baselines.DeepVIB(784, 10).to(device)
    baselines.deep_vib_in_lightning(model, x[:2000], y[:2000], 1e-3, 1)  # warm-up
    started = time.perf_counter()
    baselines.deep_vib_in_lightning(model, x, y, 1e-3, epochs)
    trained = time.perf_counter()
    baselines.measure(model, *test)
    measuring = time.perf_counter() - trained
    return measuring + timed("-c", "import pytorch_lightning")[0], (trained - started) / epochs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--baseline-epochs", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    short, long = (ours(epochs, options.data_dir) for epochs in (SHORT, LONG))
    epoch = (long - short) / (LONG - SHORT)
    rows = {
        "infogap": (short - SHORT * epoch, epoch),
        "plain Lightning": lightning(options.baseline_epochs, options.data_dir),
    }
    print(f"{'Seconds':16}{'fixed':>8}{'an epoch':>10}{f'{EPOCHS} epochs':>12}")
    totals = [fixed + EPOCHS * each for fixed, each in rows.values()]
    for (name, (fixed, each)), total in zip(rows.items(), totals, strict=True):
        print(f"{name:16}{fixed:8.1f}{each:10.2f}{total:12.0f}{total / totals[0]:6.1f}×")


if __name__ == "__main__":
    main()
