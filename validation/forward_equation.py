"""First-passage densities from the forward equation, which shares nothing with our solver.

The interval between the boundaries is mapped to (−1, 1), and the density of the paths is a Chebyshev
polynomial there. It is rescaled as it decays, so that the error is relative in the slow tail too.
"""

import numpy as np
from scipy import integrate, stats


def _chebyshev(n):
    """The points from 1 down to −1, and the matrix that differentiates on them."""
    x = np.cos(np.pi * np.arange(n + 1) / n)
    weights = np.r_[2, np.ones(n - 1), 2] * (-1.0) ** np.arange(n + 1)
    matrix = np.outer(weights, 1 / weights) / (np.subtract.outer(x, x) + np.eye(n + 1))
    return x, matrix - np.diag(matrix.sum(axis=1))


def densities(drift, boundary, times, start=0.5, shape=None, n=96):
    """The lower and the upper density at rising decision times. A `shape` must be a whole number."""
    x, first = _chebyshev(n)
    second = (first @ first)[1:-1, 1:-1]
    inner = first[1:-1, 1:-1]

    def matrix(t, _=None):
        half = boundary(t) / 2
        widening = (boundary(t + 1e-6) - boundary(t - 1e-6)) / 4e-6
        return second / (2 * half**2) - inner * ((drift(t) - widening * x[1:-1]) / half)

    if shape:
        now = 0.0
        paths = stats.beta.pdf((x[1:-1] + 1) / 2, shape, shape) / 2
    else:  # so early, hardly any path has met a boundary
        now = (boundary(0) * min(start, 1 - start) / 8) ** 2
        mean = boundary(0) * (start - 0.5) + integrate.quad(drift, 0, now)[0]
        half = boundary(now) / 2
        paths = stats.norm.pdf(x[1:-1], mean / half, np.sqrt(now) / half)

    found = np.full((2, len(times)), np.nan)
    size = 1.0
    for k in np.flatnonzero(times > now):
        paths = integrate.solve_ivp(
            lambda t, p: matrix(t) @ p,
            (now, times[k]),
            paths,
            "Radau",
            jac=matrix,
            rtol=1e-9,
            atol=1e-13,
        ).y[:, -1]
        now = times[k]
        slopes = first[[-1, 0], 1:-1] @ paths
        found[:, k] = size * 2 * slopes * [1, -1] / boundary(now) ** 2
        size *= paths.max()
        paths /= paths.max()
    return found


def of_model(model, times):
    """For a model at s = 1 with no variability of non-decision time."""
    shape = getattr(model, "start_shape", np.inf)
    return densities(
        lambda t: model.drift_at(t, model),
        lambda t: model.boundary_at(t, model),
        times,
        start=getattr(model, "start", 0.5),
        shape=shape if shape < 100 else None,
    )
