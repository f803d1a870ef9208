"""Each sample's loss under every label (eq 2), with the encoder's noise averaged out.

A Gaussian code under a linear decoder is drawn in logit space. A binary code with no more values
than there are draws is summed exactly.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from infogap.errors import InputError
from infogap.laws import Bernoulli, Gaussian, Law, LogNormal
from infogap.measures.loss_range import binary_codes
from infogap.measures.pairwise import tile_side
from infogap.measures.pool.devices import computes_measures
from infogap.measures.pool.logits import unwrapped
from infogap.measures.pool.noise_bank import RUN_NUMBERS, NoiseBank
from infogap.products import LOG2_E, product
from infogap.transfers import upload

Decoder = Callable[[Tensor], object]


@dataclass(frozen=True)
class _Remote:
    decoder: Decoder
    device: torch.device

    def __call__(self, codes: Tensor) -> Tensor:
        return run_decoder(self.decoder, codes.to(self.device)).cpu()


def reachable(decoder: Decoder | None, device: torch.device) -> Decoder | None:
    """A decoder on ``device``, as one that takes its codes where the measures are computed."""
    return decoder if decoder is None or computes_measures(device) else _Remote(decoder, device)


def decode(decoder: Decoder | None, codes: Tensor) -> Tensor:
    """Checked logits, ``[samples, classes]``, in float32 or better."""
    return as_logits(run_decoder(decoder, codes), len(codes), decoder)


def run_decoder(decoder: Decoder | None, codes: Tensor) -> Tensor:
    if isinstance(decoder, nn.Linear) and decoder.in_features not in (0, codes.shape[-1]):
        sizes = f"{decoder.in_features} inputs, but the encoder has {codes.shape[-1]} units"
        raise InputError(f"The decoder takes {sizes}.")
    if isinstance(decoder, nn.Module) and codes.is_floating_point():
        codes = codes.to(next(decoder.parameters(), codes).dtype)
    logits = codes if decoder is None else unwrapped(decoder(codes))
    if not isinstance(logits, Tensor):
        raise InputError(f"The decoder must return logits, not a {type(logits).__name__}.")
    return logits


def as_logits(output: Tensor, samples: int, decoder: Decoder | None) -> Tensor:
    """One logit is that of class 1 against class 0, whose own is then 0."""
    if is_one_logit(output, samples):
        output = nn.functional.pad(output.reshape(samples, 1), (1, 0))
    if output.ndim != 2 or len(output) != samples or output.shape[1] < 2:
        raise InputError(
            f"The {source_of_logits(decoder)} must return logits of shape [samples, classes], or "
            f"one logit a sample, but for {samples} samples it returned {list(output.shape)}."
        )
    return at_least_float32(output)


def is_one_logit(output: Tensor, samples: int) -> bool:
    return torch.atleast_1d(output).shape in ((samples,), (samples, 1))


def source_of_logits(decoder: Decoder | None) -> str:
    return "encoder, with no decoder," if decoder is None else "decoder"


def at_least_float32(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def linear_weights(decoder: Decoder | None) -> tuple[Tensor, Tensor] | None:
    """The weight and the bias, if the decoder is known to be no more than those."""
    if isinstance(decoder, _Remote):
        weights = linear_weights(decoder.decoder)
        return weights and (weights[0].cpu(), weights[1].cpu())
    while type(decoder) is nn.Sequential and len(decoder) == 1 and not _hooked(decoder):
        decoder = decoder[0]
    if type(decoder) is not nn.Linear or _hooked(decoder):
        return None
    weight = decoder.weight.detach()
    bias = weight.new_zeros(len(weight)) if decoder.bias is None else decoder.bias.detach()
    if len(weight) == 1:  # as in `as_logits`
        return nn.functional.pad(weight, (0, 0, 1, 0)), nn.functional.pad(bias, (1, 0))
    return weight, bias


def _hooked(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)


def average_draws(law: Law, decoder: Decoder | None, draws: int) -> Iterator[tuple[Tensor, Tensor]]:
    """E[-log Q(y|U)] and E[Q(y|U)], both ``[samples, classes]``, for one block after another."""
    if type(law) is Bernoulli and law.shape[1:].numel() <= math.log2(draws):
        yield from _sums_over_every_code(law, decoder)
        return
    weights = linear_weights(decoder) if len(law.shape) == 2 else None
    classes = decode(decoder, rows_of(law, slice(1)).draw(_zeros(law))).shape[1]
    # Factoring a covariance costs about classes² a unit, and drawing codes draws·classes.
    if weights is not None and type(law) is Gaussian and classes <= min(law.shape[1], draws):
        blocks = _logits_from_their_own_law(law, weights, draws)
    else:
        blocks = _logits_from_codes(law, decoder, weights, draws, classes)
    for logits in blocks:
        logits = logits - logits.amax(1, keepdim=True)
        odds = (logits * LOG2_E).exp2_()
        total = odds.sum(1, keepdim=True)
        yield total.log().mean(2) - logits.mean(2), odds.div_(total).mean(2)


def rows_of(law: Law, rows: slice | Tensor) -> Law:
    return law.map(lambda parameter: parameter[rows])


def _zeros(law: Law) -> Tensor:
    return torch.zeros_like(law.parameters[0][:1])


def _sums_over_every_code(
    law: Bernoulli, decoder: Decoder | None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Exact, and no dearer than drawing, where there are no more codes than draws."""
    codes = upload(binary_codes(law.shape[1:].numel()), law.logits.device).to(law.logits)
    log_q = decode(decoder, codes.view(-1, *law.shape[1:])).log_softmax(1)
    block = max(1, tile_side(codes.device) ** 2 // codes.numel())
    for logits in law.logits.flatten(1).split(block):
        chances = Bernoulli(logits[:, None]).log_density(codes).exp().to(log_q)
        yield -chances @ log_q, chances @ log_q.exp()


def _logits_from_codes(
    law: Law,
    decoder: Decoder | None,
    weights: tuple[Tensor, Tensor] | None,
    draws: int,
    classes: int,
) -> Iterator[Tensor]:
    """``[samples, classes, draws]``, a block at a time."""
    samples, *shape = law.shape
    like = law.parameters[0]

    def sizes(logits: int, codes: int) -> tuple[int, int]:
        block = max(1, logits // (draws * classes))
        return block, max(1, min(block, codes // (draws * math.prod(shape))))

    noise = NoiseBank(law, draws, shape, *sizes(RUN_NUMBERS, RUN_NUMBERS // 2))
    tile = tile_side(like.device) ** 2
    # A GPU wants few launches, and a linear decoder needs no memory beyond its codes.
    block, step = sizes(tile, 4 * tile if like.is_cuda and weights else tile // 2)
    weights = weights and (weights[0].to(like).contiguous(), weights[1].to(like))
    for start in range(0, samples, block):
        part = rows_of(law, slice(start, start + block)).map(lambda p: p[:, None, None])
        draw, logits = _drawer(part), []
        for first in range(0, part.shape[0], step):
            rows = slice(first, min(first + step, samples - start, block))
            codes = draw(rows, noise.take(start + rows.start, start + rows.stop))
            codes = codes.reshape(-1, *shape)
            logits.append(decode(decoder, codes) if weights is None else product(codes, *weights))
        yield torch.cat(logits).unflatten(0, (-1, draws)).mT.contiguous()


def _drawer(law: Law) -> Callable[[slice, Tensor], Tensor]:
    """`Law.draw` for some rows. Most of the measuring time goes here, so it is done in one pass."""
    if type(law) is LogNormal:
        mean, std = law.mean * LOG2_E, (0.5 * law.log_var).exp() * LOG2_E
        return lambda rows, z: torch.addcmul(mean[rows], std[rows], z, out=_like(z)).exp2_()
    if type(law) is Bernoulli:
        probabilities = law.probabilities
        return lambda rows, z: torch.lt(z, probabilities[rows], out=_like(z))
    return lambda rows, z: rows_of(law, rows).draw(z)


def _like(noise: Tensor) -> Tensor:
    return noise.new_empty(noise.shape)


def _logits_from_their_own_law(
    law: Gaussian, weights: tuple[Tensor, Tensor], draws: int
) -> Iterator[Tensor]:
    """A linear map of a Gaussian is Gaussian, with as many dimensions as there are classes."""
    weight, bias = (tensor.double() for tensor in weights)
    classes, units = weight.shape
    run, block = (
        max(1, min(numbers // (draws * classes), 4 * numbers // (classes * units)))
        for numbers in (RUN_NUMBERS, tile_side(weight.device) ** 2)
    )
    noise = NoiseBank(law, draws, [classes], run, run)
    for start in range(0, law.shape[0], block):
        mean, log_var = (p[start : start + block].double() for p in law.parameters)
        covariance = (weight * (log_var * LOG2_E).exp2_()[:, None]) @ weight.T
        # The covariance may be singular. This adds a millionth of the largest deviation.
        diagonal = covariance.diagonal(dim1=1, dim2=2)
        diagonal += 1e-12 * diagonal.amax(1, keepdim=True) + 1e-200
        root = torch.linalg.cholesky_ex(covariance).L.to(law.mean.dtype)
        centre = torch.addmm(bias, mean, weight.T).to(law.mean.dtype)
        z = noise.take(start, start + len(mean)).flatten(1, 2)
        yield torch.baddbmm(centre[:, :, None], root, z.mT)
