"""Response probabilities and RT moments of the full model: the simple model's, averaged."""

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.model.moments import cumulants, expit, upper_logit

START_NODES = 24
DRIFT_SDS = 8.0


def predict(values: Floats, upper: Mask, contaminant_rts: tuple[float, float]) -> Floats:
    """Probability, mean, variance and skew (first axis); `values` has parameters on its last."""
    shape = np.broadcast_shapes(values.shape[:-1], upper.shape)
    rows = np.broadcast_to(values, (*shape, values.shape[-1])).reshape(-1, values.shape[-1])
    sides = np.broadcast_to(upper, shape).ravel().tolist()
    found = [_one(row, side, contaminant_rts) for row, side in zip(rows, sides, strict=True)]
    return np.array(found).T.reshape(4, *shape)


def _one(row: Floats, upper: bool, contaminant_rts: tuple[float, float]) -> list[float]:
    drift, boundary, nondecision, start, drift_sd, start_range, width, share = row
    if not upper:
        drift, start = -drift, 1 - start
    # The integrand has poles at drift × boundary = ±iπ, which sets the trapezoid rule's step.
    steps = int(DRIFT_SDS * max(1.5, 2 * drift_sd * boundary)) if drift_sd else 0
    normal = np.linspace(-DRIFT_SDS, DRIFT_SDS, 2 * steps + 1)[:, None]
    uniform, weights = np.polynomial.legendre.leggauss(START_NODES if start_range else 1)
    v, w = drift + drift_sd * normal, start + start_range / 2 * uniform
    prior = np.exp(-(normal**2) / 2) * weights
    mass = (1 - share) * prior / prior.sum() * expit(upper_logit(v, boundary, w))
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
