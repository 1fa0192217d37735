"""Response probabilities and RT moments of the full model.

They are those of the simple model, averaged over the distributions of drift and start.
"""

import numpy as np

from ezdiffusion.base.arrays import Floats, expit
from ezdiffusion.engine.wiener.moments import cumulants, upper_logit

NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
DRIFT_SDS = 8.0
# The panels of an integral widen by these factors, away from where the integrand changes quickly.
GROWTH = 4.0 ** np.arange(8)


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
    # Under a strong drift, the probability changes only in a narrow part at each end of the range.
    end_widths = GROWTH * 20 / max(strength * start_range, 1)
    end_widths = end_widths[end_widths < 0.5]
    shares, weights = _rule(0, 1, np.append(end_widths, 1 - end_widths))
    return start + start_range * (shares - 0.5), weights


def components(values: Floats, upper: bool) -> Floats:
    """One response's RTs as a mixture of simple models, with a column for each.

    The rows are each one's probability, mean, variance and third cumulant.
    """
    drift, boundary, nondecision, start, drift_sd, start_range, nondecision_range = values
    if not upper:
        drift = -drift
        start = 1 - start
    drifts, drift_weights = _drifts(drift, drift_sd, boundary, 1 - start - start_range / 2)
    starts, start_weights = _starts(start, start_range, np.abs(drifts).max() * boundary)
    weights = np.outer(drift_weights, start_weights)
    probability = weights * expit(upper_logit(drifts[:, None], boundary, starts))
    mean, variance, third = cumulants(drifts[:, None], boundary, starts, orders=3)
    rows = [probability, mean + nondecision, variance + nondecision_range**2 / 12, third]
    return np.reshape(rows, (len(rows), -1))
