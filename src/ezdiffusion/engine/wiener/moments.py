"""Response probabilities and cumulants of decision time, at s = 1 with no variabilities.

The Laplace transform of the time to reach a boundary is a ratio of two terms sinh(x)/x.
So its n-th cumulant is a difference of two values of

    ψ_n(y) = 2ⁿ (n − 1)! Σ_k (π²k² + y)⁻ⁿ,    with    dψ_n/dy = −ψ_{n+1} / 2.

Every moment in the package, and every derivative of one, comes from this function.
"""

from functools import cache
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Floats

# Below this y the closed form loses digits, so the series is used. It converges up to y = π².
SERIES_BELOW = 4.0
SERIES_TERMS = 64
LIMIT_ABOVE = 900.0  # beyond this y, coth(√y) can be replaced by 1, even in the derivatives
ACCURACY, MEAN, VARIANCE = range(3)  # the order of the summaries in their covariance


@cache
def _series(orders: int) -> Floats:
    """Taylor coefficients of ψ_1 ... ψ_orders, from the equation 2yψ' = 1 − 3ψ − yψ² of ψ_1."""
    first = [1 / 3]
    for power in range(1, SERIES_TERMS + orders):
        first.append(-float(np.dot(first, first[::-1])) / (2 * power + 3))
    rows = [np.array(first)]
    for _ in range(orders - 1):
        rows.append(-2 * rows[-1][1:] * np.arange(1, len(rows[-1])))
    return np.array([row[:SERIES_TERMS] for row in rows])


def _closed_form(y: Floats, orders: int) -> Floats:
    """ψ_1 = coth(√y)/√y − 1/y, and the rest by differentiating its equation."""
    root = np.sqrt(y)
    psi = [(root / np.tanh(root) - 1) / y]
    squares: list[Floats] = []  # (−2 d/dy)ⁿ of ψ_1²
    for n in range(orders - 1):
        squares.append(np.sum([comb(n, i) * psi[i] * psi[n - i] for i in range(n + 1)], axis=0))
        source = 2 * n * squares[n - 1] if n else 1
        psi.append(squares[n] + ((2 * n + 3) * psi[n] - source) / y)
    return np.array(psi)


def _psi(y: Floats, orders: int) -> Floats:
    """ψ_1 ... ψ_orders (first axis), each y by the form that is accurate for it."""
    values = np.empty((orders, *y.shape))
    small = y < SERIES_BELOW
    large = y > LIMIT_ABOVE
    between = ~(small | large)
    values[:, small] = np.polynomial.polynomial.polyval(y[small], _series(orders).T)
    values[:, between] = _closed_form(y[between], orders)
    # For large y, ψ_1 is 1/√y − 1/y, and each of the two parts is differentiated by itself.
    large_y = y[large]
    root_part = large_y**-0.5
    inverse_part = 1 / large_y
    for n in range(1, orders + 1):
        values[n - 1, large] = root_part - inverse_part
        root_part = root_part * (2 * n - 1) / large_y
        inverse_part = inverse_part * 2 * n / large_y
    return values


def cumulants(
    drift: ArrayLike, boundary: ArrayLike, start: ArrayLike = 0.5, orders: int = 4
) -> Floats:
    """Cumulants 1 ... `orders` (first axis) of the decision time at the upper boundary.

    For the lower boundary pass `1 - start`. The derivative of each by drift is
    −drift times the next.
    """
    v, a, w = np.broadcast_arrays(*(np.asarray(x, float) for x in (drift, boundary, start)))
    squares = np.stack([a, a * w]) ** 2
    terms = _psi(squares * v**2, orders) * np.cumprod([squares] * orders, axis=0)
    return np.asarray(terms[:, 0] - terms[:, 1])


def upper_logit(drift: ArrayLike, boundary: ArrayLike, start: ArrayLike = 0.5) -> Floats:
    """Log odds of ending at the upper boundary."""
    w = np.asarray(start, float)
    x = 2 * np.multiply(drift, boundary)
    size = np.maximum(np.abs(x), 1e-200)  # the limit at zero drift is the odds of the start
    odds = np.expm1(-size * w) / np.expm1(-size * (1 - w))
    return np.asarray(np.log(odds) + x * np.where(x > 0, w, 1 - w))


def summary_covariance(accuracy: Floats, kappa: Floats, trials: Floats, timed: Floats) -> Floats:
    """Sampling covariance (last two axes) of logit accuracy, RT mean and log RT variance.

    `timed` of the `trials` enter the mean and variance; `kappa` holds their four cumulants.
    """
    _, variance, third, fourth = kappa
    covariance = np.zeros((*np.shape(accuracy), 3, 3))
    covariance[..., ACCURACY, ACCURACY] = 1 / (trials * accuracy * (1 - accuracy))
    covariance[..., MEAN, MEAN] = variance / timed
    covariance[..., MEAN, VARIANCE] = third / (timed * variance)
    covariance[..., VARIANCE, MEAN] = covariance[..., MEAN, VARIANCE]
    covariance[..., VARIANCE, VARIANCE] = fourth / (timed * variance**2) + 2 / (timed - 1)
    return covariance
