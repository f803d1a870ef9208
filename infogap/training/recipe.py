"""An encoder's YAML, read as a class with its arguments and the way to train it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from infogap.targets import locate
from infogap.training.schedule import Schedule

TRAINING_KEYS = ("lr", "training")


def encoder_factory(encoder: Mapping[str, Any]) -> partial[Any]:
    """Every key but ``_target_`` and `TRAINING_KEYS` is an argument of the class."""
    arguments = {key: encoder[key] for key in encoder if key not in ("_target_", *TRAINING_KEYS)}
    return partial(locate(encoder["_target_"]), **arguments)


def schedule_of(config: Mapping[str, Any]) -> Schedule:
    encoder = config["encoder"]
    return Schedule(
        epochs=config["epochs"],
        batch_size=config["batch_size"],
        precision=config["precision"],
        lr=encoder.get("lr", Schedule.lr),
        **encoder.get("training", {}),
    )
