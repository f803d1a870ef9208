"""A family is all that decides a fit but λ and the seed. Making one tries it on the data."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import psutil
import torch

from infogap.data.module import ShiftedData
from infogap.data.perturbing import Augmentation
from infogap.data.spec import DataSpec
from infogap.encoders.classifier import Classifier
from infogap.errors import InputError, describe
from infogap.seeding import global_state_kept
from infogap.sweep.config.grid import Config, Variant
from infogap.sweep.plan.applying import IGNORED_BY, WITHOUT_LAMBDA, model_name, without
from infogap.sweep.plan.input_range import with_input_range
from infogap.sweep.plan.stopping import keeps_best_epoch
from infogap.targets import code_fingerprint, is_built_in
from infogap.training import building
from infogap.training.recipe import CPU, Recipe
from infogap.training.sizing import COPIES_OF_A_WEIGHT, Footprint
from infogap.training.trial import (
    example_batch,
    footprint,
    trial_samples,
    unchecked_distributions,
    why_not_recorded,
)
from infogap.training.variational import VariationalModule


@dataclass(frozen=True)
class Family:
    """Only jobs of one family share a pack."""

    variant: Variant
    """With ``auto`` decided, and without the keys that do not apply to its model."""
    data: ShiftedData
    footprint: Footprint
    is_unusual: bool
    """It has a frozen part or a strided weight, which the first release trained wrongly."""

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_of(self.variant.config, self.data)


def prepared(spec: DataSpec) -> ShiftedData:
    """Read and split once in a process, and in the workers that are forked from it."""
    return _prepared(json.dumps(vars(spec)))


@cache
def _prepared(spec: str) -> ShiftedData:
    data = ShiftedData(DataSpec(**json.loads(spec)))
    data.setup()
    return data


def is_own(data: ShiftedData) -> bool:
    return not data.spec.dataset["_target_"].startswith("infogap.data.sources.published.")


def recipe_of(config: Config, data: ShiftedData) -> Recipe:
    augment = Augmentation(config["augment"], data) if config["augment"] else None
    sizes = data.input_shape, len(data.classes), data.sizes["train"]
    return building.build_recipe(config, *sizes, augment)


def own_code(config: Config) -> list[str | None]:
    """Hashes of the user's code in the model, and in the rest of its recipe."""
    rest = ("optimizer", "scheduler", "callbacks", "trainer")
    groups = building.MODEL_SECTIONS, rest
    return [_code(json.dumps([config[section] for section in group])) for group in groups]


@cache
def _code(sections: str) -> str | None:
    """As it was when this process imported it, which is the code that runs here."""
    return code_fingerprint(json.loads(sections))


def family_of(variant: Variant) -> Family:
    data = prepared(variant.data)
    variant = with_input_range(variant, data)
    x = torch.full((1, *data.input_shape), 0.5)
    with _blamed_on(variant, data), global_state_kept(CPU), unchecked_distributions():
        variant = without(variant, _ignored(variant, data))
        variant = without(variant, [] if data.features else ["backbone_size"])
        if data.trains_on_all and not variant.config["label_noise"]:
            variant = without(variant, ["subset_seed"])
        recipe, beta = recipe_of(variant.config, data), variant.points[0][0]
        model = recipe.start(beta, 0)
        if isinstance(model, VariationalModule):
            variant = without(variant, _unread(model, x, variant))
            _check_schedule(model, variant.config, data)
        elif variant.config["module"] and not variant.interpolates_lambda:
            variant = without(variant, ["lambda"])
        if isinstance(recipe.augment, Augmentation):
            recipe.augment.check()
        asked = variant.config["early_stopping"]
        by_default = is_own(data) or data.features is not None
        stops = keeps_best_epoch(asked, by_default, recipe, model, data.sizes["val"])
        variant = replace(variant, config=variant.config | {"early_stopping": stops})
        model.prior()
        is_unusual = not all(module.training for module in model.modules())
        is_unusual |= not all(weight.is_contiguous() for weight in model.parameters())
        return Family(variant, data, footprint(recipe, x, beta), is_unusual)


@contextmanager
def _blamed_on(variant: Variant, data: ShiftedData) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the user's own code may raise anything
        inputs = f"the backbone's features of {data.label}" if data.features else data.label
        raise InputError(f"{model_name(variant)} fails on {inputs}: {describe(error)}") from error


def _ignored(variant: Variant, data: ShiftedData) -> tuple[str, ...]:
    config = variant.config
    if config["module"]:
        return IGNORED_BY["module"]
    _check_fits_memory(config, data)
    if building.is_rbm(config):
        if data.features and not data.features.squashed:
            raise InputError("an RBM gets them within 0 to 1 only if its class's name ends in RBM.")
        return IGNORED_BY["rbm"]
    encoder = building.build_encoder(config, data.input_shape)
    has_law = Classifier(encoder, data.input_shape, len(data.classes)).family is not None
    # Without a KL the built-in objectives are all the cross-entropy.
    is_moot = not has_law and is_built_in(config["objective"]["_target_"])
    return IGNORED_BY["gradient"] + (("objective._target_",) if is_moot else ())


def _unread(model: VariationalModule, x: torch.Tensor, variant: Variant) -> list[str]:
    """The settings that the objective makes no use of."""
    x = trial_samples(x)
    terms = model.terms(*example_batch(model, x))
    model.objective(terms)
    unread = [] if "beta" in vars(terms) else [*WITHOUT_LAMBDA]
    if "cross_entropy" not in vars(terms) and not building.smooths_itself(variant.config):
        unread.append("objective.label_smoothing")
    # An objective that branches may read them in another step.
    if unread and not is_built_in(variant.config["objective"]["_target_"]):
        unread = [] if why_not_recorded(model, x) else unread
    return [key for key in unread if not (key == "lambda" and variant.interpolates_lambda)]


def _check_schedule(model: VariationalModule, config: Config, data: ShiftedData) -> None:
    """A one-cycle schedule that was told another length would end early, or never come down."""
    schedule: dict[str, Any] = model.configure_optimizers().get("lr_scheduler", {})
    steps = building.scheduler_steps(config, data.sizes["train"])
    if (total := getattr(schedule.get("scheduler"), "total_steps", steps)) != steps:
        raise InputError(
            f"its scheduler is set up for {total:,} steps, but takes one each "
            f"{schedule['interval']} (scheduler.interval), which makes {steps:,}."
        )


def _check_fits_memory(config: Config, data: ShiftedData) -> None:
    try:
        with torch.device("meta"):
            encoder = building.build_encoder(config, data.input_shape)
    except (RuntimeError, TypeError, InputError):
        return  # it needs real tensors, or building it will say what is wrong
    weights = sum(parameter.numel() for parameter in encoder.parameters())
    needed, available = 4 * COPIES_OF_A_WEIGHT * weights, psutil.virtual_memory().total
    if needed > available:
        raise InputError(
            f"its {weights:,} weights need {needed / 1e9:,.0f} GB to train, "
            f"and this machine has {available / 1e9:,.0f} GB."
        )
