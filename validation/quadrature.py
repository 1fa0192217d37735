"""The distribution of one response's RTs by adaptive quadrature, sharing nothing with the kernels.

It is slow, and holds for all parameters that `Diffusion` accepts, at s = 1.
"""

import numpy as np
from scipy.special import logsumexp

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)
# The starts are cut into even panels, with finer ones next to the other boundary.
START_EDGES = np.concatenate([np.linspace(0, 0.875, 8), 1 - 0.125 / 4.0 ** np.arange(1, 4), [1]])


def rule(low, high):
    """The Gauss-Legendre nodes and weights of each panel, on a new last axis."""
    half = (high - low)[..., None] / 2
    return low[..., None] + half * (1 + NODES), half * WEIGHTS


def log_series(tau, w):
    """The log density at the lower boundary, with no drift and a separation of 1."""
    tau, w = np.broadcast_arrays(tau, w)
    logs = np.empty(tau.shape)
    early = tau < 0.3
    t, x = tau[early], w[early]
    images = sum((x + 2 * k) * np.exp(-2 * k * (k + x) / t) for k in range(-3, 4))
    logs[early] = np.log(images.clip(1e-300)) - x**2 / (2 * t) - np.log(2 * np.pi * t**3) / 2
    t, x = tau[~early], w[~early]
    waves = sum(
        k * np.sin(k * np.pi * x) * np.exp((1 - k**2) * np.pi**2 * t / 2) for k in range(1, 6)
    )
    logs[~early] = np.log(np.pi * waves.clip(1e-300)) - np.pi**2 * t / 2
    return logs


class Response:
    """One response of one model."""

    def __init__(
        self, upper, drift, boundary, nondecision, start, drift_sd, start_range, nondecision_range
    ):
        self.drift = -drift if upper else drift
        self.start = 1 - start if upper else start
        self.boundary = boundary
        self.drift_sd = drift_sd
        self.start_range = start_range
        self.nondecision = nondecision
        self.width = nondecision_range

    def log_decision_density(self, times):
        t = times[..., None]
        v, a, spread = self.drift, self.boundary, 1 + self.drift_sd**2 * t
        w, weights = np.full(t.shape, self.start), 1.0
        if self.start_range:
            # Starts for which the Gaussian factor is below exp(−50) of its peak are left out.
            near, far = self.start - self.start_range / 2, self.start + self.start_range / 2
            centre = -v * t / a
            reach = np.sqrt((centre.clip(near, far) - centre) ** 2 + 100 * t * spread / a**2)
            low, high = (centre - reach).clip(near, far), (centre + reach).clip(near, far)
            shares, weights = (x.ravel() for x in rule(START_EDGES[:-1], START_EDGES[1:]))
            w = low + (high - low) * shares
            weights = weights * ((high - low) / (far - near)).clip(1e-300)
        z = w * a
        tilt = (self.drift_sd**2 * z**2 - 2 * v * z - v**2 * t) / (2 * spread)
        logs = log_series(t / a**2, w) + tilt - np.log(a**2 * np.sqrt(spread))
        return logsumexp(logs + np.log(weights), axis=-1)

    def _panels(self, low, high):
        """The times at the nodes of panels of log time, and the log of the probability at each."""
        nodes, weights = rule(low, high)
        times = np.exp(nodes)
        return times, self.log_decision_density(times) + nodes + np.log(weights)

    def masses(self, first, last):
        """Decision times between two limits, and the log of the probability that each stands for.

        Each panel is halved until that changes the total by less than 1e-9 of it.
        """
        span = np.log(last / first)
        edges = np.log(first) + np.linspace(0, span, int(span) + 2)
        low, high = edges[:-1], edges[1:]
        whole = logsumexp(self._panels(low, high)[1], axis=-1)
        times, logs = np.empty(0), np.empty(0)
        while len(low):
            middle = (low + high) / 2
            low, high = np.array([low, middle]), np.array([middle, high])
            new_times, new_logs = self._panels(low, high)
            halves = logsumexp(new_logs, axis=-1)
            total = logsumexp(np.append(logs, halves))
            change = np.exp(halves - total).sum(axis=0) - np.exp((whole - total).clip(max=1))
            # A huge exponent is itself rounded by more than 1e-9.
            done = np.abs(change) < 1e-9 + 1e-13 * abs(total)
            done |= high[0] - low[0] < 1e-11
            times = np.append(times, new_times[:, done])
            logs = np.append(logs, new_logs[:, done])
            low, high, whole = (x[:, ~done].ravel() for x in (low, high, halves))
        return times, logs

    def _earliest(self, last):
        """A decision time before which next to nothing happens, even from the boundary itself."""
        near = max(self.start - self.start_range / 2, 1e-10 * self.start) * self.boundary
        return min(1e-6 * near**2, 1e-6 * last) if near**2 < last else 1e-6 * last

    def logpdf(self, rt):
        last = rt - self.nondecision + self.width / 2
        if last <= 0:
            return -np.inf
        if self.width < 1e-7 * last:
            nodes, weights = rule(np.array(0.0), np.array(1.0))
            return logsumexp(self.log_decision_density(last - self.width * nodes), b=weights)
        first = max(last - self.width, self._earliest(last))
        return logsumexp(self.masses(first, last)[1]) - np.log(self.width)

    def distribution(self, rts):
        """The log of the response's probability; the share of its RTs below each of `rts`; and
        their mean and variance."""
        longest = 12 * self.boundary**2
        ends = rts - self.nondecision + self.width / 2
        # The chance that the non-decision time is short enough has a corner at each window's ends.
        cuts = np.concatenate([[0, longest], ends, ends - self.width])
        cuts = np.unique(cuts.clip(self._earliest(longest), longest))
        cuts = cuts[np.append(True, np.diff(np.log(cuts)) > 1e-12)]
        pieces = [self.masses(cuts[i], cuts[i + 1]) for i in range(len(cuts) - 1)]
        times, logs = np.concatenate(pieces, axis=1)
        total = logsumexp(logs)
        shares = np.exp(logs - total)
        room = ends[:, None] - times
        in_time = (room / self.width).clip(0, 1) if self.width else room > 0
        mean = shares @ times
        variance = shares @ (times - mean) ** 2 + self.width**2 / 12
        return total, in_time @ shares, mean + self.nondecision, variance
