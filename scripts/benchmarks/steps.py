"""Training alone, on one core or GPU, for many shapes of input, beside a tuned loop."""

import argparse
import math
import time

import _baselines as baselines
import torch

from infogap.encoders.classifier import Classifier
from infogap.encoders.lognormal import LogNormalEncoder
from infogap.encoders.rbm import RBM
from infogap.encoders.vae import GaussianEncoder
from infogap.engine.host import dedicate_process
from infogap.training.fit import Member, Schedule, fit
from infogap.training.sizing import footprint
from infogap.training.stage import PackCallback

ENCODERS = {"vae": GaussianEncoder, "lognormal": LogNormalEncoder, "rbm": RBM}
# inputs, samples, batch size
CASES = {
    "MNIST-sized": (784, 5000, 100),
    "CIFAR-sized": (3072, 5000, 100),
    "13 columns": (13, 5000, 100),
    "batch 37 of 4,321": (784, 4321, 37),
}


class Stopwatch(PackCallback):
    """Leaves out each stage's first epoch, which records the step."""

    seconds = 0.0

    def on_train_epoch_start(self, trainer, stage):
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer, stage):
        if stage.epochs_done > 1:
            self.seconds += (time.perf_counter() - self.started) * stage.epochs / (stage.epochs - 1)


def ours(encoder, x, y, schedule, members):
    watch = Stopwatch()
    pack = [Member(1e-3, 0, torch.arange(len(x)))] * members
    fit(ENCODERS[encoder], x, y, pack, schedule, classes=10, device=x.device, callbacks=[watch])
    return watch.seconds / members


def theirs(encoder, x, y, schedule, autocast):
    model = baselines.MODELS[encoder](x.shape[1], 10).to(x.device)
    baselines.tuned_loop(model, x[:500], y[:500], 1e-3, 1, schedule.batch_size, autocast)
    started = time.perf_counter()
    baselines.tuned_loop(model, x, y, 1e-3, schedule.epochs, schedule.batch_size, autocast)
    float(model.decoder.bias[0].detach())  # waits for a GPU
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--members", type=int, default=33, help="at most, in a pack")
    options = parser.parse_args()
    device = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
    dedicate_process(threads=1)
    print("Microseconds a model and step. For the RBM, a step includes 2.5 of its head's.")
    print(f"{'':30}{'pack':>5}{'packed':>9}{'alone':>9}{'float32':>9}{'loop':>9}{'autocast':>9}")
    for case, (inputs, samples, batch_size) in CASES.items():
        x, y = torch.rand(samples, inputs).to(device), torch.randint(10, (samples,)).to(device)
        auto, full = (Schedule(options.epochs, batch_size, precision=p) for p in ("auto", 32))
        for encoder in ENCODERS:
            size = footprint(Classifier.seeded(ENCODERS[encoder], (inputs,), 10, 0), x)
            members = min(options.members, size.capacity(device, batch_size, samples))
            runs = [(auto, members), (auto, 1), (full, members)]
            seconds = [ours(encoder, x, y, *run) for run in runs]
            seconds += [theirs(encoder, x, y, auto, autocast) for autocast in (False, True)]
            steps = options.epochs * math.ceil(samples / batch_size)
            cells = "".join(f"{1e6 * it / steps:9.0f}" for it in seconds)
            print(f"{case:19}{encoder:11}{members:5}{cells}", flush=True)


if __name__ == "__main__":
    main()
