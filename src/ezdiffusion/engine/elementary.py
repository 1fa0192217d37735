"""exp, log and sine for `Lanes` (eight floats at once), and Gauss-Legendre quadrature rules.

Each function has a relative error of about 1e-15.
"""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined
from ezdiffusion.engine.lanes import (
    WIDTH,
    Lanes,
    binary_exponent,
    every,
    floor,
    lane,
    splat,
    two_to_the,
    where,
)

# Taylor coefficients, highest power first.
EXP = tuple(1 / math.factorial(k) for k in range(13))[::-1]
ATANH = tuple(1 / (2 * k + 1) for k in range(10))[::-1]
SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(11))[::-1]
# These sum to ln 2. The first has so few binary digits that multiplying it by a whole number gives
# no rounding error.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469058e-4
EXP_LIMIT = 746.0  # beyond this, on either side, a float can hold exp(x) only as 0 or infinity
MOST_NODES = 32


def _gauss_legendre_rules() -> tuple[Floats, Floats]:
    """Row n holds the rule with n nodes on (−1, 1). Its weights sum to 1."""
    nodes = np.zeros((MOST_NODES + 1, MOST_NODES))
    weights = np.zeros((MOST_NODES + 1, MOST_NODES))
    for n in range(1, MOST_NODES + 1):
        nodes[n, :n], weights[n, :n] = np.polynomial.legendre.leggauss(n)
    return nodes, weights / 2


NODES, WEIGHTS = _gauss_legendre_rules()
LANE_NODES = NODES[WIDTH, :WIDTH].copy()
LANE_WEIGHTS = WEIGHTS[WIDTH, :WIDTH].copy()
LANE_NUMBERS = np.arange(float(WIDTH))


@inlined
def sum_of(x: Lanes) -> float:
    """The sum of the eight lanes. Adding in pairs lets the processor do several sums at once."""
    first = (lane(x, 0) + lane(x, 4)) + (lane(x, 2) + lane(x, 6))
    second = (lane(x, 1) + lane(x, 5)) + (lane(x, 3) + lane(x, 7))
    return float(first + second)


@inlined
def polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """A polynomial by Horner's scheme, from its coefficients with the highest power first."""
    value = splat(coefficients[0])
    for i in range(1, len(coefficients)):
        value = value * x + coefficients[i]
    return value


@inlined
def _exp_in_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """A number near 1 and a whole n, such that exp(x) is that number times 2ⁿ."""
    n = floor(x * (1 / math.log(2)) + 0.5)
    return polynomial(x - n * LN2_HIGH - n * LN2_LOW, EXP), n


@inlined
def exp_within_700(x: Lanes) -> Lanes:
    """A quicker `exp`, only for x that is known to lie from −700 to 700."""
    near_one, n = _exp_in_parts(x)
    return near_one * two_to_the(n)


@inlined
def exp(x: Lanes) -> Lanes:
    """The exponential of any float, with 0, infinity and NaN where NumPy gives them."""
    if every(abs(x) < 700.0):
        return exp_within_700(x)
    beyond = abs(x) > EXP_LIMIT
    near_one, n = _exp_in_parts(where(beyond, 0.0, x))
    # Here 2ⁿ itself may be too large or too small for a float, so it is applied in two halves.
    half = floor(0.5 * n)
    value = near_one * two_to_the(half) * two_to_the(n - half)
    return where(beyond, where(x > 0.0, math.inf, 0.0), value)


@inlined
def _log_of_moderate(x: Lanes) -> Lanes:
    """The logarithm, only for x from 1e-305 to 1e305."""
    n = binary_exponent(x * math.sqrt(2))
    mantissa = x * two_to_the(-n)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return n * math.log(2) + 2.0 * ratio * polynomial(ratio * ratio, ATANH)


@inlined
def log(x: Lanes) -> Lanes:
    """The logarithm of any float, as NumPy gives it, except that it is −∞ for a negative number.

    Rounding can take a density of almost zero below zero, and its log must then be −∞, not NaN.
    """
    if every(x > 1e-305) and every(x < 1e305):
        return _log_of_moderate(x)
    # The largest and the smallest floats are first moved towards 1, by a power of two.
    n = where(x > 1e305, 64.0, 0.0) - where(x < 1e-305, 64.0, 0.0)
    value = _log_of_moderate(x * two_to_the(-n)) + n * math.log(2)
    # Infinity and NaN are their own logarithms.
    return where(x <= 0.0, -math.inf, where(x < math.inf, value, x))


@inlined
def sin_pi(x: Lanes) -> Lanes:
    """sin(πx), only for x from −0.5 to 1."""
    angle = math.pi * where(x > 0.5, 1.0 - x, x)
    return angle * polynomial(angle * angle, SINE)
