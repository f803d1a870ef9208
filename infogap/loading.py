"""Trained models, back from an output folder."""

import os
import warnings

import torch

from infogap.encoders.classifier import Model
from infogap.errors import InputError
from infogap.seeding import global_state_kept
from infogap.store.folder import OutputFolder
from infogap.store.job import JobFolder
from infogap.targets import code_fingerprint, locate, look_in, targets_in
from infogap.training.building import MODEL_SECTIONS, build_model


def load(output_dir: str | os.PathLike[str], job: str, *, allow_import: bool = False) -> Model:
    """A job's trained model, on the CPU and in eval mode. Nothing is unpickled.

    Args:
        output_dir: The sweep's folder.
        job: A value of the `job` column.
        allow_import: Lets an encoder, an objective or a module of your own be imported, which runs
            its code. It is looked for on `sys.path`, then in the sweep's `--config-dir`.

    Returns:
        A module that maps prepared inputs to each class's log-probability.

    Examples:
        >>> from infogap.data.prepare import prepare
        >>> model = infogap.load("outputs/trial", "vae-73f255cb4baf")
        >>> model.data_description["classes"]
        ['ill', 'well']
        >>> model(prepare(model.data_description, "new.csv")).shape
        torch.Size([5, 2])
    """
    folder = OutputFolder.open(output_dir).find_job(job)
    config = folder.config()
    if not folder.trained:
        cause = (folder.failure() or {}).get("cause", "it has not finished")
        raise InputError(f"Job {job} has no trained model: {cause}.")
    sections = [config.get(section) for section in MODEL_SECTIONS]
    if foreign := ", ".join(it for it in map(str, targets_in(sections)) if not _is_our_class(it)):
        if not allow_import:
            raise InputError(
                f"Job {job} needs {foreign}, and importing that runs its code. "
                "If you trust it, pass allow_import=True."
            )
        look_in(config["import_paths"])
        if code_fingerprint(*sections) != config["fingerprints"]["encoder_code"]:
            warnings.warn(f"{foreign} has been edited since job {job} was trained.", stacklevel=2)
    return restore(folder)


def restore(job: JobFolder) -> Model:
    """The model of a job whose classes may be imported."""
    config = job.config()
    data, settings = config["data"], config["settings"]
    with global_state_kept(torch.device("cpu")):
        point = settings["lambda"], settings["seed"]
        model = build_model(config, data["input_shape"], len(data["classes"]), *point)
    model.data_description = data
    return with_weights(model, job).eval()


def with_weights(model: Model, job: JobFolder) -> Model:
    model.load_state_dict({name: torch.from_numpy(array) for name, array in job.weights().items()})
    return model


def _is_our_class(target: str) -> bool:
    if not target.startswith(("infogap.encoders.", "infogap.objectives.")):
        return False
    found = locate(target)
    return isinstance(found, type) and f"{found.__module__}.{found.__name__}" == target
