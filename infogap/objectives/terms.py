"""One batch after its pass through the model: all that an objective can be made of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch.nn.functional import cross_entropy

from infogap.errors import InputError
from infogap.laws import Law
from infogap.laws.priors import Prior, divergence


@dataclass
class Terms:
    """What an objective gets: one batch `x`, `y` after its pass through the model.

    The properties are computed when first read, which shows the settings that are used.
    """

    x: Tensor
    y: Tensor
    law: Law | None
    """q(u|x), ``[samples, units]``. None for a deterministic encoder."""
    code: Tensor
    """One draw of u, which carries gradients."""
    logits: Tensor
    """The decoder's output for that draw."""
    _beta: Tensor
    _label_smoothing: float
    _prior: Callable[[], Prior | None]
    _noise: Tensor

    @cached_property
    def beta(self) -> Tensor:
        """λ, or its share so far during a warm-up."""
        return self._beta

    @cached_property
    def cross_entropy(self) -> Tensor:
        """The batch's mean, with the objective's label smoothing."""
        return cross_entropy(self.logits, self.y, label_smoothing=self._label_smoothing)

    @cached_property
    def kls(self) -> Tensor:
        """KL(q(u|x) ‖ prior) of each sample."""
        if self.law is None:
            raise InputError("The objective needs a KL, and a deterministic encoder has none.")
        return divergence(self.law, self._prior() or self.law.best_prior(), self.y, self._noise)

    @cached_property
    def kl(self) -> Tensor:
        """The mean of `kls`."""
        return self.kls.mean()
