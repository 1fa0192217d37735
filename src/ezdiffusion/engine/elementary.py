"""Elementary functions of lanes, each right to about 2e-16, and Gauss-Legendre rules."""

import math

import numpy as np

from ezdiffusion.engine.compiling import inlined
from ezdiffusion.engine.lanes import WIDTH, Lanes, binary_exponent, floor, splat, two_to_the, where

# Taylor coefficients, highest power first.
EXP = tuple(1 / math.factorial(k) for k in range(13))[::-1]
ATANH = tuple(1 / (2 * k + 1) for k in range(10))[::-1]
SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(11))[::-1]
# In two parts, the first short enough to be multiplied by a whole number without rounding.
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4

# Row n holds the rule with n nodes on (−1, 1); weights sum to 1.
MOST_NODES = 32
NODES, WEIGHTS = np.zeros((2, MOST_NODES + 1, MOST_NODES))
for _n in range(1, MOST_NODES + 1):
    NODES[_n, :_n], WEIGHTS[_n, :_n] = np.polynomial.legendre.leggauss(_n) * np.array([[1], [0.5]])
LANE_NODES, LANE_WEIGHTS = NODES[WIDTH, :WIDTH].copy(), WEIGHTS[WIDTH, :WIDTH].copy()
LANE_NUMBERS = np.arange(float(WIDTH))


@inlined
def polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    value = splat(coefficients[0])
    for i in range(1, len(coefficients)):
        value = value * x + coefficients[i]
    return value


@inlined
def exp(x: Lanes) -> Lanes:
    """For x up to 709; it is 0 below −700."""
    inside = where(x < -700.0, -700.0, x)
    n = floor(inside * (1 / math.log(2)) + 0.5)
    rest = inside - n * LN2_HIGH - n * LN2_LOW
    return where(x < -700.0, 0.0, polynomial(rest, EXP) * two_to_the(n))


@inlined
def log(x: Lanes) -> Lanes:
    """For finite x; it is −∞ unless x is positive."""
    n = binary_exponent(x * math.sqrt(2))
    mantissa = x * two_to_the(-n)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = n * math.log(2) + 2.0 * ratio * polynomial(ratio * ratio, ATANH)
    return where(x > 1e-305, value, -math.inf)


@inlined
def sin_pi(x: Lanes) -> Lanes:
    """sin(πx) for x from −0.5 to 1."""
    angle = math.pi * where(x > 0.5, 1.0 - x, x)
    return angle * polynomial(angle * angle, SINE)
