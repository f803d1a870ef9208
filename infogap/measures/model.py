"""Every measure of one model on one test set."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController
from torch import Tensor, distributions
from torch.utils import data

from infogap.errors import InputError
from infogap.laws import ByClass, Law, Mixture
from infogap.measures.error_bars import count_groups, gap_columns, in_groups, interval_columns
from infogap.measures.information.of_pool import information_of
from infogap.measures.information.prior_bound import prior_bound
from infogap.measures.pool.batches import split_batch
from infogap.measures.pool.builder import Encoder, Pool, collect
from infogap.measures.pool.guard import device_of, undisturbed
from infogap.measures.pool.losses import Decoder, reachable
from infogap.measures.record import Measurement
from infogap.measures.settings import MeasureSettings
from infogap.measures.theorem.of_pool import Fields, theory_of

Prior = Law | ByClass | Mixture | distributions.Distribution | Callable[..., object] | None
"""A prior, a function that returns one, or a function of the labels that returns each one's law.

None is the best factorised prior.
"""


def measure(
    encoder: Encoder,
    decoder: Decoder | None,
    batches: Iterable[object],
    prior: Prior = None,
    n: int = MeasureSettings.n,
    delta: float = MeasureSettings.delta,
    *,
    groups: ArrayLike | str | None = None,
    next_token: bool | None = None,
    tolerance: float = MeasureSettings.tolerance,
    draws: int = MeasureSettings.draws,
    information_samples: int = MeasureSettings.information_samples,
    theorem: bool = MeasureSettings.theorem,
) -> Measurement:
    """Measure a classifier's risk, its gap and its code's information on a test set.

    Modules run in eval mode and in full float32, on their own device. Their modes and gradients,
    the global random state and PyTorch's settings are left as they were.

    Args:
        encoder: Maps inputs to a law: one from `infogap.laws`, or a torch Normal,
            MultivariateNormal, LogNormal or Bernoulli. If it returns a plain tensor, the result
            has no information fields.
        decoder: Maps a code to logits, one logit, or an output with `.logits`. With None, the
            encoder is a whole classifier.
        batches: Pairs `(x, y)`, or dicts with the key `labels`. Labels of shape
            `[samples, tokens]` score each token not labelled -100, and a sequence is a group.
        prior: The law that `mi_bound` is the mean KL to, a function that returns it, or a function
            of the labels that returns each one's law. None is the best factorised prior.
        n: The size of the test set that the gap quantile is for.
        delta: The probability that the gap exceeds its quantile, or that an interval misses.
        groups: Whose each sample is, such as the patient, so that error bars count groups. It has
            a value for each sample in the order of the batches, or names a key of dict batches.
        next_token: Whether a position predicts the next one's label. With None, the model's own
            `.loss` tells.
        tolerance: The gap that `samples_needed` is for, in nats.
        draws: Draws of the code that each sample's loss is averaged over.
        information_samples: The most samples that the information bracket uses. 0 skips it.
        theorem: Adds the costly measures: Theorem 1, its quantisation and the finite bound.

    Returns:
        Every measure with its error bars, and each sample's loss.

    Raises:
        InputError: If the batches, a setting or what the model returns cannot be measured.

    Examples:
        >>> x = torch.randn(500, 3)
        >>> encoder = lambda x: torch.distributions.Normal(x, 0.5)
        >>> decoder = lambda u: 3 * u
        >>> result = infogap.measure(encoder, decoder, [(x, x.argmax(1))])
        >>> round(result.risk, 2), round(result.gap_quantile, 2), round(result.mi_bound, 1)
        (0.49, 0.08, 2.5)
    """
    settings = MeasureSettings(n, delta, tolerance, draws, information_samples, theorem)
    if not callable(encoder) or not (decoder is None or callable(decoder)):
        raise InputError("encoder must be a module or a function, and decoder one or None.")
    if isinstance(batches, Mapping) or not isinstance(batches, Iterable):
        raise InputError(
            f"batches must yield dicts or pairs (x, y), but is a {type(batches).__name__}. "
            "For a single batch, pass [(x, y)] or [batch]."
        )
    check_order(batches, groups)
    with undisturbed(encoder, decoder, prior):
        moved = on_device(batches, device_of(encoder))
        pool = collect(encoder, decoder, moved, settings.draws, theorem, groups, next_token)
        return measure_pool(pool, decoder, prior, settings)


def check_order(batches: object, groups: Any) -> None:
    """Groups that are given apart from the batches are matched to the samples by position."""
    if groups is not None and not isinstance(groups, str) and _shuffles(batches):
        raise InputError("groups needs the samples in order, but the DataLoader shuffles them.")


def _shuffles(source: object) -> bool:
    if isinstance(source, data.DistributedSampler):
        return source.shuffle
    shuffling = data.RandomSampler | data.SubsetRandomSampler | data.WeightedRandomSampler
    inner = (getattr(source, name, None) for name in ("sampler", "batch_sampler"))
    return isinstance(source, shuffling) or any(_shuffles(it) for it in inner if it is not None)


def measure_pool(
    pool: Pool, decoder: Decoder | None, prior: Prior, settings: MeasureSettings, seed: int = 0
) -> Measurement:
    losses, correct, groups = pool.losses.double().numpy(), pool.correct.numpy(), pool.groups
    if len(losses) < 2:
        raise InputError("The batches hold one sample, which says nothing of a gap.")
    pool_groups = count_groups(groups)
    columns: Fields = {}
    parts: Fields = {}
    bound = None
    if pool.law is not None:
        bound = prior_bound(pool, prior)
        columns, parts = information_of(pool, bound, settings.information_samples)
    if settings.theorem:
        # It takes its samples to be independent, and only groups are.
        independent = replace(settings, n=in_groups(settings.n, len(losses), pool_groups))
        decoder = reachable(decoder, pool.device)
        more_columns, more_parts = theory_of(pool, decoder, bound, columns, independent)
        columns, parts = columns | more_columns, parts | more_parts
    if pool_groups != 1:  # one group says nothing of how groups differ
        # NumPy would start every core on each short product, and spin if they are busy.
        with _thread_pools().limit(limits=1, user_api="blas"):
            columns |= interval_columns(losses, correct, groups, settings.delta)
            columns |= gap_columns(losses, correct, groups, settings, seed)
    return Measurement(
        risk=pool.risk,
        accuracy=pool.accuracy,
        entropy=pool.entropy,
        calibration_error=pool.calibration_error,
        loss_std=float(pool.losses.double().std()),
        pool_size=len(losses),
        pool_groups=pool_groups,
        losses=pool.losses,
        correct=pool.correct,
        groups=groups,
        of_tokens=pool.of_tokens,
        settings=settings,
        parts=parts,
        **columns,
    )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def on_device(batches: Iterable[Any], device: torch.device | None) -> Iterator[Any]:
    """A dict's tensors are moved later, once its labels and groups have been taken out."""
    for batch in batches:
        if isinstance(batch, Mapping):
            yield batch
        else:
            x, y = split_batch(batch)
            yield x.to(device) if isinstance(x, Tensor) else x, y
