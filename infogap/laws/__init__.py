"""The laws q(u|x) that an encoder can return."""

from infogap.laws.bernoulli import Bernoulli
from infogap.laws.conversion import as_law
from infogap.laws.gaussian import Gaussian
from infogap.laws.law import Law
from infogap.laws.lognormal import LogNormal

__all__ = ["Bernoulli", "Gaussian", "Law", "LogNormal", "as_law"]
