"""Savage-Dickey Bayes factors."""

import numpy as np
from scipy.special import gammaln, logsumexp

from ezdiffusion.base.arrays import Floats

# Each column's prior, as a multiple of the SD of the one that was used.
WIDTHS = {"bf10": 1.0, "bf10_half_width": 0.5, "bf10_double_width": 2.0}
LEAST_DF = 5  # with fewer, the tails of the t distribution are too heavy to match to an SD
LARGEST_LOG = 700  # the exponential of a larger number would overflow


def bayes_factors(draws: Floats, prior_sd: float, df: float) -> dict[str, float]:
    """The Bayes factors for an effect with a normal prior around 0, at each of the `WIDTHS`.

    Zero is often far beyond the draws, so the posterior density there is that of a t distribution
    with their mean and SD. It has `df` degrees of freedom, as the mean of normal subjects has.
    """
    df = max(df, LEAST_DF)
    spread = draws.var() * (df - 2)
    log_at_zero = gammaln((df + 1) / 2) - gammaln(df / 2) - np.log(np.pi * spread) / 2
    log_at_zero -= (df + 1) / 2 * np.log1p(draws.mean() ** 2 / spread)
    log_factor = -np.log(prior_sd * np.sqrt(2 * np.pi)) - log_at_zero
    factors = {}
    for name, width in WIDTHS.items():  # another prior only reweights the draws
        log_weights = (draws / prior_sd) ** 2 * (1 - width**-2) / 2 - np.log(width * len(draws))
        factors[name] = float(np.exp(min(log_factor + logsumexp(log_weights), LARGEST_LOG)))
    return factors
