"""What the paper asks of a GPU's host, counted on the tests' stand-in, which is no GPU.

Each pack is set up at its full size and queues one epoch, since the GPU's work hides later ones.
Three of its models are measured, and stand for the rest. Times are CPU time, less that inside the
stand-in's kernels. Arguments are added to the sweep's, as in data_dir=... cifar10_copy=...
"""

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
import pretend_gpu

MEASURED = 3
SECONDS_A_LAUNCH = 1e-5  # assumed: PyTorch's own host code is inside the stand-in's kernels


def logged(call, part, log):
    from pretend_gpu.kernels import host_seconds

    def now():
        return pretend_gpu.counts() | {"seconds": host_seconds()}

    def timed(*args):
        before, result, after = now(), call(*args), now()
        row = {name: after[name] - before[name] for name in before}
        with log.open("a") as file:
            print(json.dumps(row | {"part": part(*args)}), file=file)
        return result

    return timed


def run_sweep(folder):
    import torch

    from infogap.run import main
    from infogap.sweep import sweep
    from infogap.sweep.launch.measuring import Measurer
    from infogap.sweep.launch.worker import Worker

    log, left, measure = folder / "log", Counter(), Measurer.measure
    torch.cuda.CUDAGraph.replay = lambda graph: None  # the values do not matter here

    def some(self, *args):
        left[self] += 1
        return (
            logged(measure, lambda *_: "model", log)(self, *args) if left[self] <= MEASURED else []
        )

    def name(worker, threads):
        task = worker._task
        return f"{task.jobs[0].id.partition('-')[0]} on {task.data().label}|{len(task.jobs)}"

    Measurer.measure, Worker.start = some, logged(Worker.start, name, log)
    sweep.Sweep.conclude = lambda self: setattr(self, "is_ok", True)
    given = sys.argv[1:]
    sys.argv[1:] = ["-m", "experiment=paper", "epochs=1", "accelerator=gpu", "devices=1", *given]
    sys.argv.append(f"output_dir={folder / 'out'}")
    try:
        main()
    except SystemExit as ended:
        if ended.code:
            raise
    return [json.loads(line) for line in log.read_text().splitlines()]


def summarise(rows):
    import pandas as pd

    names, packs, models = ["seconds", "launches", "syncs", "uploaded"], {}, []
    for row in rows:
        if row["part"] == "model":
            models.append(row)
            continue
        name, size = row["part"].split("|")
        each, models = pd.DataFrame(models)[names], []
        # The first model may upload the test sets, and the others are alike.
        whole = pd.Series(row)[names] + (int(size) - len(each)) * each[1:].mean().fillna(0)
        packs[name] = {
            "models": int(size),
            "the pack, s": row["seconds"] - each.seconds.sum(),
            "measuring, s": whole.seconds - row["seconds"] + each.seconds.sum(),
            "launching, s": whole.launches * SECONDS_A_LAUNCH,
            "waits": whole.syncs,
            "uploaded, MB": whole.uploaded / 1e6,
        }
    table = pd.DataFrame(packs).T
    table.loc["all"] = table.sum()
    print(table.round(1).to_string())
    print(f"Waits a model: {table.waits['all'] / table.models['all']:.0f}.")


if __name__ == "__main__":
    if {"-h", "--help"} & set(sys.argv):
        sys.exit(print(__doc__))
    if not pretend_gpu.is_active():
        if reason := pretend_gpu.why_unavailable():
            sys.exit(reason)
        os.execve(
            sys.executable, [sys.executable, *sys.argv], os.environ | pretend_gpu.environment()
        )
    with tempfile.TemporaryDirectory() as scratch:
        summarise(run_sweep(Path(scratch)))
