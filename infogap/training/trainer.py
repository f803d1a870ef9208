"""The Lightning Trainer that the package uses for itself."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment


@contextmanager
def quiet_trainer(
    device: torch.device, callbacks: Sequence[Callback], max_epochs: int = 1
) -> Iterator[Trainer]:
    """One device, no files, no banners, and no reaction to SLURM's variables."""
    logger = logging.getLogger("pytorch_lightning")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield Trainer(
                accelerator=device.type,
                devices=[device.index or 0] if device.type == "cuda" else 1,
                max_epochs=max_epochs,
                callbacks=list(callbacks),
                plugins=[LightningEnvironment()],
                logger=False,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            )
    finally:
        logger.setLevel(level)
