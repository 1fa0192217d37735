"""The EZ equations (Wagenmakers, van der Maas & Grasman, 2007), at s = 1.

With L = logit(accuracy) = drift × boundary, the n-th cumulant of decision time is
boundary²ⁿ × c_n(L). Written so, Equations 5, 7 and 9 need no special case at accuracy .5.
"""

import numpy as np

from ezdiffusion.base.arrays import Floats, expit, logit
from ezdiffusion.engine.wiener.moments import cumulants, summary_covariance


def forward(drift: Floats, boundary: Floats, nondecision: Floats) -> tuple[Floats, Floats, Floats]:
    """Accuracy, RT mean and RT variance."""
    mean, variance = cumulants(drift, boundary, orders=2)
    return expit(drift * boundary), nondecision + mean, variance


def inverse(accuracy: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Drift, boundary and non-decision time."""
    log_odds = logit(accuracy)
    c1, c2 = cumulants(log_odds, boundary=1, orders=2)
    boundary = (variance / c2) ** 0.25
    return log_odds / boundary, boundary, mean - boundary**2 * c1


def standard_errors(drift: Floats, boundary: Floats, trials: Floats, timed: Floats) -> Floats:
    """Delta-method standard errors of drift, boundary and non-decision time (first axis).

    `timed` is the number of the `trials` whose RTs enter the mean and the variance.
    """
    kappa = cumulants(drift, boundary)
    mean, variance, third, _ = kappa
    zero = np.zeros_like(drift)
    one = np.ones_like(drift)
    # Each of these holds the derivatives by logit accuracy, RT mean and log RT variance.
    of_log_boundary = np.array([drift * third / (4 * boundary * variance), zero, one / 4])
    of_drift = np.array([1 / boundary, zero, zero]) - drift * of_log_boundary
    of_boundary = boundary * of_log_boundary
    of_nondecision = np.array([drift * variance / boundary, one, zero]) - 2 * mean * of_log_boundary
    jacobian = np.array([of_drift, of_boundary, of_nondecision])
    covariance = summary_covariance(expit(drift * boundary), kappa, trials, timed)
    return propagated(jacobian, covariance)


def propagated(jacobian: Floats, covariance: Floats) -> Floats:
    """Standard errors, from derivatives (parameters by summaries) and the summaries' covariance."""
    return np.asarray(np.sqrt(np.einsum("pi...,...ij,pj...->p...", jacobian, covariance, jacobian)))


def off_the_edge(accuracy: Floats, trials: Floats) -> Floats:
    """The edge correction: move an accuracy of exactly 0 or 1 inwards by half a trial."""
    half = 0.5 / trials
    return np.select([accuracy == 1, accuracy == 0], [1 - half, half], accuracy)
