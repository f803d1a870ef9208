"""Time and memory as the jobs and the samples grow, and each command's and reader's time."""

import argparse
import compileall
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from _timing import sweep, timed

import infogap

SMALL = ("dataset=arrays", "encoder.units=8", "encoder.hidden=[16]", "epochs=10")
ONLY_LIGHTNING = "import gc, os; gc.disable(); import pytorch_lightning; os._exit(0)"


def table(folder, samples):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(samples, 13)).astype(np.float32)
    np.savez(path := folder / f"{samples}.npz", x=x, y=(x[:, :3] + x[:, 3:6]).argmax(1))
    return f"dataset.path={path}"


def show(name, seconds, megabytes=0):
    print(f"{name:44}{seconds:8.2f} s" + f"{megabytes:8.0f} MB" * (megabytes > 0), flush=True)


def fixed_costs(folder, data_dir, rounds):
    """Medians of whole commands. They take turns, so the machine's drift reaches all alike."""
    small = (*SMALL, table(folder, 500))
    large = ("dataset=mnist", f"data_dir={data_dir}", "train_size=all", "val_size=0")

    def seconds(*arguments):
        return sweep(*arguments, f"output_dir={tempfile.mkdtemp(dir=folder)}")[0]

    commands = {
        "importing Lightning alone": lambda: timed("-c", ONLY_LIGHTNING)[0],
        "the smallest job": lambda: seconds(*small),
        "one epoch on 60,000 samples": lambda: seconds(*large, "epochs=1"),
    }
    times = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            times[name].append(command())
            show(name, times[name][-1])
    for name, each in times.items():
        show(f"median: {name}", statistics.median(each))


def growth(folder):
    show("--help", *timed("-m", "infogap.run", "--help"))
    show("a wrong value among 1,000 jobs", *sweep("lambda=1,2,3,-1", "seed=range(250)", status=2))
    show("the demo", *sweep("experiment=demo", f"output_dir={folder / 'demo'}", memory=True))
    for jobs in (1, 100, 1000):
        grid = ["lambda=log:1e-5:1:10", f"seed=range({jobs // 10})"] * (jobs > 1)
        arguments = (*SMALL, table(folder, 500), *grid, f"output_dir={folder / str(jobs)}")
        show(f"{jobs:,} small job(s), 500 samples", *sweep(*arguments, memory=True))
    show("the same 1,000 again, all finished", *sweep(*arguments))
    for samples in (100_000, 1_000_000):
        arguments = (*SMALL, table(folder, samples), f"output_dir={folder / str(samples)}")
        show(f"1 small job, {samples:,} samples", *sweep(*arguments, memory=True))
    for name in ("demo", "1000"):
        job = infogap.read_results(folder / name).job[0]
        readers = {"read_results": (), "read_losses": (job, "clean"), "load": (job,)}
        for reader, arguments in readers.items():
            read, started = getattr(infogap, reader), time.perf_counter()
            read(folder / name, *arguments)
            show(f"{reader}, {name}", time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["fixed-costs", "growth"])
    parser.add_argument("--data-dir", default="null", help="holds MNIST, which is else downloaded")
    parser.add_argument("--rounds", type=int, default=3, help="of the fixed costs")
    options = parser.parse_args()
    compileall.compile_dir(Path(infogap.__file__).parent, quiet=1)  # as an installed package is
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "growth":
            fixed_costs(Path(scratch), options.data_dir, options.rounds)
        if options.only != "fixed-costs":
            growth(Path(scratch))


if __name__ == "__main__":
    main()
