"""Where likelihood searches start, and the bounds that they keep to. Both are made from EZ."""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.engine.objective import WIDEST_RANGE
from ezdiffusion.engine.wiener import equations

QUANTILES = np.array([0, 0.02, 0.05, 0.1, 0.5, 0.9])
MOST_CONTAMINANTS = 0.4

# The full model has several optima, which differ in how much they put down to variability.
# A row has: drift and boundary over EZ's; drift SD × boundary; start range; the share of the
# mean decision time moved into non-decision time; the quantile taken as the fastest decision.
FULL_STARTS = np.array(
    [
        [1.0, 1.0, 0.0, 0.0, 0.0, 0],
        [2.3, 1.1, 5.0, 0.3, 0.8, 0],
        [1.6, 1.2, 0.0, 0.93, 0.2, 0],
        [1.7, 0.9, 5.0, 0.93, 0.4, 0],
        [1.2, 1.35, 0.0, 0.0, 0.2, 0],
        [1.15, 0.85, 2.0, 0.0, 0.1, 3],
        [1.4, 0.9, 5.0, 0.85, 0.5, 0],
        [4.5, 1.0, 9.0, 0.0, 0.85, 0],
        [1.1, 1.15, 1.5, 0.6, -0.3, 0],
    ]
)
# Bins smooth most of those optima away.
BINNED_STARTS = np.array([[1.2, 1.0, 1.5, 0.3, 0.15, 0], [1.7, 1.0, 3.0, 0.7, 0.3, 0]])
# With contaminants and no non-decision range, each fast trial walls off an optimum.
SIMPLE_STARTS = np.array([[1.0, 1.0, 1.0, 0.2, 0.0, edge] for edge in (0, 1, 2, 3)])


@dataclass(frozen=True)
class Rough:
    """EZ for each cell from quantiles of all its RTs, which outliers cannot move."""

    drift: Floats
    boundary: Floats
    nondecision: Floats
    quantiles: Floats
    slowest: Floats

    @classmethod
    def of(cls, sample: Sample, toward: Mask) -> "Rough":
        """`toward` marks the trials that ended where a positive drift leads."""
        span, last = 2 * sample.rt.max(), np.maximum(sample.sizes - 1, 0)
        ordered = (np.sort(sample.cell + sample.rt / span) - sample.cell) * span
        at = sample.offsets[:-1] + (np.append(QUANTILES, 1)[:, None] * last).astype(int)
        *quantiles, slowest = ordered[np.minimum(at, len(ordered) - 1)]
        low, median, high = quantiles[3:]
        spread = np.maximum((high - low) / 2.2, 0.03 * median)
        accuracy = (np.bincount(sample.cell, toward, len(sample)) + 0.5) / (sample.sizes + 1)
        found = equations.inverse(accuracy, (low + median + high) / 3, spread**2)
        return cls(*found, np.array(quantiles), slowest)

    def starts(self, table: Floats, fixed: dict[str, float]) -> Floats:
        """Cells by starts by parameters, on the kernels' scale."""
        drift, boundary, spread, start_range, moved, edge = table.T
        a = self.boundary[:, None] * boundary
        fastest = self.quantiles[edge.astype(int) * (fixed.get("contaminants") != 0)].T
        lead = np.maximum(fastest - 0.03 * a**2 * (1 - start_range) ** 2, 0.5 * fastest)
        decision = (self.quantiles[3:].mean(axis=0) - self.nondecision)[:, None]
        nondecision = self.nondecision[:, None] + moved * decision
        if "nondecision_range" in fixed:
            width = fixed["nondecision_range"]
            nondecision = np.maximum(lead + width / 2, 0.51 * width)
        else:
            width = np.clip(2 * (nondecision - lead), 0.05 * lead, 4 * lead)
            nondecision = lead + width / 2
        room = 2 * min(start := fixed.get("start", 0.5), 1 - start)
        variance = (spread / self.boundary[:, None]) ** 2
        values = (
            self.drift[:, None] * drift,
            a,
            nondecision,
            start,
            variance,
            (start_range * room) ** 2,
            width,
            0.02,
        )
        return np.stack(np.broadcast_arrays(*values), axis=-1)

    def bounds(self, fixed: dict[str, float]) -> Floats:
        """Cells by (lower, upper) by parameters: far beyond real values, at each cell's own pace."""
        a, median = self.boundary, self.quantiles[4]
        room = 2 * min(start := fixed.get("start", 0.5), 1 - start)
        lower = -60 / a, a / 20, 0, 0.02, 0, 1e-8, 1e-5 * median, 1e-6
        upper = (
            60 / a,
            12 * a,
            self.slowest,
            0.98,
            (25 / a) ** 2,
            (WIDEST_RANGE * room) ** 2,
            2 * self.slowest,
            MOST_CONTAMINANTS,
        )
        return np.stack(
            [np.stack(np.broadcast_arrays(*x), axis=-1) for x in (lower, upper)], axis=1
        )
