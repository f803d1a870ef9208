"""Functions of one number for compiled loops, written so that a loop over them is vectorised.

Numba has no bfloat16, and its own exponential and logarithm take one element at a time.
"""

import numpy as np
from numba import njit

from infogap.products import LOG2_E

f32 = np.float32
# The first has so few digits that its small multiples are exact.
_LN2_HIGH, _LN2_LOW = f32(355 / 512), f32(1 / LOG2_E - 355 / 512)
_inlined = njit(error_model="numpy", fastmath={"contract"}, forceinline=True)


@_inlined
def widen(bits: int) -> np.float32:
    """A bfloat16 is the upper half of a float32."""
    return np.uint32(np.uint32(bits) << 16).view(f32)


@_inlined
def narrow(value: np.float32) -> np.uint16:
    bits = f32(value).view(np.uint32)
    nearest = np.uint32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16  # ties go to even
    return np.uint16(nearest if value == value else 0x7FC0)


@_inlined
def exp(x: np.float32) -> np.float32:
    """2ⁿ·eʳ with |r| ≤ ½ ln 2, by Taylor's series."""
    x = f32(-105) if x < -105 else f32(89) if x > 89 else x
    n = np.rint(x * f32(LOG2_E))
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040))
    series = f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * series))
    # In two halves, so that the result overflows and underflows as it should.
    whole = np.int32(n if n == n else 0)
    return (f32(1) + r * (f32(1) + r * series)) * _power(whole >> 1) * _power(whole - (whole >> 1))


@_inlined
def _power(exponent: np.int32) -> np.float32:
    return np.int32((exponent + 127) << 23).view(f32)


@_inlined
def log(x: np.float32) -> np.float32:
    """n·ln 2 + log m with m between √½ and √2, by the series of 2·artanh((m - 1) / (m + 1))."""
    is_tiny = x < f32(2.0**-100)
    bits = f32(x * f32(2.0**64) if is_tiny else x).view(np.int32)
    n = np.int32(bits - 0x3F3504F3) >> 23  # the bits of √½
    m = np.int32(bits - (n << 23)).view(f32)
    s = (m - f32(1)) / (m + f32(1))
    t = s * s
    series = f32(2) + t * (f32(2 / 3) + t * (f32(2 / 5) + t * (f32(2 / 7) + t * f32(2 / 9))))
    result = f32(np.int32(n - 64 * is_tiny)) * f32(1 / LOG2_E) + s * series
    result = f32(-np.inf) if x == 0 else f32(np.nan) if x < 0 else result
    return result if x < f32(np.inf) else x
