"""What measuring a model costs a GPU's worker, and what it costs the other cores.

It trains a sweep on the CPU, then measures its jobs again on the GPU. All times are CPU time. Under
tests/pretend_gpu/run.py the time inside kernels, which run on the CPU there, is left out.
"""

import argparse
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import Executor, Future
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import pandas as pd
import torch
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra

from infogap.cli.configs import CONF_DIR
from infogap.engine.host import dedicate_process
from infogap.store.folder import OutputFolder
from infogap.sweep.config.grid import Grid
from infogap.sweep.launch.measuring import Measurer
from infogap.sweep.plan.jobs import plan_jobs
from infogap.sweep.plan.resume import remaining_tasks
from infogap.training.recipe import Member

SWEEP = ["dataset=mnist", "encoder=vae,lognormal,rbm", "lambda=1e-5,1e-3,1e-1", "epochs=3"]
spent = Counter()


def timed(name, call, *args, **kwargs):
    start = time.process_time()
    try:
        return call(*args, **kwargs)
    finally:
        spent[name] += 1000 * (time.process_time() - start)


class TimedHost(Executor):
    def submit(self, call, /, *args):
        sent = timed("pickling, ms", ForkingPickler.dumps, args)
        spent["sent, MB"] += len(sent) / 1e6
        future = Future()
        future.set_result(timed("other cores, ms", lambda: call(*pickle.loads(sent))))
        return future


def counts():
    stand_in = sys.modules.get("pretend_gpu")
    found = stand_in.counts() if stand_in else {}
    return Counter({name: found.get(name, 0) for name in ("syncs", "launches")})


def time_the_kernels(kernel):
    run = kernel._run
    kernel._run = lambda *args: timed("kernels", run, *args)


def unmeasured_tasks(folder, overrides):
    for job in folder.path.glob("jobs/*"):
        shutil.rmtree(job / "rows")
        for name in ("summary.json", "predictors.json"):
            (job / name).unlink()
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        variants = Grid(GlobalHydra.instance().config_loader()).variants(overrides)
    return remaining_tasks(folder, plan_jobs(variants), None, 1, [])


def costs(folder, task, device):
    measurer = Measurer(task, device, lambda: None, TimedHost())
    x, y, indices = task.data().training_set({job.seed for job in task.jobs})
    x = x.to(device)
    for job in task.jobs:
        member = Member(job.beta, job.seed, indices[job.seed], y[indices[job.seed]])
        spent.clear()
        before = counts()
        timed("worker, ms", measurer.measure, job, folder.job(job.id), x, member)
        elsewhere = spent.pop("kernels", 0) + spent["pickling, ms"] + spent["other cores, ms"]
        spent["worker, ms"] -= elsewhere
        yield job.id.partition("-")[0], dict(spent) | (counts() - before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help=f"added to {' '.join(SWEEP)}")
    parser.add_argument("--output-dir", help="keeps the trained models for the next run")
    options = parser.parse_args()
    given = {it.partition("=")[0]: it for it in [*SWEEP, *options.overrides]}
    if "pretend_gpu.kernels" in sys.modules:
        time_the_kernels(sys.modules["pretend_gpu.kernels"]._Kernel)
    with tempfile.TemporaryDirectory() as scratch:
        folder, found = OutputFolder(Path(options.output_dir or scratch)), defaultdict(list)
        if not any(folder.path.glob("jobs/*")):
            where = ["accelerator=cpu", f"output_dir={folder.path}"]
            command = [sys.executable, "-m", "infogap.run", "-m", *given.values(), *where]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        dedicate_process(1)
        for task in unmeasured_tasks(folder, list(given.values())):
            for encoder, cost in costs(folder, task, torch.device("cuda", 0)):
                found[encoder].append(cost)
    # The median leaves out the first model, which uploads the sets.
    print(pd.DataFrame({name: pd.DataFrame(it).median() for name, it in found.items()}).round())


if __name__ == "__main__":
    main()
