"""The Lightning Trainer that the package uses for itself."""

import logging
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException


@contextmanager
def quiet_trainer(
    device: torch.device, callbacks: Sequence[Callback], max_epochs: int = 1
) -> Iterator[Trainer]:
    """One device, no files, no banners, and no reaction to SLURM's variables."""
    logger = logging.getLogger("pytorch_lightning")
    level, on_interrupt = logger.level, signal.getsignal(signal.SIGINT)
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
    except SIGTERMException:  # whose exit status is 0
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as error:  # Lightning turns Ctrl-C into this, and ignores it from then on
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise error.__context__ from None
    finally:
        logger.setLevel(level)
