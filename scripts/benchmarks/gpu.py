"""On a GPU, in under eight minutes: the CUDA tests, agreement with the CPU, steps, the paper."""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
SECONDS_IN_ALL = 465
SECONDS = {"device": 30, "tests": 110, "agreement": 110, "steps": 70, "paper": SECONDS_IN_ALL}
"""Each part's cap. The paper has what the others leave."""
NO_GPU = "THIS IS NO GPU but the tests' stand-in, so the times mean nothing."
TINY = ("encoder.units=4", "epochs=1", "train_size=100", "test_size=200", "measure.draws=2")
MOST_DEVIATIONS = 3


def device(options):
    import joblib
    import torch

    from infogap.errors import InputError
    from infogap.sweep.launch.devices import find_slots

    try:
        slots = find_slots("gpu", "auto", will_fork=False)
    except InputError as error:
        sys.exit(f"{error}\nWithout a GPU: python tests/pretend_gpu/run.py -- THIS COMMAND --tiny")
    print(f"{torch.cuda.get_device_name(slots.devices[0])}, one of {slots.describe()}; ", end="")
    print(f"{joblib.cpu_count()} cores; PyTorch {torch.__version__}")


def tests(options):
    files = [it for it in ROOT.glob("tests/**/test_*.py") if b"mark.cuda" in it.read_bytes()]
    chosen = ["-k", "study"] if options.tiny else ["--numprocesses=4", "--dist=loadfile"]
    command = [sys.executable, "-m", "pytest", "-v", "-rs", "--tb=short", "-m", "cuda", *chosen]
    sys.exit(subprocess.call([*command, *sorted(files)], cwd=ROOT))


def agreement(options):
    """A GPU draws other noise from a seed, so its results can equal the CPU's only within noise."""
    import pandas as pd
    from precision import MEASURES, compare

    import infogap

    grid = "encoder=vae,lognormal,rbm", "seed=0,1,2,3,4,5", "shifts=[clean]"
    grid += (*TINY, "lambda=1e-3") if options.tiny else ("lambda=1e-4,1e-2", "epochs=10")
    settings = {
        "CPU": ("accelerator=cpu", "precision=32"),
        "GPU": ("accelerator=gpu", "devices=1", "precision=32"),
        "TF32": ("accelerator=gpu", "devices=1", "precision=auto"),
    }
    rows = {
        name: infogap.run_sweep("-m", *grid, *it, output_dir=options.folder / f"agreement-{name}")
        for name, it in settings.items()
    }
    print("\nDifferences in standard deviations of a seed: the mean (and the root mean square).")
    print(f"Two seeds differ by 1.4. A root mean square above {MOST_DEVIATIONS} fails.")
    print(f"{'':25}" + "".join(f"{name:>15}" for name in MEASURES))
    agrees = all(it[MEASURES].notna().all(axis=None) for it in rows.values())
    for new, old in (("GPU", "CPU"), ("TF32", "GPU")):
        pair = pd.concat([rows[new].assign(precision="auto"), rows[old].assign(precision="32")])
        for encoder, own in pair.groupby("encoder"):
            means, spreads = (it.fillna(0) for it in compare(own))  # 0/0 where all are equal
            cells = (f"{mean:+.2f} ({rms:.2f})" for mean, rms in zip(means, spreads, strict=True))
            print(f"{f'{new} less {old}':15}{encoder:10}" + "".join(f"{it:>15}" for it in cells))
            agrees &= bool((spreads <= MOST_DEVIATIONS).all())
    files = options.folder.glob("agreement-TF32/jobs/*/versions.json")
    allowed = sum(json.loads(file.read_text())["tf32_allowed"] for file in files)
    print(f"precision=auto allowed TF32 in {allowed} of {len(rows['TF32'])} jobs.")
    sys.exit(not agrees)


def steps(options):
    import _baselines as baselines
    import _graphs as graphs
    import torch
    from _made_up_images import images
    from _recipes import recipe_of

    from infogap.engine.host import dedicate_process
    from infogap.training.fit import fit
    from infogap.training.recipe import Data, Member
    from infogap.training.trial import footprint

    dedicate_process(threads=1)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # Lightning's advice
    samples, full, many, few = (200, 3, 3, 3) if options.tiny else (5000, 33, 100, 6)
    pixels, labels = map(torch.from_numpy, images(samples, 1, 28, seed=0))
    x, y = pixels.flatten(1).div(255).cuda(), labels.cuda()
    weights = torch.logspace(-3, -2, full)

    def ours(precision):
        def train(count, epochs):
            recipe = recipe_of(f"epochs={epochs} precision={precision}", 784)
            rows, betas = torch.arange(samples), weights[:count].tolist()
            members = [Member(beta, i % 3, rows, labels) for i, beta in enumerate(betas)]
            size = footprint(recipe, x)
            started = time.perf_counter()
            fitted = fit(recipe, size, Data(x), members, x.device)
            return time.perf_counter() - started, fitted[0].curves["train"]["cross_entropy"][-1]

        return train

    def theirs(loop, packed=False):
        def train(count, epochs):
            models = [baselines.VAE(784, 10).cuda() for _ in range(count)]
            started = time.perf_counter()
            torch.set_float32_matmul_precision("high")
            trained, weight = (models, weights.cuda()) if packed else (models[0], 1e-3)
            loop(trained, x, y, weight, epochs)
            torch.cuda.synchronize()
            torch.set_float32_matmul_precision("highest")
            return time.perf_counter() - started, baselines.measure(models[0], x, y, draws=1)[0]

        return train

    contenders = {
        "infogap": (ours("auto"), full, many),
        "the plain pack": (theirs(graphs.plain_pack, packed=True), full, many),
        "infogap, precision=32": (ours(32), full, many),
        "infogap, one model": (ours("auto"), 1, many),
        "one model in a graph": (theirs(graphs.one_model), 1, many),
        "a tuned loop": (theirs(baselines.tuned_loop), 1, few),
        "plain Lightning": (theirs(baselines.plain_lightning), 1, few),
    }
    print("The vae on made-up data of MNIST's shape, in batches of 100. The others may use TF32.")
    print("A step is the difference of a long and a short fit, and set-up is what is left.")
    print(
        f"{'':24}{'models':>7}{'µs a model-step':>17}{'× infogap':>11}{'set-up, s':>11}{'loss':>7}"
    )
    first = None
    for name, (train, count, epochs) in contenders.items():
        short = max(1, epochs // 5)
        *_, (quick, _), (slow, loss) = (train(count, it) for it in (1, short, epochs))
        epoch = (slow - quick) / (epochs - short)
        step = 1e6 * epoch / (samples / 100) / count
        first = first or step
        cells = f"{step:17.1f}{step / first:11.1f}{quick - short * epoch:11.2f}{loss:7.2f}"
        print(f"{name:24}{count:7}{cells}")


def paper(options):
    from _made_up_images import paper_data

    sizes = {"mnist": (300, 300), "cifar10": (300, 300)} if options.tiny else {}
    keys, missing = paper_data(options.scratch, options.data_dir, options.cifar10_copy, **sizes)
    data = f"MADE-UP DATA in place of {' and '.join(missing)}" if missing else "the real data"
    print(f"On {data}.")
    keys += ["accelerator=gpu", "devices=1", f"output_dir={options.folder / 'paper'}"]
    keys += [*TINY, "lambda=1e-3", "seed=0"] * options.tiny
    command = [sys.executable, "-m", "infogap.run", "-m", "experiment=paper", *keys]
    started = time.perf_counter()
    if status := subprocess.call(command):
        sys.exit(status)
    print(f"The paper took {time.perf_counter() - started:.0f} s on one GPU, on {data}.")


def run_part(name, seconds, scratch):
    """In a process of its own, so that its crash or its hang costs no other part."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, __file__, *sys.argv[1:], f"--only={name}", f"--scratch={scratch}"]
    process = psutil.Popen(command, env=environment)
    try:
        return "FAILED" if process.wait(max(seconds, 0)) else "passed"
    except psutil.TimeoutExpired:
        return "STOPPED at its cap"
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SECONDS, default=list(SECONDS), help="some of the parts")
    add("--data-dir", help="holds MNIST and CIFAR-10. What is missing is made up, not downloaded")
    add("--cifar10-copy", help="CIFAR-10 as an image folder")
    add("--keep", type=Path, help="a new folder, in which to keep the sweeps' results")
    add("--tiny", action="store_true", help="only try each part, at a size that measures nothing")
    add("--scratch", type=Path, help=argparse.SUPPRESS)  # given to a part's own process
    options = parser.parse_args()
    if options.scratch:
        options.folder = options.keep or options.scratch
        parts = {part.__name__: part for part in (device, tests, agreement, steps, paper)}
        return parts[options.only[0]](options)
    if options.keep and options.keep.exists():
        parser.error("--keep needs a new folder, since finished jobs would not be timed")
    for folder in filter(None, (options.data_dir, options.cifar10_copy)):
        if not Path(folder).is_dir():
            parser.error(f"{folder} is not a folder")

    notes = [NO_GPU] * ("PRETEND_GPUS" in os.environ)
    notes += ["With --tiny, nothing is measured."] * options.tiny
    deadline, summary = time.monotonic() + SECONDS_IN_ALL, {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in (it for it in SECONDS if it == "device" or it in options.only):
            print(f"\n== {name} ==", *notes, sep="\n", flush=True)
            started = time.monotonic()
            outcome = run_part(name, min(SECONDS[name], deadline - started), scratch)
            summary[f"{name:10}{time.monotonic() - started:5.0f} s"] = outcome
            if name == "device" and outcome != "passed":
                break
    print("\n== summary ==", *(f"{part}  {it}" for part, it in summary.items()), *notes, sep="\n")
    sys.exit(set(summary.values()) != {"passed"})


if __name__ == "__main__":
    main()
