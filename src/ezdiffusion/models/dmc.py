"""The diffusion model for conflict tasks, in which the irrelevant feature gives a brief push."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ezdiffusion.models.conflict import CONGRUENCY
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.initial import InitialEstimates, ez_starts
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import GroupPrior, Parameter, Prior

PARAMETERS = (
    *Diffusion.table.take("drift", "boundary", "nondecision"),
    Parameter(
        "nondecision_sd",
        label="non-decision SD",
        meaning="the SD of a normal non-decision time across trials",
        role="variability",
        default=0.0,
        time_power=1,
        limits=(0, 100),
        bounds=(1e-3, 0.3),
        penalty=(0.09, 0.07),
        prior=GroupPrior(ceiling=0.3, mean=-2.0, sd=0.7, subject_sd=0.3),
    ),
    Parameter(
        "amplitude",
        label="amplitude",
        meaning="how far the irrelevant feature pushes the evidence",
        scales_with_noise=True,
        time_power=0.5,
        bounds=(-0.6, 0.6),
        penalty=(0, 0.25),
        prior=Prior(mean=0.1, sd=0.2, effect_sd=0.08, subject_sd=0.08),
    ),
    Parameter(
        "peak_time",
        label="peak time",
        meaning="when that push is strongest",
        link="log",
        time_power=1,
        limits=(1e-3, 100),
        bounds=(0.008, 0.5),
        penalty=(0.3, 0.4),
        prior=GroupPrior(ceiling=0.5, mean=-1.5, sd=0.7, subject_sd=0.35),
        is_weak=True,
    ),
    Parameter(
        "start_shape",
        label="start shape",
        meaning="the α of the Beta(α, α) start across trials; a higher one varies less",
        role="variability",
        default=1e6,
        limits=(1, math.inf),
        bounds=(2, 8),
        penalty=(4.5, 2.5),
        prior=GroupPrior(ceiling=20.0, mean=-1.0, sd=0.7),
        is_weak=True,
    ),
    CONGRUENCY,
)


class DMC(Model):
    """The diffusion model for conflict tasks (Ulrich et al., 2015).

    The mean path is `drift` × t, plus a pulse that rises to `congruency` × `amplitude` at
    `peak_time` and then fades. Parameters are numbers or arrays, which broadcast with RTs.

    Attributes:
        drift (ArrayLike): The drift of the controlled process, toward the correct response.
        boundary (ArrayLike): Full separation of the two boundaries.
        nondecision (ArrayLike): Mean non-decision time, in seconds.
        nondecision_sd (ArrayLike): Its standard deviation. It is normal.
        amplitude (ArrayLike): The height of the pulse, in the units of `boundary`.
        peak_time (ArrayLike): When the pulse peaks, in seconds.
        start_shape (ArrayLike): The start is Beta(α, α) between the boundaries, with this α. By
            default it is so high that the start is fixed.
        congruency (ArrayLike): 1 congruent (the default), 0 neutral or −1 incongruent.
        contaminants (ArrayLike): Share of trials that are guesses.
        omissions (ArrayLike): Share of trials with no response, whatever the decision.
        contaminant_rts (tuple): The times in seconds between which guesses are uniform.
        scale (float): The within-trial noise at which drift, boundary and amplitude are given.

    Raises:
        InputError: If no such model has these parameters.

    Examples:
        >>> model = ezd.DMC(4, 1.1, 0.3, amplitude=0.15, peak_time=0.08, congruency=[1, -1], scale=1)
        >>> model.moments().mean.round(2)
        array([0.41, 0.46])
    """

    label = "diffusion model for conflict tasks"
    source = (
        "Ulrich et al., 2015",
        "Ulrich, R., Schröter, H., Leuthold, H., & Birngruber, T. (2015). Automatic and controlled "
        "stimulus processing in conflict tasks: Superimposed diffusion processes and delta "
        "functions. Cognitive Psychology, 78, 148–174.",
    )
    parameters = PARAMETERS
    typical: ClassVar = {
        "drift": (4.8, 1.1, 1.5, 9),
        "boundary": (1.05, 0.2, 0.5, 2),
        "nondecision": (0.33, 0.035, 0.2, 0.5),
        "nondecision_sd": (0.03, 0.01, 0.008, 0.08),
        "amplitude": (0.14, 0.045, 0.02, 0.3),
        "peak_time": (0.09, 0.045, 0.02, 0.25),
        "start_shape": (4, 1.5, 2, 8),
    }

    @staticmethod
    def drift_at(t: float, p: Any) -> float:
        phase = t / p.peak_time
        pulse_slope = p.amplitude / p.peak_time * (1 - phase) * math.exp(1 - phase)
        return float(p.drift + p.congruency * pulse_slope)

    @classmethod
    def starting_values(
        cls, initial: InitialEstimates, fixed: Mapping[str, float], binned: bool
    ) -> Mapping[str, Any]:
        starts = ez_starts(initial, fixed, ["nondecision_sd"])
        # The likelihood can have optima with an early and a late pulse, and one with an SD of 0.
        least_sd = initial.fast_rt * np.array([0.05, 0.05, 0.08])
        sd = np.maximum(starts["nondecision_sd"] * np.array([1, 1, 1.3]), least_sd)
        if "nondecision_sd" in fixed:
            sd = starts["nondecision_sd"]
        return starts | {
            "nondecision": starts["nondecision"] + 1.5 * (sd - starts["nondecision_sd"]),
            "nondecision_sd": sd,
            "drift": 1.25 * initial.drift,
            "amplitude": 0.1 * initial.boundary,
            "peak_time": initial.fast_rt * np.array([0.1, 0.5, 0.22]),
            "start_shape": np.array([4, 4, 2.5]),
        }
