"""The same jobs with and without bfloat16: how far apart they end, against two seeds."""

import argparse
import tempfile

import numpy as np
from _timing import sweep

import infogap

MEASURES = ["accuracy", "risk", "mi_bound", "gap_quantile"]


def compare(rows):
    """For each measure: the mean and the root mean square of auto less 32, in seed deviations.

    Two seeds differ by √2 deviations, so a root mean square up to 1.4 is within seed noise.
    """
    cells = rows.set_index([rows.precision.astype(str), "shift", "lambda", "seed"])[MEASURES]
    variance = cells.groupby(level=[0, 1, 2]).var().groupby(level=[1, 2]).mean()
    differences = (cells.loc["auto"] - cells.loc["32"]) / np.sqrt(variance)
    return differences.mean(), np.sqrt((differences**2).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="for the sweep, such as dataset=mnist")
    parser.add_argument("--encoders", default="vae,lognormal")
    parser.add_argument("--keep", help="the sweep's folder, which a second run resumes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or scratch
        grid = [f"encoder={options.encoders}", "lambda=log:1e-5:1:6", "seed=0,1,2"]
        sweep(*grid, "precision=auto,32", f"output_dir={folder}", *options.overrides)
        results = infogap.read_results(folder)
    print("auto less 32, in standard deviations of a seed: the mean (and the root mean square).")
    print(f"{'':30}" + "".join(f"{name:>15}" for name in MEASURES))
    for (dataset, encoder), rows in results.groupby(["dataset", "encoder"]):
        cells = (f"{mean:+.2f} ({rms:.2f})" for mean, rms in zip(*compare(rows), strict=True))
        print(f"{dataset:20}{encoder:10}" + "".join(f"{cell:>15}" for cell in cells))


if __name__ == "__main__":
    main()
