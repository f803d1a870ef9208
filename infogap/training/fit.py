"""Train many models on tensors. Sweeps and studies both come through here."""

import gc
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning import Callback
from torch import Tensor

from infogap.encoders.classifier import Classifier, EncoderFactory
from infogap.encoders.rbm import RBM
from infogap.engine.pack import Pack
from infogap.errors import InputError
from infogap.training.rbm import HeadModule, RBMModule
from infogap.training.schedule import Schedule
from infogap.training.sizing import footprint, split_evenly, unchecked_distributions
from infogap.training.stage import Member, PackCallback, PackSetup, Stage
from infogap.training.trainer import quiet_trainer
from infogap.training.variational import VariationalModule

__all__ = ["Fitted", "Member", "Schedule", "fit"]

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Fitted:
    """A model on the CPU with its curves by stage. If it diverged, `failure` says when."""

    model: Classifier
    curves: dict[str, dict[str, list[Any]]]
    failure: str | None
    bfloat16: bool


def fit(
    encoder: EncoderFactory,
    x: Tensor,
    y: Tensor,
    members: Sequence[Member],
    schedule: Schedule,
    *,
    classes: int,
    device: torch.device = CPU,
    callbacks: Sequence[Callback] = (),
) -> list[Fitted]:
    """One model for each member, in order, trained in packs that suit the device.

    Models take the precision of ``x``. A member's result depends on its pack only by rounding.
    """
    _check(x, y, members, classes)
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    x, y = x.to(device), y.to(device)

    def start(seed: int) -> Classifier:
        return Classifier.seeded(encoder, x.shape[1:], classes, seed).to(x.dtype)

    def fit_pack(group: list[Member]) -> list[Fitted]:
        starts = {seed: start(seed) for seed in {member.seed for member in group}}
        pack = Pack([starts[member.seed] for member in group], device)
        return _train(PackSetup(pack, group, x, y, schedule, size.replayable), callbacks)

    def fit_within_memory(group: list[Member]) -> list[Fitted]:
        try:
            return fit_pack(group)
        except (RuntimeError, MemoryError) as error:
            if len(group) == 1 or not _is_out_of_memory(error):
                raise
        # Only now has the traceback let go of the failed pack.
        _release(callbacks)
        return [fitted for half in split_evenly(group, 2) for fitted in fit_within_memory(half)]

    size = footprint(start(0), x)
    by_length = defaultdict(list)
    for position, member in enumerate(members):
        by_length[len(member.indices)].append(position)
    results: dict[int, Fitted] = {}
    for samples, positions in by_length.items():
        capacity = size.capacity(device, schedule.batch_size, samples)
        for part in split_evenly(positions, math.ceil(len(positions) / capacity)):
            group = [members[position] for position in part]
            results.update(zip(part, fit_within_memory(group), strict=True))
            if device.type == "cuda":  # the next pack needs the same memory
                _release(callbacks)
    return [results[position] for position in range(len(members))]


def _is_out_of_memory(error: Exception) -> bool:
    on_cpu = "can't allocate memory" in str(error)
    return on_cpu or isinstance(error, torch.OutOfMemoryError | MemoryError)


def _release(callbacks: Sequence[Callback]) -> None:
    """A pack is held by its callbacks, and by a cycle with its Trainer."""
    for callback in callbacks:
        if isinstance(callback, PackCallback):
            callback.stages = ()
    gc.collect()
    torch.cuda.empty_cache()


def stages(setup: PackSetup) -> list[Stage]:
    if isinstance(setup.pack.member(0).encoder, RBM):
        return [RBMModule(setup), HeadModule(setup)]
    return [VariationalModule(setup)]


def _train(setup: PackSetup, callbacks: Sequence[Callback]) -> list[Fitted]:
    steps = stages(setup)
    pack_callbacks = [callback for callback in callbacks if isinstance(callback, PackCallback)]
    for callback in pack_callbacks:
        callback.on_pack_start(steps)
    with unchecked_distributions():
        for stage in steps:
            if stage.epochs_done < stage.epochs and not any(s.all_diverged for s in steps):
                epochs = stage.epochs - stage.epochs_done
                with quiet_trainer(setup.pack.device, callbacks, epochs) as trainer:
                    trainer.fit(stage)
    results = []
    for index in range(len(setup.pack)):
        model = setup.pack.member(index)
        curves = {stage.name: stage.curves(index) for stage in steps}
        curves |= setup.extra_curves[index]
        results.append(Fitted(model, curves, _failure(steps, index, model), setup.bfloat16))
    return results


def _failure(steps: list[Stage], member: int, model: Classifier) -> str | None:
    for stage in steps:
        if (epoch := stage.diverged_at(member)) is not None:
            return f"training diverged: its loss was not finite in epoch {epoch}"
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        return "training diverged: its last weights were not finite"
    return None


def _check(x: Tensor, y: Tensor, members: Sequence[Member], classes: int) -> None:
    if len(x) != len(y) or not x.is_floating_point():
        raise InputError(f"x must be {len(y)} floating-point samples, one for each label.")
    if len(y) == 0 or y.min() < 0 or y.max() >= classes:
        raise InputError(f"y must hold labels from 0 to {classes - 1}.")
    for member in members:
        rows = member.indices
        if len(rows) == 0 or rows.min() < 0 or rows.max() >= len(x):
            raise InputError(f"A member's indices must be some of 0 to {len(x) - 1}.")
