"""A test set as the model sees it: each sample's law, label and loss."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributions

from infogap.domains import as_array, as_losses
from infogap.errors import InputError
from infogap.laws import Law, as_law
from infogap.laws.law import concatenated
from infogap.measures.baseline import as_labels
from infogap.measures.pool import tokens
from infogap.measures.pool.batches import Batch, run_model
from infogap.measures.pool.devices import fetched
from infogap.measures.pool.logits import (
    check_not_a_probability,
    check_not_probabilities,
    check_not_sigmoids,
    unwrapped,
)
from infogap.measures.pool.losses import (
    Decoder,
    as_logits,
    at_least_float32,
    average_draws,
    is_one_logit,
    reachable,
    rows_of,
    run_decoder,
    source_of_logits,
)
from infogap.seeding import stream
from infogap.transfers import upload

Encoder = Callable[..., object]

INSPECTED = 256  # samples whose logits must not all be probabilities
CALIBRATION_BINS = 15
_MOST_LOGITS = 2**22  # scored at once, so that a large vocabulary needs no second copy of a batch


@dataclass(frozen=True, eq=False)
class Pool:
    risk: float
    accuracy: float
    classes: int
    labels: Tensor
    losses: Tensor
    correct: Tensor
    label_losses: Tensor | None
    """Each sample's loss under every label, ``[samples, classes]``, if it was asked for."""
    law: Law | None
    """As the encoder shaped it, where `devices` says. None for a deterministic encoder."""
    device: torch.device
    """The one that the model's codes were on."""
    groups: np.ndarray | None = None
    """Each loss's group, or None if the losses are independent."""
    of_tokens: bool = False
    entropy: float | None = None
    """The mean entropy of the predicted probabilities, which needs no labels."""
    calibration_error: float | None = None
    """Of the predicted class's probability, in `CALIBRATION_BINS` bins of equal width."""


class PoolBuilder:
    """Takes a test set batch by batch.

    Noise is drawn by a sample's place in the whole set, so the batch size does not matter.
    """

    def __init__(
        self,
        encoder: Encoder,
        decoder: Decoder | None,
        draws: int,
        all_labels: bool = False,
        groups: Any = None,
        next_token: bool | None = None,
    ) -> None:
        if next_token is not None and not isinstance(next_token, bool):
            raise InputError(f"next_token must be True, False or None, not {next_token!r}.")
        self.encoder, self.decoder = encoder, decoder
        self.draws, self.all_labels, self.next_token = draws, all_labels, next_token
        self.group_key = groups if isinstance(groups, str) else None
        self.groups: list[np.ndarray] = []
        if groups is not None and self.group_key is None:
            self.groups.append(_as_groups(groups))
        self.device = torch.device("cpu")
        self.laws: list[Law] = []
        self.labels: list[Tensor] = []
        self.scores: list[Tensor] = []  # left on the device, since each copy would wait for it
        self.label_losses: list[Tensor] = []
        self.first_outputs: list[Tensor] = []
        self.lengths: list[Tensor] = []  # for sequences: how many tokens of each are scored
        self.classes = 0

    def add(self, given: Any) -> None:
        batch = Batch.read(given, self.group_key)
        if not len(batch.labels):
            return
        if batch.groups is not None:
            self.groups.append(_as_groups(batch.groups))
        output = run_model(self.encoder, batch)
        if isinstance(output, Law | distributions.Distribution):
            self._add_law(as_law(output), batch)
        elif isinstance(output := unwrapped(output), Tensor):
            codes = torch.atleast_1d(output)
            _check_samples(codes.shape, batch.labels, least_axes=1)
            self.device = codes.device
            self._add_logits(fetched(run_decoder(self.decoder, codes)), batch)
        else:
            raise InputError(
                f"The encoder must return a law or a tensor, not a {type(output).__name__}. "
                "An output with .logits serves too. Wrap a mean and a standard deviation in "
                "torch.distributions.Normal."
            )

    def _add_law(self, law: Law, batch: Batch) -> None:
        _check_samples(law.shape, batch.labels, least_axes=2)
        labels, places = self._labels_for(law.shape, batch)
        if not len(labels):
            return
        # A distribution's scalar parameter may be left on the CPU.
        devices = [parameter.device for parameter in law.parameters if not parameter.is_cpu]
        self.device = next(iter(devices), self.device)
        law = law.map(lambda p: fetched(upload(p, self.device))).expand(law.shape)
        law = law.map(lambda p: at_least_float32(p).clone())
        if places is not None:
            law = law.map(lambda p: p[places[:, 0], places[:, 1]])
        if self.laws and law.shape[1:] != self.laws[0].shape[1:]:
            shapes = f"{list(self.laws[0].shape[1:])} to {list(law.shape[1:])}"
            raise InputError(f"The shape of a sample's code changed from {shapes}.")
        self.laws.append(law)
        self.labels.append(labels)

    def _add_logits(self, output: Tensor, batch: Batch) -> None:
        labels, places = self._labels_for(output.shape, batch)
        if not len(labels):
            return
        blocks: Iterable[tuple[Tensor, Tensor]] = [(output, labels)]
        if places is not None:
            step = max(1, _MOST_LOGITS // output.shape[2])
            parts = zip(places.split(step), labels.split(step), strict=True)
            blocks = ((output[at[:, 0], at[:, 1]], y) for at, y in parts)
        for block, y in blocks:
            log_q = as_logits(block, len(y), self.decoder).log_softmax(-1)
            self._score(-log_q, log_q.exp(), y)
            if (room := INSPECTED - sum(map(len, self.first_outputs))) > 0:
                self.first_outputs.append(block.reshape(len(y), -1)[:room].clone())
        self.labels.append(labels)

    def _labels_for(self, shape: torch.Size, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """The labels to score. For tokens, also the sequence and the position that predict each."""
        labels = batch.labels
        of_tokens = len(shape) == 3 and shape[:2] == labels.shape
        if not of_tokens and labels.shape[1:].numel() != 1:
            raise InputError(
                f"Labels of shape {list(labels.shape)} need the output [samples, tokens, classes], "
                f"not {list(shape)}. For one label a sample, give class indices of shape [samples]."
            )
        if (self.labels or self.lengths) and of_tokens != bool(self.lengths):
            raise InputError("Some batches have a label for each token, and others do not.")
        if not of_tokens:
            if self.next_token:
                raise InputError("next_token needs labels of shape [samples, tokens].")
            return as_labels(labels.flatten()), None
        if self.all_labels:
            raise InputError("theorem needs one label a sample, not one for each token.")
        tokens.check_padding(self.encoder, batch)
        if self.next_token is None and (labels != tokens.PADDING).any():
            self.next_token = tokens.predicts_next_token(self.encoder, batch)
        labels = tokens.targets(labels, next_token=bool(self.next_token))
        scored = labels != tokens.PADDING
        tokens.check_predictors(self.encoder, batch, scored)
        self.lengths.append(scored.sum(1))
        return as_labels(labels[scored]), scored.nonzero()

    def finish(self) -> Pool:
        if not self.labels:
            cause = "every label is -100" if self.lengths else "its batches hold no samples"
            raise InputError(f"The test set is empty: {cause}.")
        labels, law = torch.cat(self.labels), self._joined_law()
        groups = self._joined_groups(len(labels))
        decoder = reachable(self.decoder, self.device)
        self._check_logits(law, decoder, labels)
        if law is not None:
            done = 0
            for losses, probabilities in average_draws(law, decoder, self.draws):
                self._score(losses, probabilities, labels[done : done + len(losses)])
                done += len(losses)
        losses, confidences, predictions, entropies = torch.cat(self.scores, 1).cpu()
        correct = predictions == labels
        return Pool(
            risk=float(as_losses(losses).mean()),
            accuracy=int(correct.sum()) / len(labels),
            classes=self.classes,
            labels=labels,
            losses=losses.clone(),
            correct=correct,
            label_losses=torch.cat(self.label_losses).cpu() if self.all_labels else None,
            law=law,
            device=self.device,
            groups=groups,
            of_tokens=bool(self.lengths),
            entropy=float(entropies.double().mean()),
            calibration_error=_calibration_error(confidences.double().numpy(), correct.numpy()),
        )

    def _check_logits(self, law: Law | None, decoder: Decoder | None, labels: Tensor) -> None:
        if law is None:
            output = torch.cat(self.first_outputs)
        else:
            first = rows_of(law, slice(INSPECTED))
            noise = law.fill_noise(torch.empty(first.shape), stream("measure", "logits"))
            like = law.parameters[0]
            output = run_decoder(decoder, first.draw(upload(noise, like.device).to(like.dtype)))
        output, labels, source = output.cpu(), labels[:INSPECTED], source_of_logits(self.decoder)
        if is_one_logit(output, len(labels)):
            check_not_a_probability(output.flatten(), as_labels(labels, 2), source)
        else:
            check_not_probabilities(as_logits(output, len(labels), self.decoder), source)
        check_not_sigmoids(output, self.encoder if self.decoder is None else self.decoder, source)

    def _joined_groups(self, losses: int) -> np.ndarray | None:
        """A sequence is a group, unless it belongs to a larger one."""
        lengths = torch.cat(self.lengths).numpy() if self.lengths else np.ones(losses, int)
        if not self.groups:
            return np.arange(len(lengths)).repeat(lengths) if self.lengths else None
        groups = np.concatenate(self.groups)
        if len(groups) != len(lengths):
            raise InputError(
                f"groups has {len(groups):,} values, but the batches hold {len(lengths):,} "
                f"{'sequences' if self.lengths else 'samples'}. Give one for each, in their order."
            )
        return groups.repeat(lengths)

    def _joined_law(self) -> Law | None:
        if not self.laws:
            return None
        law = concatenated(self.laws)
        self.laws.clear()
        check_finite(law, "The encoder's law")
        return law

    def _score(self, label_losses: Tensor, probabilities: Tensor, labels: Tensor) -> None:
        if self.classes not in (0, label_losses.shape[1]):
            counts = f"{self.classes} to {label_losses.shape[1]}"
            raise InputError(f"The number of logits changed from {counts} between batches.")
        self.classes = label_losses.shape[1]
        labels = upload(as_labels(labels, self.classes), label_losses.device)
        losses = label_losses.gather(1, labels[:, None])[:, 0]
        confidences, predictions = probabilities.max(1)
        entropies = torch.special.entr(probabilities).sum(1)
        self.scores.append(torch.stack([losses, confidences, predictions.to(losses), entropies]))
        if self.all_labels:
            self.label_losses.append(label_losses)


def collect(
    encoder: Encoder,
    decoder: Decoder | None,
    batches: Iterable[Any],
    draws: int,
    all_labels: bool = False,
    groups: Any = None,
    next_token: bool | None = None,
) -> Pool:
    builder = PoolBuilder(encoder, decoder, draws, all_labels, groups, next_token)
    for batch in batches:
        builder.add(batch)
    return builder.finish()


def _calibration_error(confidences: np.ndarray, correct: np.ndarray) -> float:
    """Importing torchmetrics for this would take longer than a whole measurement."""
    bins = np.minimum(confidences * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidences - correct)).sum() / len(bins))


def _as_groups(groups: Any) -> np.ndarray:
    import pandas as pd  # slow to import, and only groups need it

    values = as_array("groups", groups, "samples")
    # NumPy would turn a NaN among names into the name "nan".
    return pd.Series(groups).to_numpy(copy=True) if values.dtype.kind == "U" else values.copy()


def check_finite(law: Law, name: str) -> None:
    ends = torch.stack([end for parameter in law.parameters for end in parameter.aminmax()]).cpu()
    if not ends.isfinite().all():
        kind = "NaN" if ends.isnan().any() else "infinite (as for a scale of 0)"
        raise InputError(f"{name} has a parameter that is {kind}.")


def _check_samples(shape: torch.Size, labels: Tensor, least_axes: int) -> None:
    if len(shape) < least_axes or shape[0] != len(labels):
        raise InputError(
            f"A batch has {len(labels)} labels, so the encoder must return the shape "
            f"[{len(labels)}, ...], not {list(shape)}."
        )
