"""Trained models, back from an output folder."""

import os
import sys
import warnings

import torch

from infogap.encoders.classifier import Classifier
from infogap.errors import InputError
from infogap.store.folder import OutputFolder
from infogap.store.job import JobFolder
from infogap.targets import locate, source_fingerprint
from infogap.training.recipe import encoder_factory


def load(output_dir: str | os.PathLike[str], job: str, *, allow_import: bool = False) -> Classifier:
    """A job's trained model, on the CPU and in eval mode.

    Nothing is unpickled. A job with an encoder of your own names a class to import, and importing
    runs code, so it needs ``allow_import=True``. The class is looked for on ``sys.path`` and then
    in the ``--config-dir`` that the sweep had.
    """
    folder = OutputFolder.open(output_dir).find_job(job)
    config = folder.config()
    target = config["encoder"]["_target_"]
    if not folder.trained:
        cause = (folder.failure() or {}).get("cause", "it has not finished")
        raise InputError(f"Job {job} has no trained model: {cause}.")
    if not _is_built_in_encoder(target):
        if not allow_import:
            raise InputError(
                f"Job {job} needs {target}, and importing that runs its code. "
                "If you trust it, pass allow_import=True."
            )
        sys.path += [path for path in config["import_paths"] if path not in sys.path]
        if source_fingerprint(target) != config["fingerprints"]["encoder_code"]:
            warnings.warn(f"{target} has been edited since job {job} was trained.", stacklevel=2)
    return restore(folder)


def restore(job: JobFolder) -> Classifier:
    """The model of a job whose encoder may be imported."""
    config = job.config()
    shape, classes = config["data"]["input_shape"], len(config["data"]["classes"])
    model = Classifier.seeded(encoder_factory(config["encoder"]), shape, classes, seed=0)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in job.weights().items()})
    model.data_description = config["data"]
    return model.eval()


def _is_built_in_encoder(target: str) -> bool:
    if not target.startswith("infogap.encoders."):
        return False
    found = locate(target)
    return isinstance(found, type) and f"{found.__module__}.{found.__name__}" == target
