"""Each study's time, and the kernel-density brackets beside the plain formula."""

import argparse
import math
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from infogap.study.command import study_files


def plain_brackets(activations, labels, noise_variance):
    """The same four numbers from one whole matrix of distances."""
    import torch

    points = activations.double()
    distances = torch.cdist(points, points).square_().fill_diagonal_(0)
    shares = torch.bincount(labels).double() / len(labels)
    entropy = float(torch.special.entr(shares).sum())

    def information(squares, width):
        return math.log(len(squares)) - float((squares / -width).logsumexp(1).mean())

    def within(width):
        members = (torch.nonzero(labels == label) for label in range(len(shares)))
        each = [information(distances[own, own.T], width) for own in members]
        return float(shares @ shares.new_tensor(each))

    wide, narrow = 8 * noise_variance, 2 * noise_variance
    lower, upper = information(distances, wide), information(distances, narrow)
    return lower, upper, max(0, lower - within(narrow)), min(entropy, upper - within(wide))


def time_brackets(method, samples, units):
    """Run in a process of its own, whose peak memory, imports included, is then this job's."""
    import torch

    from infogap.measures.kernel_density import kernel_density_brackets

    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(samples) % 10
    activations = torch.randn(samples, units, generator=generator)
    activations += 2 * torch.randn(10, units, generator=generator)[labels]
    variance = units / 2  # so that neither bracket saturates
    wall, cpu = time.perf_counter(), time.process_time()
    if method == "plain":
        ends = plain_brackets(activations, labels, variance)
    else:
        found = kernel_density_brackets(activations, labels, variance)
        ends = found.input_lower, found.input_upper, found.label_lower, found.label_upper
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    values = " ".join(f"{end:.9f}" for end in ends)
    return f"{method:<19}{wall:7.1f} s{cpu:7.1f} s of CPU{gigabytes:6.2f} GB at most   {values}"


def time_study(name):
    """The whole command at its defaults, with its start and its figure."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "infogap.study", f"study={name}", f"output_dir={folder}"]
        wall, before = time.perf_counter(), os.times()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        wall, after = time.perf_counter() - wall, os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return f"{name:<19}{wall:7.1f} s{cpu:7.1f} s of CPU"


def main():
    parts = ["brackets", *study_files()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, metavar="PART")
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--units", type=int, default=1024)
    options = parser.parse_args()
    for part in options.only:
        if part != "brackets":
            print(time_study(part), flush=True)
            continue
        print(f"Kernel-density brackets of {options.samples:,} × {options.units:,} activations")
        for method in ("infogap", "plain"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(pool.submit(time_brackets, method, options.samples, options.units).result())


if __name__ == "__main__":
    main()
