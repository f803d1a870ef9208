"""Sweeps that are killed, stopped or short of disk. ``scripts/soak`` raises the number of kills."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest
from commands import OFTEN, Sweep, run, wait_for, write_to_full_disk

KILLS = int(os.environ.get("INFOGAP_KILLS", "3"))
GRID = (
    *("encoder=vae,rbm", "lambda=1e-3,1e-2", "seed=0,1", "epochs=12", "train_size=400"),
    *("encoder.units=32", "encoder.hidden=[32]", "test_size=200", "measure.draws=4"),
    "output_dir=out",
)


def outcome(cwd):
    files = [cwd / "out" / "results.csv"]
    for name in ("weights.npz", "curves.json", "rows/*"):
        files += cwd.glob(f"out/jobs/*/{name}")
    return {file.relative_to(cwd): file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    cwd, started = tmp_path_factory.mktemp("whole"), time.monotonic()
    run(cwd, *GRID)
    return outcome(cwd), time.monotonic() - started


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def training(cwd):
    sweep = Sweep(cwd, *GRID, patches=OFTEN)
    wait_for(lambda: any(cwd.glob("out/work/*/*.npz")))
    return sweep


def test_sigkill_at_random_moments_ends_with_the_uninterrupted_results(
    uninterrupted, tmp_path_factory
):
    expected, seconds = uninterrupted
    moments, kills = random.Random(KILLS), 0
    while kills < KILLS:
        cwd, started = tmp_path_factory.mktemp("killed"), time.monotonic()
        while kills < KILLS:
            sweep = Sweep(cwd, *GRID, patches=OFTEN)
            sweep.process.join(moments.uniform(0.1, 0.9) * seconds)
            with suppress(ProcessLookupError):
                moments.choice([os.kill, os.killpg])(sweep.process.pid, signal.SIGKILL)
            if sweep.wait().status == 0:  # too late, so aim earlier if the machine has got faster
                seconds = min(seconds, time.monotonic() - started)
                break
            kills += 1
        run(cwd, *GRID)
        assert outcome(cwd) == expected
        assert not list(cwd.rglob("*.tmp"))


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM)],
)
def test_a_signal_saves_and_leaves_no_process(uninterrupted, tmp_path, send, number):
    sweep = training(tmp_path)
    children = sweep.children()
    send(sweep.process.pid, number)
    ended = sweep.wait()
    assert ended.status == 128 + number
    assert "run again with output_dir=out" in ended.out
    assert "Traceback" not in ended.err
    assert len(children) >= 2
    assert all(map(is_gone, children))
    run(tmp_path, *GRID)
    assert outcome(tmp_path) == uninterrupted[0]


def test_workers_do_not_outlive_a_killed_sweep(tmp_path):
    sweep = Sweep(tmp_path, "epochs=100000", "train_size=200", "output_dir=out", patches=OFTEN)
    wait_for(lambda: any(tmp_path.glob("out/work/*/*.npz")))
    children = sweep.children()
    sweep.process.kill()
    sweep.wait()
    wait_for(lambda: all(map(is_gone, children)))


def test_a_killed_worker_is_started_again_from_its_checkpoint(uninterrupted, tmp_path):
    sweep = training(tmp_path)
    for child in sweep.children():
        child.kill()
    assert sweep.wait().status == 0
    assert outcome(tmp_path) == uninterrupted[0]


def test_a_full_disk_is_named_and_a_rerun_goes_on(uninterrupted, tmp_path):
    ended = run(
        tmp_path, *GRID, status=1, patches={"infogap.store.job.write_arrays": write_to_full_disk}
    )
    assert "No space left on device" in ended.err
    assert "Traceback" not in ended.err
    run(tmp_path, *GRID)
    assert outcome(tmp_path) == uninterrupted[0]
