"""The density by brute force, sharing nothing with the kernels."""

import numpy as np
from scipy.special import logsumexp

NODES, WEIGHTS = np.polynomial.legendre.leggauss(20)


def rule(edges):
    """Gauss-Legendre on each panel."""
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


def log_density(
    rt, upper, drift, boundary, nondecision, start, drift_sd, start_range, nondecision_range
):
    v, w = (-drift, 1 - start) if upper else (drift, start)
    end = rt - nondecision + nondecision_range / 2
    if end <= 0:
        return -np.inf
    t, t_weights, w_weights = np.array([end]), np.ones(1), np.ones(1)
    if nondecision_range:
        rise = max((w - start_range / 2) ** 2 * boundary**2 / end - v**2 * end, 0) / (
            2 + 2 * drift_sd**2 * end
        )
        first = max(end - nondecision_range, end * (1e-5 + rise / (rise + 200)))
        t, t_weights = rule(np.geomspace(first, end, 25))
        t_weights /= nondecision_range
    w = np.array([w])
    if start_range:
        w, w_weights = rule(w - start_range / 2 + start_range * np.linspace(0, 1, 7) ** 3)
        w_weights /= start_range
    t, k = t[:, None], np.arange(-6, 7)[:, None, None]
    tau, z, spread = t / boundary**2, w * boundary, 1 + drift_sd**2 * t
    early = ((w + 2 * k) * np.exp(-2 * k * (k + w) / np.minimum(tau, 1))).sum(axis=0)
    early = np.log(early) - w**2 / (2 * tau) - np.log(2 * np.pi * tau**3) / 2
    k = np.arange(1, 6)[:, None, None]
    late = (
        k * np.sin(k * np.pi * w) * np.exp(-(k**2 - 1) * np.pi**2 * np.maximum(tau, 1) / 2)
    ).sum(axis=0)
    late = np.log(np.pi * late) - np.pi**2 * tau / 2
    logs = np.where(tau < 1, early, late) + (drift_sd**2 * z**2 - 2 * v * z - v**2 * t) / (
        2 * spread
    )
    return logsumexp(logs - np.log(boundary**2 * np.sqrt(spread)), b=np.outer(t_weights, w_weights))


def wide_parameters(rng):
    """Far beyond what experiments give, with each variability often zero or tiny."""

    def often_small():
        return rng.choice([0, 10 ** rng.uniform(-6, -1), rng.random(), rng.random(), rng.random()])

    start, nondecision = rng.uniform(0.1, 0.9), rng.uniform(0.1, 1)
    return {
        "drift": rng.normal() * rng.choice([0.5, 3, 8]),
        "boundary": 10 ** rng.uniform(-0.6, 0.7),
        "nondecision": nondecision,
        "start": start,
        "drift_sd": 4 * often_small(),
        "start_range": 1.96 * min(start, 1 - start) * often_small(),
        "nondecision_range": 2 * nondecision * often_small(),
    }
