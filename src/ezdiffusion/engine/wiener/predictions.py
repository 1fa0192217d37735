"""Response probabilities and RT moments of the full model: the simple model's, averaged."""

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.wiener.moments import cumulants, expit, upper_logit

NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
DRIFT_SDS = 8.0
GROWTH = 4.0 ** np.arange(8)  # panels widen so, away from where the integrand changes quickly


def predict(values: Floats, upper: Mask, contaminant_rts: tuple[float, float]) -> Floats:
    """Probability, mean, variance and skew (first axis); `values` has parameters on its last."""
    shape = np.broadcast_shapes(values.shape[:-1], upper.shape)
    rows = np.broadcast_to(values, (*shape, values.shape[-1])).reshape(-1, values.shape[-1])
    sides = np.broadcast_to(upper, shape).ravel().tolist()
    found = [_one(row, side, contaminant_rts) for row, side in zip(rows, sides, strict=True)]
    return np.array(found).T.reshape(4, *shape)


def _rule(low: float, high: float, cuts: Floats) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights from `low` to `high`, in panels that end at `cuts`."""
    edges = np.unique(np.append(cuts, [low, high]).clip(low, high))
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


def _drifts(drift: float, drift_sd: float, boundary: float, gap: float) -> tuple[Floats, Floats]:
    """Drifts and their weights. `gap` is the share of the boundary above the highest start."""
    if drift_sd * boundary < 1e-12:
        return np.array([drift]), np.ones(1)
    # Responses against the mean drift come from trials whose drift is this many SDs higher.
    centre = min(2 * drift_sd * boundary * gap, max(-drift, 0) / drift_sd)
    # The probability of the response changes most quickly around zero drift.
    around_zero = np.append(-GROWTH, GROWTH) * 4 / boundary
    cuts = np.append((around_zero - drift) / drift_sd, centre)
    normal, weights = _rule(centre - DRIFT_SDS, centre + DRIFT_SDS, cuts)
    return drift + drift_sd * normal, weights * np.exp(-(normal**2) / 2) / np.sqrt(2 * np.pi)


def _starts(start: float, start_range: float, strength: float) -> tuple[Floats, Floats]:
    """Starts and their weights. `strength` is the largest |drift| × boundary."""
    if not start_range:
        return np.array([start]), np.ones(1)
    # Under a strong drift, the probability changes within a sliver at either end of the range.
    slivers = GROWTH * 20 / max(strength * start_range, 1)
    slivers = slivers[slivers < 0.5]
    shares, weights = _rule(0, 1, np.append(slivers, 1 - slivers))
    return start + start_range * (shares - 0.5), weights


def _one(row: Floats, upper: bool, contaminant_rts: tuple[float, float]) -> list[float]:
    drift, boundary, nondecision, start, drift_sd, start_range, width, share = row
    if not upper:
        drift, start = -drift, 1 - start
    v, drift_weights = _drifts(drift, drift_sd, boundary, 1 - start - start_range / 2)
    w, start_weights = _starts(start, start_range, np.abs(v).max() * boundary)
    v, prior = v[:, None], np.outer(drift_weights, start_weights)
    mass = (1 - share) * prior * expit(upper_logit(v, boundary, w))
    mean, variance, third = cumulants(v, boundary, w, orders=3)

    # Each node is one component of a mixture, and the contaminants are another.
    low, high = contaminant_rts
    mass, mean = np.append(mass, share / 2), np.append(mean + nondecision, (low + high) / 2)
    variance = np.append(variance + width**2 / 12, (high - low) ** 2 / 12)
    if not (probability := mass.sum()):
        return [0, np.nan, np.nan, np.nan]
    mass /= probability
    gap = mean - mass @ mean
    spread = mass @ (variance + gap**2)
    skew = mass @ (np.append(third, 0) + 3 * variance * gap + gap**3) / spread**1.5
    return [probability, mass @ mean, spread, skew]
