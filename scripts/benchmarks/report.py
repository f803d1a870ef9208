"""Times the report of a demo-sized sweep and of a sweep of 1,000 jobs."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # for the tests' made-up sweeps

from tests.report.synthetic import make_sweep

ENCODERS = ("vae", "lognormal", "rbm", "conv")
SWEEPS = {
    "15 jobs": {"encoders": ENCODERS[:3], "lambdas": np.logspace(-4, 0, 5).tolist(), "seeds": [0]},
    "1,000 jobs": {
        "datasets": [f"data_{i}" for i in range(5)],
        "encoders": ENCODERS,
        "lambdas": np.logspace(-5, -0.5, 10).tolist(),
        "seeds": range(5),
        "epochs": 200,
    },
}


def time_report(name: str, folder: Path, scratch: Path, repeats: int) -> None:
    """The whole command, from a cold Python to the last file."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        command = [sys.executable, "-m", "infogap.report", folder, "--output", scratch]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - started)
    figures = len(list(scratch.glob("figures/*.png")))
    size = (scratch / "report.html").stat().st_size / 1e6
    print(f"{name}: {np.median(seconds):.1f} s, {figures} figures, a page of {size:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="real sweeps to time instead")
    parser.add_argument("--repeats", type=int, default=3, help="the median is printed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {str(folder): folder for folder in options.folders} or {
            name: make_sweep(Path(scratch, name), **grid).path for name, grid in SWEEPS.items()
        }
        for name, folder in folders.items():
            time_report(name, folder, Path(scratch, "report"), options.repeats)


if __name__ == "__main__":
    main()
