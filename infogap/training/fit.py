"""Train the members of one pack, by the runner that suits. Sweeps and studies both come here."""

import gc
import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from infogap.engine.recording.replay import UnrecordableError
from infogap.errors import InputError, describe, is_out_of_memory
from infogap.seeding import global_state_kept
from infogap.training.learner import Learner
from infogap.training.pack_runner import fit_pack
from infogap.training.recipe import CPU, Data, Fitted, Member, Recipe, Watch, kept_epoch
from infogap.training.sizing import Footprint, split_evenly
from infogap.training.stock_runner import fit_stock
from infogap.training.trial import unchecked_distributions

_LOSSES = ("cross_entropy", "kl", "reconstruction_error", "loss")


def fit(
    recipe: Recipe,
    size: Footprint,
    data: Data,
    members: Sequence[Member],
    device: torch.device = CPU,
    watch: Watch | None = None,
) -> list[Fitted]:
    """One model for each member, in order. `Footprint.packs` says which members go together.

    Models take the precision of the data. A member's result depends on its pack only by rounding.
    """
    _check(recipe, data, members)
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    # Cut for a full pack on a CPU, so that a member's draws do not depend on its own pack.
    full_pack = size.capacity(CPU, recipe.batch_size, len(members[0].indices))
    validation = size.in_pieces(data.validation, full_pack)
    data = Data(data.x.to(device), [(x.to(device), y.to(device)) for x, y in validation])
    watch = watch or Watch()
    with global_state_kept(device), unchecked_distributions():
        if size.needs_stock:
            results = [fit_stock(recipe, data, member, watch) for member in members]
        else:
            results = _fit_somehow(recipe, data, members, watch)
        return [_finished(*pair, recipe, data) for pair in zip(results, members, strict=True)]


def _fit_somehow(
    recipe: Recipe, data: Data, members: Sequence[Member], watch: Watch
) -> list[Fitted]:
    """As one pack, or else in smaller ones: for lack of memory, or since a GPU refuses the step."""
    results, parts = [], []
    try:
        results = fit_pack(recipe, data, members, watch)
    except UnrecordableError as error:
        cause = describe(error.__cause__ or error)
        if len(members) == 1:
            watch.note(f"trains under Lightning's Trainer, since its step failed: {cause}")
            return [fit_stock(recipe, data, members[0], watch)]
        watch.note(f"trains one job at a time, since a pack's step failed: {cause}")
        parts = split_evenly(members, len(members))
    except Exception as error:
        if len(members) == 1 or not is_out_of_memory(error):
            raise
        parts = split_evenly(members, 2)
    # Only now has a traceback let go of the pack, which is in a cycle with its stages.
    if parts or data.x.is_cuda:
        gc.collect()
    if parts:
        torch.cuda.empty_cache()
    return results + [it for part in parts for it in _fit_somehow(recipe, data, part, watch)]


@torch.no_grad()
def _finished(fitted: Fitted, member: Member, recipe: Recipe, data: Data) -> Fitted:
    if isinstance(fitted.model, Learner):
        table = fitted.curves["train"]
        for name, value in fitted.model.constant_curves(data.inputs(member), data.x.device).items():
            table[name] = [value] * len(table["epoch"])
        if fitted.model.warmth(0) < 1:
            table["lambda_share"] = [fitted.model.warmth(epoch - 1) for epoch in table["epoch"]]
    failure = _failure(fitted)
    if not failure and recipe.early_stopping and kept_epoch(fitted.curves["train"]) is None:
        failure = (
            "early_stopping has no epoch to keep: training ended before a finite validation risk "
            "at the full λ"
        )
    return replace(fitted, failure=failure)


def _failure(fitted: Fitted) -> str | None:
    for table in fitted.curves.values():
        for epoch, *losses in zip(
            *(table[it] for it in ("epoch", *_LOSSES) if it in table), strict=True
        ):
            if not all(loss is None or math.isfinite(loss) for loss in losses):
                return f"training diverged: its loss was not finite in epoch {epoch}"
    if not all(parameter.isfinite().all() for parameter in fitted.model.parameters()):
        return "training diverged: its last weights were not finite"
    return None


def _check(recipe: Recipe, data: Data, members: Sequence[Member]) -> None:
    if recipe.early_stopping and not data.validation:
        raise InputError("early_stopping needs validation samples.")
    for member in members:
        rows = member.indices
        if len(rows) == 0 or rows.min() < 0 or rows.max() >= len(data.x):
            raise InputError(f"A member's indices must be some of 0 to {len(data.x) - 1}.")
