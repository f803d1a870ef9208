"""Output folders with made-up results, written through the store, whose findings are known."""

import itertools
import math
from pathlib import Path

import numpy as np

from infogap.report.claim_findings import claim_findings
from infogap.report.evidence import Evidence
from infogap.report.findings import answers
from infogap.report.findings import notes as notes_on
from infogap.store.folder import OutputFolder
from infogap.store.identity import identity

POOL = 400


def sentences(families):
    evidence = Evidence(families)
    found = [*answers(evidence), *notes_on(evidence), *claim_findings(evidence)]
    return " ".join(f"{it.headline} {it.detail}" for it in found)


def plausible(settings):
    """The gap and the information fall with λ. A shift triples one and halves the other."""
    strength, shifted = math.log10(settings["lambda"] or 1e-6), settings["shift"] != "clean"
    noise = np.random.default_rng(int(identity("", settings)[1:], 16)).normal(1, 0.03, 3)
    information = 2 * 10 ** (-0.4 * strength) * noise[0] / (2 if shifted else 1)
    gap = (0.1 - 0.05 * strength) * noise[1] * (3 if shifted else 1)
    return {
        "collapsed": settings["lambda"] >= 1,
        "risk": (0.3 + 0.02 * (strength + 3) ** 2) * noise[2] + 4 * shifted,
        "val_risk": 0.3 + 0.02 * (strength + 3) ** 2,
        "accuracy": 0.1 if settings["lambda"] >= 1 else 0.25 if shifted else 0.95,
        "gap_quantile": gap,
        "gap_quantile_paper": 1.1 * gap,
        "gap_low": 0.9 * gap,
        "gap_high": 1.1 * gap,
        "samples_needed": round(100 * (gap / 0.05) ** 2),
        "samples_needed_low": round(80 * (gap / 0.05) ** 2),
        "samples_needed_high": round(150 * (gap / 0.05) ** 2),
        "mi_bound": information,
        "mi_lower": min(information / 4.4, math.log(POOL)),
        "mi_upper": information / 4,
        "mi_label": min(information / 5, 2.0),
        "mi_samples": POOL,
    }


def make_sweep(
    path: Path,
    results=plausible,
    *,
    datasets=("digits",),
    encoders=("vae",),
    lambdas=(1e-4, 1e-3, 1e-2, 1e-1),
    seeds=(0, 1, 2),
    shifts=("clean", "rotate_translate"),
    more=({},),
    images=True,
    notes=(),
    epochs=10,
    class_counts=None,
    source=(),
    fingerprints=(),
) -> OutputFolder:
    """``results(settings)`` gives a row's measures, a cause of failure, or None if unfinished."""
    folder = OutputFolder(path)
    with folder.writing(lambda: None):
        grid = itertools.product(datasets, encoders, more, lambdas, seeds)
        for dataset, encoder, extra, value, seed in grid:
            settings = {"dataset": dataset, "encoder": encoder, "lambda": value, "seed": seed}
            settings |= {"epochs": epochs, "train_size": 900, "val_size": 100}
            settings |= {"encoder.hidden": f"[{len(encoder)}]"} | extra
            data = {"label": dataset, "classes": list("0123456789"), "notes": list(notes)}
            data |= {"class_counts": class_counts} if class_counts else {}
            _write_job(folder, settings, data, shifts, results, images, source, dict(fingerprints))
    return folder


def _write_job(folder, settings, data, shifts, results, images, source, fingerprints):
    job = folder.job(identity(settings["encoder"], settings | fingerprints))
    measuring = {"test_size": POOL, "gap.n": 100, "gap.delta": 0.05, "gap.tolerance": 0.05}
    measuring |= {"measure.draws": 128, "measure.information_samples": 10_000}
    rows = {
        identity("row", [job.id, shift]): {
            "settings": {"shift": shift} | measuring,
            "fingerprints": {"test_data": identity("test", [settings["dataset"], shift])},
        }
        for shift in shifts
    }
    resolved = settings | {"dataset": dict(source), "data_dir": "/home/someone/data"}
    config = {"settings": settings, "fingerprints": fingerprints, "data": data, "rows": rows}
    job.write_config(config | {"encoder": {}, "objective": {}, "resolved": resolved})
    for name, asked in rows.items():
        measures = results(settings | asked["settings"])
        if isinstance(measures, str):
            job.write_failure(measures)
        elif measures is not None:
            folder.write_test_set(asked["fingerprints"]["test_data"], lambda: _test_set(images))
            _write_row(job, name, settings, dict(measures))


def _test_set(images):
    preview = np.random.default_rng(0).integers(0, 256, (12, 8, 8, 1), np.uint8)
    samples = np.array([f"patient-{i}.png" for i in range(POOL)])
    return {"samples": samples} | ({"preview": preview} if images else {})


def _write_row(job, name, settings, measures):
    summary = {
        "val_risk": measures.pop("val_risk", None),
        "train_risk": measures.pop("train_risk", 0.05),
        "train_mi_upper": 1.0,
    }
    if measures.pop("collapsed", False):  # the numbers from which the flag is derived
        summary |= {"train_risk": math.log(10), "train_mi_upper": 0.001}
    if not job.trained:
        epochs = list(range(1, settings["epochs"] + 1))
        falling = [2 / epoch + settings["lambda"] for epoch in epochs]
        curves = {"train": {"epoch": epochs, "cross_entropy": falling, "kl": falling[::-1]}}
        if settings["encoder"] == "rbm":
            curves = {"rbm": {"epoch": epochs, "reconstruction_error": falling}} | curves
        job.write_fit({}, curves | measures.get("curves", {}), {})
        job.write_summary(summary | {"baseline_risk": math.log(10)})
        if summary["val_risk"] is not None:  # unless given, every sample agrees on the best λ
            losses = measures.get("val_losses", np.full(POOL, summary["val_risk"]))
            groups = {"groups": measures["val_groups"]} if "val_groups" in measures else {}
            scores = {"losses": losses, "correct": losses < 1, "samples": np.arange(len(losses))}
            job.write_validation(scores | groups)
    for key in ("curves", "val_losses", "val_groups"):
        measures.pop(key, None)
    details = {"information": {"label_entropy": math.log(10)}} | measures.pop("details", {})
    # Exp(1) losses have a gap quantile of 0.1955 at n = 100, so these have the one that is stated.
    losses = -np.log((np.arange(POOL) + 0.5) / POOL) * measures.get("gap_quantile", 1) / 0.1955
    scores = measures.pop("scores", {"losses": losses + measures.get("risk", 0)})
    scores.setdefault("correct", np.arange(POOL) < POOL * measures.get("accuracy", 0))
    ends = {
        f"{column}_{end}": measures[column] * factor
        for column in ("risk", "accuracy")
        for end, factor in (("low", 0.9), ("high", 1.05))
        if column in measures
    }
    job.write_row(name, {"pool_size": POOL} | ends | measures, details, scores, grouping=None)
