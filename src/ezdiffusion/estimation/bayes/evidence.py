"""Savage-Dickey Bayes factors."""

import numpy as np
from scipy.special import gammaln, logsumexp

from ezdiffusion.base.arrays import Floats

# Each Bayes factor's column name, and the SD of its prior as a multiple of the fitted prior's SD.
WIDTHS = {"bf10": 1.0, "bf10_half_width": 0.5, "bf10_double_width": 2.0}
LEAST_DF = 5  # with fewer, the tails of the t distribution are too heavy to match to an SD
LARGEST_LOG = 700  # the exponential of a larger number would overflow


def bayes_factors(draws: Floats, prior_sd: float, df: float) -> dict[str, float]:
    """The Bayes factors for an effect with a normal prior around 0, at each of the `WIDTHS`.

    Zero often lies far outside the draws, so the posterior density at zero is taken from a t
    distribution with the draws' mean and SD, and `df` degrees of freedom. A t distribution suits
    because an effect is the mean of normally distributed subjects.
    """
    df = max(df, LEAST_DF)
    spread = draws.var() * (df - 2)
    log_at_zero = gammaln((df + 1) / 2) - gammaln(df / 2) - np.log(np.pi * spread) / 2
    log_at_zero -= (df + 1) / 2 * np.log1p(draws.mean() ** 2 / spread)
    log_factor = -np.log(prior_sd * np.sqrt(2 * np.pi)) - log_at_zero
    factors = {}
    # For another prior, the draws are reweighted, so the model need not be sampled again.
    for name, width in WIDTHS.items():
        log_weights = (draws / prior_sd) ** 2 * (1 - width**-2) / 2 - np.log(width * len(draws))
        factors[name] = float(np.exp(min(log_factor + logsumexp(log_weights), LARGEST_LOG)))
    return factors
