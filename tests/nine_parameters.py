"""A model with nine parameters, written as a user would write one, outside the package.

The log odds of the upper response are drift × boundary + bias. Decision time is lognormal, and
differs between the responses. On a share of the trials it is several times as long.
"""

import math

import numba

import ezdiffusion as ezd
from ezdiffusion import Parameter, Prior

POSITIVE = (1e-6, math.inf)


@numba.njit
def probability(upper, p):
    odds = p.drift * p.boundary + p.bias
    return 1 / (1 + math.exp(-odds if upper else odds))


@numba.njit
def lognormal(upper, p):
    """The mean and the SD of log decision time."""
    mean = math.log(p.boundary**2 / 5)
    return (mean, p.spread) if upper else (mean + p.lower_slowing, p.lower_spread)


class Lognormal(ezd.Model):
    label = "lognormal model"
    parameters = (
        Parameter(
            "drift",
            label="drift",
            signed=True,
            scales_with_noise=True,
            time_power=-0.5,
            bounds=(-30, 30),
            prior=Prior(0, 4, 1, 1),
        ),
        Parameter(
            "boundary",
            label="boundary",
            link="log",
            scales_with_noise=True,
            time_power=0.5,
            limits=POSITIVE,
            bounds=(0.1, 10),
            prior=Prior(1.5, 1, 0.5, 0.5),
        ),
        Parameter(
            "delay",
            label="motor delay",
            time_power=1,
            limits=(0, 100),
            bounds=(0, 1),
            prior=Prior(0.3, 0.3, 0.1, 0.1),
        ),
        Parameter("bias", label="bias", role="bias", unit="log odds", default=0, bounds=(-5, 5)),
        Parameter("spread", label="spread", default=0.5, limits=POSITIVE, bounds=(0.05, 3)),
        Parameter(
            "lower_spread", label="lower spread", default=0.5, limits=POSITIVE, bounds=(0.05, 3)
        ),
        Parameter("lower_slowing", label="lower slowing", default=0, bounds=(-2, 2)),
        Parameter(
            "slow_share",
            label="slow share",
            role="variability",
            default=0,
            limits=(0, 1),
            bounds=(0, 0.5),
            penalty=(0.1, 0.1),
            prior=ezd.GroupPrior(0.5, -1, 1),
        ),
        Parameter(
            "slow_factor",
            label="slow factor",
            role="variability",
            default=6,
            limits=POSITIVE,
            bounds=(2, 30),
            penalty=(6, 3),
            prior=ezd.GroupPrior(12, 0, 1),
        ),
    )

    @staticmethod
    def density(rt, upper, p):
        if rt <= p.delay:
            return 0.0
        mean, sd = lognormal(upper, p)
        z = (math.log(rt - p.delay) - mean) / sd
        slow_z = z - math.log(p.slow_factor) / sd
        height = (1 - p.slow_share) * math.exp(-z * z / 2) + p.slow_share * math.exp(
            -(slow_z**2) / 2
        )
        return probability(upper, p) * height / (math.sqrt(2 * math.pi) * sd * (rt - p.delay))

    @staticmethod
    def distribution(rt, upper, p):
        if rt <= p.delay:
            return 0.0
        mean, sd = lognormal(upper, p)
        z = (mean - math.log(rt - p.delay)) / (sd * math.sqrt(2))
        slow_z = z + math.log(p.slow_factor) / (sd * math.sqrt(2))
        area = (1 - p.slow_share) * math.erfc(z) + p.slow_share * math.erfc(slow_z)
        return probability(upper, p) * area / 2

    @staticmethod
    def draw(rng, p):
        upper = rng.random() < probability(True, p)
        mean, sd = lognormal(upper, p)
        factor = p.slow_factor if rng.random() < p.slow_share else 1.0
        return p.delay + factor * math.exp(mean + sd * rng.standard_normal()), upper

    @classmethod
    def starting_values(cls, initial, fixed, binned):
        delay = initial.fastest_decisions[:, :1] * [0.8, 0.5]
        boundary = (5 * (initial.fast_rt - delay) * 1.8) ** 0.5
        drift = initial.drift * initial.boundary / boundary
        return {"drift": drift, "boundary": boundary, "delay": delay, "slow_share": 0.1}
