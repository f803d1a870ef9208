"""Run a command on the pretend GPU, and print what each of its processes asked of it."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import pretend_gpu

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--gpus", type=int, default=1)
parser.add_argument("--megabytes", type=int, default=80_000, help="each GPU's memory")
parser.add_argument("--taken-megabytes", type=int, default=0, help="what other programs hold")
parser.add_argument("--sm", default="90", help="architectures, as 90,61. Below 75 no kernel runs")
parser.add_argument("--old-driver", action="store_true", help="a driver too old for the wheel")
parser.add_argument("--no-nvml", dest="nvml", action="store_false")
parser.add_argument("command", nargs="+", help="after --")
settings = vars(parser.parse_args())
command = settings.pop("command")

if reason := pretend_gpu.why_unavailable():
    sys.exit(f"Cannot run: {reason}.")
with tempfile.TemporaryDirectory() as scratch:
    log = Path(scratch, "counts")
    status = subprocess.call(command, env=os.environ | pretend_gpu.environment(log=log, **settings))
    for counts in pretend_gpu.logged_counts(log):
        print("pretend GPU:", *(f"{name}={n}" for name, n in counts.items()), file=sys.stderr)
sys.exit(status)
