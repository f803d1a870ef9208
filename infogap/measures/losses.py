"""Each sample's loss under every label (eq 2), with the encoder's noise averaged out."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from infogap.errors import InputError
from infogap.laws import Gaussian, Law
from infogap.seeding import stream

Decoder = Callable[[Tensor], Tensor]

BANK = 2**20  # numbers in the bank of noise; it stays in the cache


def decode(decoder: Decoder | None, codes: Tensor) -> Tensor:
    """Checked logits, ``[samples, classes]``, in float32 or better."""
    if isinstance(decoder, nn.Module) and codes.is_floating_point():
        codes = codes.to(next(decoder.parameters(), codes).dtype)
    logits = codes if decoder is None else decoder(codes)
    source = "encoder, with no decoder," if decoder is None else "decoder"
    if not isinstance(logits, Tensor):
        raise InputError(f"The {source} must return logits, not a {type(logits).__name__}.")
    if logits.ndim != 2 or len(logits) != len(codes) or logits.shape[1] < 2:
        raise InputError(
            f"The {source} must return logits of shape [samples, classes] with 2 classes or more, "
            f"but for {len(codes)} samples it returned {list(logits.shape)}."
        )
    return at_least_float32(logits)


def at_least_float32(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def linear_weights(decoder: Decoder | None) -> tuple[Tensor, Tensor] | None:
    """The weight and the bias, if the decoder is known to be no more than those."""
    while type(decoder) is nn.Sequential and len(decoder) == 1 and not _hooked(decoder):
        decoder = decoder[0]
    if type(decoder) is not nn.Linear or _hooked(decoder):
        return None
    weight = decoder.weight.detach()
    return weight, weight.new_zeros(len(weight)) if decoder.bias is None else decoder.bias.detach()


def _hooked(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)


def average_draws(law: Law, decoder: Decoder | None, draws: int) -> Iterator[tuple[Tensor, Tensor]]:
    """E[-log Q(y|U)] and E[Q(y|U)], both ``[samples, classes]``, for one block after another."""
    noise = NoiseBank(law, draws, law.shape[1:].numel())
    for start in range(0, law.shape[0], 8):
        part = law.map(lambda p, start=start: p[start : start + 8, None])
        size = part.shape[0]
        codes = part.draw(noise.take(start, size).view(size, draws, *law.shape[1:]))
        log_q = decode(decoder, codes.flatten(0, 1)).view(size, draws, -1).log_softmax(-1)
        yield -log_q.mean(1), log_q.exp().mean(1)


class NoiseBank:
    def __init__(self, law: Law, draws: int, units: int) -> None:
        self.size = draws * units
        self.bank = law.fill_noise(torch.empty(BANK + 8 * self.size), stream("measure", "losses"))
        self.bank = self.bank.to(law.parameters[0])

    def take(self, start: int, count: int) -> Tensor:
        offset = start * (self.size + 1) % BANK
        return self.bank[offset : offset + count * self.size]
