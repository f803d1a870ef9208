"""What each pass over a recorded step gains on a CPU, on the shapes that it is meant for."""

import argparse
import operator
import re
import statistics
import time
from contextlib import nullcontext
from unittest.mock import patch

import torch
from _recipes import recipe_of
from torch.nn import functional

from infogap.engine.host import dedicate_process
from infogap.engine.recording import cpu_calls, kernels, replay, rounded_weights, tidy
from infogap.engine.recording.nodes import is_view
from infogap.training.pack_runner import _PackFit
from infogap.training.recipe import Data, Member, Watch

LARGE = "encoder.hidden=[1024,1024] encoder.softplus_shift=-5 average=0.999"
TINY = "encoder.hidden=[32] encoder.units=8 encoder.softplus_shift=-3"
# keys, the shape of a sample, members, steps in one timing
CASES = {
    "vae": ("", (784,), 2, 10),
    "vae, float32": ("precision=32", (784,), 2, 5),
    "vae alone, float32": ("precision=32", (784,), 1, 10),
    "lognormal": ("encoder=lognormal", (784,), 3, 5),
    "conv": ("encoder=conv", (1, 28, 28), 1, 1),
    "Deep VIB": (LARGE, (784,), 1, 4),
    "table": (TINY, (13,), 11, 40),
    "table alone": (TINY, (13,), 1, 40),
}


def without(owner, **replacements):
    return patch.multiple(owner, **replacements)


def nothing(*_):
    return None


# How to take each pass out, and the cases to time.
PASSES = {
    "kernels: bfloat16 linear layers": (
        without(kernels, SMALLEST_BFLOAT16_PRODUCT=float("inf")),
        ["vae"],
    ),
    "kernels: bfloat16 convolutions": (
        without(kernels.FastKernels, _conv2d=staticmethod(functional.conv2d)),
        ["conv"],
    ),
    "kernels: the layout of a weight's gradient": (
        without(kernels._Product, apply=kernels._Product.forward),
        ["vae"],
    ),
    "kernels: softplus": (without(kernels, _softplus=functional.softplus), ["lognormal"]),
    "kernels: logsigmoid": (without(kernels, _logsigmoid=functional.logsigmoid), ["lognormal"]),
    "tidy: idle views": (without(tidy, _changes_nothing=nothing), ["table"]),
    "tidy: constants": (without(tidy, hold=nothing), ["table"]),
    "tidy: repeats": (without(tidy, _call_as_text=str), ["table", "vae", "lognormal"]),
    "rounded_weights: one-pass Adam": (
        without(rounded_weights.RoundedWeights, rewrite=nothing, refresh=nothing),
        ["vae", "Deep VIB"],
    ),
    "rounded_weights: with the average": (
        without(rounded_weights, _take_average=lambda *_: []),
        ["Deep VIB"],
    ),
    "fusion": (without(replay, fuse=nothing), ["vae", "vae, float32", "lognormal", "Deep VIB"]),
    "cpu_calls: oneDNN products": (
        without(cpu_calls, _PRODUCTS={}),
        ["vae alone, float32", "vae, float32"],
    ),
    "cpu_calls: exp2": (without(cpu_calls, SMALLEST_EXP2=float("inf")), ["lognormal", "vae"]),
    "cpu_calls: calls as methods": (without(cpu_calls, _METHODS=()), ["table alone", "table"]),
}


def timer(case, change, compiles=False):
    """A function that times an epoch of a fit whose step was recorded under ``change``."""
    keys, shape, members, steps = CASES[case]
    torch.manual_seed(0)
    x, y = torch.rand(100 * steps, *shape), torch.randint(10, (100 * steps,))
    pack = [Member(1e-3, 0, torch.arange(len(x)), y)] * members
    stage = _PackFit(recipe_of(keys, *shape), Data(x), pack, Watch()).stages[0]
    stage.epochs = 10**6 if compiles else 2
    clock = time.thread_time if torch.get_num_threads() == 1 else time.perf_counter

    def seconds_a_step():
        started = clock()
        stage._stepper.run(0, 0)
        return (clock() - started) / steps / members

    with change:
        stage.train_block()
    return seconds_a_step


def launches(change):
    """The calls of a float32 vae's step that compute, each of which is a launch on a GPU."""
    with patch.object(replay, "use_quick_calls") as last_pass:
        timer("vae, float32", change)
    calls = (node for node in last_pass.call_args.args[0].nodes if node.op == "call_function")
    return sum(not is_view(node) and node.target is not operator.getitem for node in calls)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--only", default="", help="a pattern for the names of the passes")
    parser.add_argument("--threads", type=int, default=1, help="several are timed by the clock")
    options = parser.parse_args()
    dedicate_process(options.threads)
    print("Microseconds a model and step, with and without the pass, timed in turn.")
    print("The gain is the median of their ratios, followed by its quartiles.")
    for name, (removed, cases) in PASSES.items():
        for case in cases if re.search(options.only, name) else ():
            compiles = name.startswith(("fusion", "rounded_weights"))  # as only a long fit does
            timers = [timer(case, it, compiles) for it in (nullcontext(), removed)]
            rounds = [[it() for it in timers] for _ in range(options.rounds)]
            cells = "".join(
                f"{1e6 * statistics.median(it):8.0f}" for it in zip(*rounds, strict=True)
            )
            low, gain, high = statistics.quantiles(slow / fast - 1 for fast, slow in rounds)
            print(f"{name:44}{case:20}{cells}{gain:8.1%}  ({low:.1%} to {high:.1%})", flush=True)
    for name in ("tidy: constants", "tidy: repeats"):
        with_it, without_it = launches(nullcontext()), launches(PASSES[name][0])
        print(f"{name:44}{'launches on a GPU':20}{with_it:8}{without_it:8}")


if __name__ == "__main__":
    main()
