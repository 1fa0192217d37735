"""Diffusion processes that change with time, written as a user would write them."""

import numpy as np

import ezdiffusion as ezd

USUAL = ezd.Collapsing.table.take("drift", "boundary", "nondecision", "nondecision_range")
CLOSING = ezd.Parameter(
    "closing",
    label="closing speed",
    scales_with_noise=True,
    time_power=-0.5,
    default=0,
    limits=(0, np.inf),
    bounds=(0, 10),
    prior=ezd.Prior(1, 1, 0.5, 0.5),
)


class Linear(ezd.Model):
    """The boundaries meet at boundary / closing."""

    label = "linear collapse"
    parameters = (*USUAL, CLOSING)

    @staticmethod
    def boundary_at(t, p):
        return np.maximum(p.boundary - p.closing * t, 0)


class Step(ezd.Model):
    """The drift jumps, which the solver follows only roughly."""

    parameters = (*USUAL[:3], ezd.Parameter("onset", label="onset", time_power=1, bounds=(0.1, 1)))

    @staticmethod
    def drift_at(t, p):
        return np.where(t > p.onset, p.drift, -p.drift)


def plain(name, is_drift):
    return ezd.Parameter(name, label=name, default=0.3, bounds=(-3, 3), scales_with_noise=is_drift)


class Wavy(ezd.Model):
    """More parameters than one solution has derivatives for."""

    parameters = (
        *USUAL,
        *(plain(name, is_drift=name < "b3") for name in ("b0", "b1", "b2", "b3", "b4")),
    )

    @staticmethod
    def drift_at(t, p):
        return p.drift + (p.b0 + p.b1 * t + p.b2 * t**2) * np.exp(-3 * t)

    @staticmethod
    def boundary_at(t, p):
        return p.boundary * (1 + p.b3 * np.exp(-2 * t) + p.b4 * np.exp(-5 * t))
