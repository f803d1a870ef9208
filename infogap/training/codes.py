"""Some test samples' codes, for the report's scatter plot of a code of two units."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from infogap.laws import Bernoulli
from infogap.measures.pool.builder import Pool
from infogap.seeding import stream

MOST_CODES = 1000


@contextmanager
def plain_codes(encoder: object) -> Iterator[list[Tensor]]:
    """Collects a deterministic encoder's codes of two units, which a pool does not keep."""
    codes: list[Tensor] = []

    def keep(_module: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.shape[1:] == (2,):
            codes.append(output.to(torch.float32, copy=True))

    with ExitStack() as stack:
        # A function or a scripted module takes no hook.
        if isinstance(encoder, nn.Module) and not isinstance(encoder, torch.jit.ScriptModule):
            stack.enter_context(encoder.register_forward_hook(keep))
        yield codes


def sample_codes(pool: Pool, plain: list[Tensor]) -> dict[str, np.ndarray]:
    """``codes`` and ``code_labels`` of samples from all over a pool on the CPU, or nothing."""
    size = len(pool.labels)
    if (law := pool.law) is not None and law.shape == (size, 2):
        # One draw shows the noise, but binary draws would all fall on four points.
        noise = law.fill_noise(law.parameters[0].new_empty(size, 2), stream("measure", "codes"))
        codes = law.probabilities if isinstance(law, Bernoulli) else law.draw(noise)
    elif sum(map(len, plain)) == size:
        codes = torch.cat(plain).cpu()
    else:
        return {}
    # At random, since a fixed stride could fall in step with the order of the classes.
    rows = torch.randperm(size, generator=stream("measure", "coded"))[:MOST_CODES].sort().values
    return {"codes": codes[rows].float().numpy(), "code_labels": pool.labels[rows].numpy()}
