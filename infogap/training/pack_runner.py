"""The pack runner: one `Learner`'s rule, applied to many λ and seeds as a recorded step."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from infogap.engine.batches import Batches
from infogap.engine.optimisers import MovingAverage, counterpart
from infogap.engine.pack import Pack
from infogap.engine.stepper import Stepper
from infogap.products import float32_products, has_fast_bfloat16, has_tf32
from infogap.training.checkpoint import Arrays, as_json_array
from infogap.training.learner import Learner, Stage
from infogap.training.pack_validation import PackValidation
from infogap.training.recipe import CurvesOf, Data, Fitted, Member, Recipe, Table, Watch
from infogap.training.trial import optimiser_schedule
from infogap.transfers import upload


def fit_pack(recipe: Recipe, data: Data, members: Sequence[Member], watch: Watch) -> list[Fitted]:
    return _PackFit(recipe, data, members, watch).run()


class _PackFit:
    def __init__(self, recipe: Recipe, data: Data, members: Sequence[Member], watch: Watch) -> None:
        self.recipe, self.data, self.members, self.watch = recipe, data, members, watch
        seeds = {member.seed for member in members}
        starts = {seed: recipe.start(0.0, seed).to(data.x.dtype) for seed in seeds}
        models: list = [starts[member.seed] for member in members]
        self.model: Learner = models[0]
        self.pack = Pack(models, data.x.device)
        may_round = recipe.bfloat16 and getattr(self.model.encoder, "tolerates_bfloat16", False)
        self.bfloat16 = may_round and has_fast_bfloat16(data.x.device)
        self.tf32 = may_round and has_tf32(data.x.device)

        trained = {name: self.pack.tensors[name] for name in self.pack.trainable}
        self.average = None if recipe.average is None else MovingAverage(trained, recipe.average)
        self.current = self.pack.evaluating(self.average.weights if self.average else {})
        """The models as they are now, which with an average are not the ones being trained."""
        self.validation = None
        if recipe.early_stopping:
            self.validation = PackValidation(
                self.current, data.validation, recipe.epochs, self.bfloat16
            )
        self.measures: list[dict[str, Table]] = [{} for _ in members]
        ends = [stage.first_epoch for stage in self.model.stages[1:]] + [recipe.epochs]
        self.stages = [_StageFit(self, *it) for it in zip(self.model.stages, ends, strict=True)]

    def run(self) -> list[Fitted]:
        self._resume()
        total = sum(it.stage.cost * it.epochs for it in self.stages)
        for stage in self.stages:
            while stage.epochs_done < stage.epochs and not any(
                it.all_diverged for it in self.stages
            ):
                if stage.train_block():
                    if stage is self.stages[-1]:
                        self._end_epoch(stage.epochs_done)
                    self.watch.curves(self._all_curves)
                self.watch.progress(sum(it.stage.cost * it.progress for it in self.stages) / total)
                self.watch.checkpoints.offer(self._arrays)
        kept = (self.validation.best if self.validation else self.current).on_cpu()
        return [self._result(kept.member(index), index) for index in range(len(self.members))]

    def _end_epoch(self, epochs_done: int) -> None:
        if self.validation:
            self.validation.run(epochs_done - 1, may_keep=self.model.warmth(epochs_done - 1) == 1)
        for index, curves in enumerate(self.measures):
            model = partial(self.current.member, index)
            self.watch.measure_if_due(epochs_done, model, self.members[index].seed, curves)

    def _all_curves(self) -> CurvesOf:
        return [(member, self._curves(index)) for index, member in enumerate(self.members)]

    def _curves(self, member: int) -> dict[str, Table]:
        curves = {it.stage.name: it.curves(member) for it in self.stages}
        if self.validation:
            curves["train"] |= self.validation.curves(member, self.stages[-1].epochs_done)
        return curves | self.measures[member]

    def _result(self, model: Learner, member: int) -> Fitted:
        model.beta = self.members[member].beta
        return Fitted(model, self._curves(member), None, self.bfloat16, self.tf32)

    def _state(self) -> dict[str, Tensor]:
        """With the measures so far, all that resuming needs. It is loaded by copying in place."""
        state = {f"pack/{name}": tensor for name, tensor in self.pack.tensors.items()}
        for part in (*self.stages, self.average, self.validation):
            state |= part.state if part else {}
        return state

    def _arrays(self) -> Arrays:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._state().items()}
        return arrays | {"extra_curves": as_json_array([*enumerate(self.measures)])}

    def _resume(self) -> None:
        if arrays := self.watch.checkpoints.open((it.beta, it.seed) for it in self.members):
            for name, tensor in self._state().items():
                tensor.copy_(torch.from_numpy(arrays[name]))
            for member, curves in json.loads(arrays["extra_curves"].tobytes()):
                self.measures[member] = curves


class _StageFit:
    """One stage of a pack, a block of steps at a time."""

    def __init__(self, fit: _PackFit, stage: Stage, end: int) -> None:
        self.stage, self.epochs, self._fit = stage, end - stage.first_epoch, fit
        kind, schedule = optimiser_schedule(fit.model, end)
        own = [name for name in fit.pack.trainable if name.startswith(stage.trains)]
        optimiser = counterpart(kind, schedule)
        assert optimiser is not None  # or the trial would have chosen the stock runner
        self._optimiser = optimiser({name: fit.pack.tensors[name] for name in own}, schedule)
        self._batches = fit.data.batches(fit.recipe, fit.members, stage.noise, stage.name)
        betas = torch.tensor([member.beta for member in fit.members], dtype=fit.data.x.dtype)
        self._full_betas = upload(betas, fit.pack.device)
        self._betas = self._full_betas.clone()
        self._blocks_done = torch.zeros((), dtype=torch.int64)
        self._totals = fit.data.x.new_zeros(len(fit.pack), len(stage.logged))
        self._history = torch.zeros(self.epochs, *self._totals.shape, device=fit.pack.device)
        self._looked_at, self._all_diverged = 0, False
        self._stepper: Stepper | None = None
        state = {"blocks_done": self._blocks_done, "totals": self._totals, "history": self._history}
        self.state = {
            f"{stage.name}/{key}": it for key, it in (state | self._optimiser.state).items()
        }

    @property
    def epochs_done(self) -> int:
        return int(self._blocks_done) // self._batches.blocks

    @property
    def progress(self) -> float:
        return int(self._blocks_done) / self._batches.blocks

    @property
    def all_diverged(self) -> bool:
        """Looking waits for a GPU, so there it is done only after epochs 1, 2, 4, 8 and so on."""
        done = self.epochs_done
        if done > self._looked_at and (self._history.is_cpu or done.bit_count() == 1):
            self._looked_at = done
            self._all_diverged = not self._history[done - 1].isfinite().all(1).any()
        return self._all_diverged

    def curves(self, member: int) -> Table:
        """Each value's mean over each epoch."""
        columns = self._history[: self.epochs_done, member].T.tolist()
        values = dict(zip(self.stage.logged, columns, strict=True))
        return {"epoch": [*range(1, self.epochs_done + 1)], **values}

    def train_block(self) -> bool:
        """Returns whether that ended an epoch."""
        epoch, block = divmod(int(self._blocks_done), self._batches.blocks)
        self._optimiser.start_epoch(self.stage.first_epoch + epoch)
        warmth = self._fit.model.warmth(self.stage.first_epoch + epoch)
        torch.mul(self._full_betas, warmth, out=self._betas)
        self._stepper = self._stepper or self._new_stepper()
        with float32_products(tf32=self._fit.tf32):
            self._stepper.run(epoch, block)
        if reason := self._stepper.why_no_graph:
            self._fit.watch.note(f"trains without a CUDA graph, which is slower, since {reason}")
        self._blocks_done += 1
        if self.epochs_done == epoch:
            return False
        self._history[epoch] = self._totals / self._batches.size
        self._totals.zero_()
        if self.epochs_done == self.epochs:
            self._stepper = None  # its recordings hold memory
        return True

    def _new_stepper(self) -> Stepper:
        fit = self._fit
        batches = self._feature_batches() if self.stage.features else self._batches
        return Stepper(
            *(fit.pack, self.stage.rule, self._betas, batches, self._optimiser),
            *(fit.average, self._totals),
            steps=self.epochs * math.ceil(batches.size / fit.recipe.batch_size),
            bfloat16=fit.bfloat16,
        )

    @torch.no_grad()
    def _feature_batches(self) -> Batches:
        """The features do not change within the stage, so they are computed once."""
        fit, size, features, members = self._fit, self._batches.size, [], []
        assert self.stage.features is not None
        for index, member in enumerate(fit.members):
            model = fit.current.member(index)
            features += [self.stage.features(model, x) for x in fit.data.inputs(member)]
            members.append(replace(member, indices=torch.arange(size) + index * size))
        data = Data(torch.cat(features))
        return data.batches(fit.recipe, members, self.stage.noise, self.stage.name)
