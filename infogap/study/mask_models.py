"""One model for each mask of a supersample, built and trained as a sweep's jobs are."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from infogap.data.perturbing import noisy_labels
from infogap.encoders.classifier import Model
from infogap.errors import InputError
from infogap.measures.pool.guard import undisturbed
from infogap.sweep.config.grid import Variant
from infogap.sweep.launch.devices import find_slots
from infogap.sweep.plan.applying import refuse_unused
from infogap.sweep.plan.families import family_of
from infogap.training.fit import fit
from infogap.training.recipe import Data, Member, Watch


class MaskModels:
    """``variant`` has one λ, and m as its ``train_size``. Making this tries the model."""

    def __init__(self, variant: Variant) -> None:
        self._device = find_slots(variant.config["accelerator"], 1, will_fork=False).devices[0]
        if self._device.type == "cuda":  # a backbone's features are then computed there too
            torch.cuda.set_device(self._device)
        self._family = family_of(variant)
        refuse_unused([self._family.variant])

    def predict(
        self,
        report: Callable[[int], None],
        chosen: np.ndarray,
        trained: np.ndarray,
        seeds: list[int],
    ) -> np.ndarray:
        """A `supersample.Predict`, once ``report`` is given. That is told of each fit's size."""
        family, m = self._family, trained.shape[1]
        pool, recipe, size = family.data.training_part, family.recipe, family.footprint
        x, y = torch.from_numpy(pool.inputs(chosen)), torch.from_numpy(pool.y[pool.rows[chosen]])
        beta, noise = family.variant.points[0][0], family.variant.config["label_noise"]
        members = [
            Member(beta, seed, own, noisy_labels(y[own], len(family.data.classes), noise, seed))
            for seed, own in zip(seeds, torch.from_numpy(trained), strict=True)
        ]
        data, classes = Data(x, list(family.data.val_dataloader() or ())), []
        for pack in size.packs(members, self._device, recipe.batch_size, m):
            with TemporaryDirectory() as files:  # for callbacks, since no model is kept
                results = fit(recipe, size, data, pack, self._device, Watch(files=Path(files)))
            for result in results:
                if result.failure:
                    raise InputError(f"At m = {m}, {result.failure}. Try a lower learning rate.")
                classes.append(self._classes(result.model, x, y))
                report(m)
        return torch.stack(classes).numpy()

    def _classes(self, model: Model, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        with undisturbed(model.to(self._device)):
            pieces = self._family.footprint.in_pieces([(x, y)])
            scores = torch.cat([model(it.to(self._device, copy=True)) for it, _ in pieces])
        if scores.isnan().any():
            raise InputError("A trained model gives NaN for some samples of the supersample.")
        return scores.argmax(1).cpu()
