"""The distribution over all accepted parameters."""

import numpy as np

import ezdiffusion as ezd
from ezdiffusion.engine.wiener.limits import CLOSEST_START, STRONGEST_DRIFT
from validation.common import fail_if, table
from validation.quadrature import Response

MODELS = 400
LARGEST_ERROR = 1e-5
SHARES = np.array([0.001, 0.1, 0.5, 0.9, 0.999])
RAREST = -600  # the log of a probability that a float still holds in full


def extreme_parameters(rng):
    """Any that `Diffusion` accepts at s = 1, with each often at one of its limits."""

    def strength():
        return STRONGEST_DRIFT * rng.choice([0.9999, rng.random(), *10 ** rng.uniform(-4, 0, 3)])

    def share():
        return rng.choice([0, 1, 10 ** rng.uniform(-6, 0), rng.random(), rng.random()])

    boundary = 10 ** rng.choice([rng.uniform(-3, 3), rng.uniform(-0.5, 0.7)])
    room = rng.choice([0.5, rng.uniform(0.05, 0.5), CLOSEST_START ** rng.random()])
    room = min(room, 0.5)
    nondecision = min(boundary**2 * 10 ** rng.uniform(-4, 1), 50)
    return {
        "drift": rng.choice([-1, 1]) * strength() / boundary,
        "boundary": boundary,
        "nondecision": nondecision,
        "start": rng.choice([room, 1 - room]),
        "drift_sd": rng.choice([0, strength()]) / boundary,
        "start_range": 2 * room * share(),
        "nondecision_range": 2 * nondecision * share(),
    }


def errors(parameters, upper):
    """The largest error of each method for one response, in its bulk and far into both tails."""
    model, exact = ezd.Diffusion(**parameters, scale=1), Response(upper, **parameters)
    quantiles = model.quantile(SHARES, upper)
    # A response too rare to have quantiles is tried at those of the other.
    rt = model.quantile(SHARES, not upper) if np.isnan(quantiles).any() else quantiles
    # Decisions can be so quick that the CDF leaps from one float to the next. A quantile is then
    # right if its share lies between the CDF's values at the neighbouring floats.
    nearby = rt + np.spacing(rt) * np.array([[-2], [0], [2]])
    log_probability, shares, mean, variance = exact.distribution(nearby.ravel())
    before, below, after = shares.reshape(nearby.shape)

    lead = parameters["nondecision"] - parameters["nondecision_range"] / 2
    tried = np.append(rt, [lead + (rt[0] - lead) / 3, lead + (rt[-1] - lead) * 3, rt[-1] * 30])
    tried = tried[tried - lead > 4 * np.spacing(tried)]
    logs = np.array([exact.logpdf(x) for x in tried])
    size = np.maximum(np.abs(logs), 1)
    alone = np.array([model.logpdf(x, upper) for x in tried])
    together = model.logpdf(np.tile(tried, 10), upper)[: len(tried)]
    found = {
        "logpdf, one RT": np.max(np.abs(alone - logs) / size),
        "logpdf, many RTs": np.max(np.abs(together - logs) / size),
    }
    if log_probability > RAREST:
        probability, moments = np.exp(log_probability), model.moments(upper)
        found["cdf"] = np.max(np.abs(model.cdf(rt, upper) / probability - below))
        found["quantile"] = np.max(np.abs(SHARES.clip(before, after) - SHARES))
        found["probability"] = abs(model.probability(upper) / probability - 1)
        found["moments"] = max(abs(moments.mean / mean - 1), abs(moments.variance / variance - 1))
    return found


def run():
    found = {}
    for seed in range(MODELS):
        parameters = extreme_parameters(np.random.default_rng(seed))
        for upper in (False, True):
            for name, error in errors(parameters, upper).items():
                found.setdefault(name, []).append(error)
    table(
        {
            "Method": name,
            "Responses": len(x),
            "Median error": f"{np.median(x):.0e}",
            "Largest error": f"{np.max(x):.0e}",
        }
        for name, x in found.items()
    )
    fail_if([name for name, x in found.items() if not np.max(x) <= LARGEST_ERROR])
