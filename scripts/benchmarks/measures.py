"""The time and memory of the measures, beside the plain way to get each number.

The models are untrained. That changes no cost, except that very sharp laws take a little longer.
"""

import argparse
import math
import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from infogap import gap_quantile, measure
from infogap.encoders.classifier import Classifier
from infogap.encoders.lognormal import LogNormalEncoder
from infogap.encoders.rbm import RBM
from infogap.encoders.vae import GaussianEncoder
from infogap.laws import Gaussian, Law
from infogap.measures.gap_interval import gap_interval
from infogap.measures.information.bracket import information_bracket
from infogap.measures.pool.builder import collect

ENCODERS = {"vae": GaussianEncoder, "lognormal": LogNormalEncoder, "rbm": RBM}
SETS = 10_000  # a simulated quantile is then good to about 1%


# In a fresh process that has PyTorch, a model and its data, but has not imported infogap.
FIRST_CALL = """
import sys, time, torch
from torch import nn
torch.set_num_threads(int(sys.argv[1]))
body = nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512))
decoder = nn.Linear(256, 10)
def encoder(x):
    mean, log_std = body(x).chunk(2, 1)
    return torch.distributions.Normal(mean, log_std.exp())
x, y = torch.rand(int(sys.argv[2]), 784), torch.randint(10, [int(sys.argv[2])])
for _ in range(2):
    start = time.perf_counter()
    import infogap
    infogap.measure(encoder, decoder, zip(x.split(1000), y.split(1000)))
    print(f"{time.perf_counter() - start:.2f}")
"""


def untrained(name):
    torch.manual_seed(0)
    return Classifier(ENCODERS[name]((784,)), (784,), 10)


def digits(count: int) -> Iterator[tuple[Tensor, Tensor]]:
    generator = torch.Generator().manual_seed(0)
    for _ in range(count // 1000):
        x = torch.rand(1000, 784, generator=generator)
        yield x, torch.randint(10, (1000,), generator=generator)


def simulated_quantile(pool: np.ndarray, n: int) -> float:
    rng, chunk = np.random.default_rng(0), max(1, 10**6 // n)
    means = [rng.choice(pool, (chunk, n)).mean(1) for _ in range(math.ceil(SETS / chunk))]
    return float(np.quantile(np.abs(np.concatenate(means) - pool.mean()), 0.95))


def bootstrapped_normal(pool: np.ndarray) -> object:
    """The interval of a normal approximation, which is cheaper than that of the quantile."""
    return stats.bootstrap([pool], np.std, n_resamples=199, method="percentile")


def looped_losses(model: Classifier, batches: list[tuple[Tensor, Tensor]]) -> Tensor:
    losses = []
    for x, y in batches:
        law = model.law(x)
        noise, generator = torch.empty(law.shape), torch.Generator()
        logits = [model.decoder(law.draw(law.fill_noise(noise, generator))) for _ in range(128)]
        losses.append(-torch.stack(logits).log_softmax(2).mean(0)[torch.arange(len(y)), y])
    return torch.cat(losses)


def float64_bracket(law: Law) -> tuple[float, float]:
    """InfoNCE and leave-one-out from blocked float64 products, with no guard for sharp laws."""
    law = law.map(Tensor.double)
    noise = law.fill_noise(torch.empty(law.shape, dtype=torch.float64), torch.Generator())
    if isinstance(law, Gaussian):
        u, precision = Gaussian(law.mean, law.log_var).draw(noise), (-law.log_var).exp()
        queries, keys = (
            torch.cat([u * u, u], 1),
            torch.cat([-precision / 2, precision * law.mean], 1),
        )
        bias = -(precision * law.mean**2 + law.log_var).sum(1) / 2
    else:
        queries, (keys,) = law.draw(noise), law.parameters
        bias = -torch.nn.functional.softplus(keys).sum(1)
    ratios = []
    for start in range(0, len(keys), 250):
        scores = torch.addmm(bias, queries[start : start + 250], keys.T)
        own = scores.diagonal(start).clone()
        scores.diagonal(start).fill_(-math.inf)
        ratios.append(scores.logsumexp(1) - own)
    ratio = torch.cat(ratios)
    lower = math.log(len(keys)) - float(torch.nn.functional.softplus(ratio).mean())
    return lower, math.log(len(keys) - 1) - float(ratio.mean())


def peak_gigabytes(name: str) -> float:
    model = untrained(name)
    measure(model.law, model.decoder, digits(100_000), model.prior)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


class Table:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        print("| Task | infogap | Plain | The plain way |\n|---|---|---|---|")

    def seconds(self, call: Callable[..., object], *arguments: object) -> str:
        """The best of three runs, or of fewer if they are slow."""
        times: list[float] = []
        while len(times) < 3 and sum(times) < 3:
            start = self.clock()
            call(*arguments)
            times.append(self.clock() - start)
        return f"{min(times):.3g} s"

    @staticmethod
    def row(task: str, ours: str, plain: str = "", how: str = "") -> None:
        print(f"| {task} | {ours} | {plain} | {how} |", flush=True)


def time_the_first_call(table: Table, threads: int) -> None:
    for samples in (100, 10_000, 100_000):
        command = [sys.executable, "-c", FIRST_CALL, str(threads), str(samples)]
        first, second = subprocess.check_output(command, text=True).split()
        table.row(f"a process's first `measure`, {samples:,} samples", f"{first} s")
        table.row("its second", f"{second} s")


def time_the_gap(table: Table) -> None:
    pool = np.random.default_rng(0).exponential(size=10**6)
    for n in (1, 100, 10**4, 10**6):
        plain = (
            [table.seconds(simulated_quantile, pool, n), f"{SETS:,} simulated sets"]
            if n < 10**6
            else []
        )
        table.row(
            f"quantile of 10^6 losses, n = {n:,}", table.seconds(gap_quantile, pool, n), *plain
        )
    wild = np.append(np.random.default_rng(0).pareto(1.5, 10**6 - 1), 1e12)
    slowest = max(
        (table.seconds(gap_quantile, wild, 10**k) for k in range(7)), key=lambda s: float(s[:-2])
    )
    table.row("the same with heavy tails and an outlier, at the slowest n", slowest)
    for size in (10**4, 10**6):
        ours, plain = (
            table.seconds(gap_interval, pool[:size], 100),
            table.seconds(bootstrapped_normal, pool[:size]),
        )
        table.row(
            f"interval from {size:,} losses", ours, plain, "scipy's bootstrap of the deviation"
        )


def time_a_model(table: Table, name: str) -> None:
    model, batches = untrained(name), list(digits(10_000))
    parts = (model.law, model.decoder, batches)
    ours, plain = table.seconds(collect, *parts, 128), table.seconds(looped_losses, model, batches)
    table.row(f"`{name}`: losses of 10,000 samples", ours, plain, "a loop over 128 draws")
    law = collect(*parts, 1).law
    ours, plain = table.seconds(information_bracket, law), table.seconds(float64_bracket, law)
    table.row(f"`{name}`: bracket", ours, plain, "float64 products in blocks")
    table.row(f"`{name}`: all default measures", table.seconds(measure, *parts, model.prior))
    with_theorem = table.seconds(lambda: measure(*parts, model.prior, theorem=True))
    table.row(f"`{name}`: with Theorem 1", with_theorem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2, help="with 1, the times are CPU time")
    threads = parser.parse_args().threads
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    table = Table(time.process_time if threads == 1 else time.perf_counter)
    # First, because on Linux a child inherits its parent's peak.
    for name in ("vae", "lognormal"):
        with multiprocessing.get_context("spawn").Pool(1) as worker:
            peak = worker.apply(peak_gigabytes, [name])
        table.row(f"`{name}`: peak memory of a process, 100,000 samples", f"{peak:.2f} GB")
    time_the_first_call(table, threads)
    time_the_gap(table)
    for name in ENCODERS:
        time_a_model(table, name)


if __name__ == "__main__":
    main()
