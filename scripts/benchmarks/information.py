"""How near the upper estimate of I(X;U) comes to the truth, and how long measuring a job takes.

"Factorised" is the upper estimate without the full-covariance prior and the mixture. Times are the
CPU time of one thread. To compare two versions, run `models`, then `time` with each on PYTHONPATH.
"""

import argparse
import math
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from _timing import sweep

import infogap
from infogap.data.module import ShiftedData
from infogap.data.spec import DataSpec
from infogap.engine.host import dedicate_process
from infogap.laws import Gaussian
from infogap.measures.information import bracket
from infogap.measures.settings import MeasureSettings
from infogap.training.evaluate import fit_passes, run_over

# Units, rank, classes, and I(X;U) in nats.
CHANNELS = [(64, 8, 1, 15), (256, 16, 1, 40), (256, 128, 1, 50), (1024, 16, 1, 50)]
CHANNELS += [(64, 8, 4, 20), (256, 16, 10, 50)]
SIZES = {200: 20, 1000: 3, 10_000: 1}  # samples, and how many pools of them
GRID = (
    "dataset=mnist",
    "encoder=vae,lognormal,rbm",
    "lambda=1e-5,1e-4,1e-2",
    "seed=1",
    "epochs=20",
)
JOBS = [(200, [1000]), (2000, [1000]), (3600, [1000, 1000]), (5000, [10_000])]  # training, tests


def without_fitted_priors():
    return patch.object(bracket, "TIGHT", math.inf)


def channel(samples, units, rank, classes, nats, seed):
    """Far-apart classes, each with a subspace, gains and a noise of its own."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=samples)
    mean, log_var = np.empty((samples, units)), rng.normal(size=(classes, units))
    for label in range(classes):
        shares = rng.dirichlet(np.full(rank, 10))
        gains = np.sqrt(np.expm1(2 * (nats - math.log(classes)) * shares))
        basis = np.linalg.qr(rng.normal(size=(units, rank)))[0]
        basis *= np.exp(log_var[label, :, None] / 2)
        signal = rng.normal(size=((labels == label).sum(), rank)) * gains
        mean[labels == label] = signal @ basis.T + 30 * rng.normal(size=units)
    law = Gaussian(torch.tensor(mean).float(), torch.tensor(log_var[labels]).float())
    return law, torch.tensor(labels)


def upper(law, labels):
    return bracket.information_bracket(law, labels=labels).upper


def channels(options):
    sizes = " | ".join(f"{size:,}" for size in SIZES)
    print(f"| Units | Rank | Classes | Truth | Factorised, 1,000 | {sizes} |\n{'|---' * 8}|")
    for shape in CHANNELS:
        with without_fitted_priors():
            cells = [*shape, f"{upper(*channel(1000, *shape, 0)):.1f}"]
        for size, pools in SIZES.items():
            found = [upper(*channel(size, *shape, seed)) for seed in range(pools)]
            cells.append(f"{np.mean(found):.1f}" + (f" ({min(found):.1f})" if size == 200 else ""))
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def trained(options):
    """The models, by encoder and λ, and MNIST's test set."""
    folder, data_dir = options.output_dir, options.data_dir
    if options.part == "models":  # `time` takes the same ones, whichever version it times
        where = [f"output_dir={folder}", f"data_dir={data_dir or 'null'}"]
        sweep(*GRID, "train_size=5000", "test_size=200", "shifts=[clean]", *where)
    jobs = infogap.read_results(folder)[["encoder", "lambda", "job"]].itertuples(index=False)
    reader = {"_target_": "infogap.data.sources.published.read_mnist"}
    clean = {"clean": {"_target_": "infogap.data.shifts.clean"}}
    spec = DataSpec("mnist", reader, shifts=["clean"], shift_definitions=clean, data_dir=data_dir)
    data = ShiftedData(spec)
    data.setup()
    x, y = map(torch.cat, zip(*data.test_sets[0].batches(), strict=True))
    return {(name, beta): infogap.load(folder, job) for name, beta, job in jobs}, x, y


def models(options):
    found, x, y = trained(options)
    print("| Encoder | λ | Samples | Lower | Factorised | Full | Mixture | `mi_upper` |")
    for (name, beta), model in found.items():
        for size in (1000, 10_000) if name != "rbm" else ():
            law, labels = model.law(x[:size]), y[:size]
            with without_fitted_priors():
                before = upper(law, labels)
            it = bracket.information_bracket(law, labels=labels)
            cells = (it.lower, before, it.full_prior, it.mixture_prior, it.upper)
            print(f"| {name} | {beta:g} | {size:,} | {' | '.join(f'{c:.1f}' for c in cells)} |")


def job_times(options):
    found, x, y = trained(options)

    def batches(size, start=0):
        rows = slice(start, start + size)
        return list(zip(x[rows].split(1000), y[rows].split(1000), strict=True))

    def seconds(model, train, tests):
        start = time.process_time()
        fit_passes(model, batches(train, 4000), batches(400)).summary()
        sets = [batches(size, i * size) for i, size in enumerate(tests)]
        for test in sets:
            run_over(model, test, MeasureSettings()).measurement(MeasureSettings(), model.decoder)
        return time.process_time() - start

    seconds(next(iter(found.values())), 100, [100])  # loads what is loaded once
    encoders = list(dict.fromkeys(name for name, _ in found))
    print(f"| Training | Tests | {' | '.join(encoders)} |")
    for train, tests in JOBS:
        times = [(name, seconds(model, train, tests)) for (name, _), model in found.items()]
        means = [np.mean([it for name, it in times if name == encoder]) for encoder in encoders]
        print(f"| {train:,} | {tests} | {' | '.join(f'{it:.3f} s' for it in means)} |", flush=True)


def main():
    parts = {"channels": channels, "models": models, "time": job_times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data-dir", help="where MNIST is, or is downloaded to")
    parser.add_argument("--output-dir", type=Path, default=Path("outputs/information"))
    options = parser.parse_args()
    dedicate_process(1)
    torch.set_grad_enabled(False)
    parts[options.part](options)


if __name__ == "__main__":
    main()
