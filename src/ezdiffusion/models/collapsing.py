"""The diffusion model with boundaries that close in, as urgency grows."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.diffusions import NONDECISION_RANGE
from ezdiffusion.models.initial import InitialEstimates, ez_starts
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Parameter, Prior

PARAMETERS = (
    *Diffusion.table.take("drift", "boundary", "nondecision"),
    NONDECISION_RANGE,
    Diffusion.table["start"],
    Parameter(
        "collapse_rate",
        label="collapse rate",
        meaning="how fast the boundaries close in",
        default=0.0,
        unit="per second",
        time_power=-1,
        limits=(0, 1e3),
        bounds=(0, 12),
        penalty=(0, 2),
        prior=Prior(mean=0.8, sd=1.0, effect_sd=0.4, subject_sd=0.4),
    ),
)


class Collapsing(Model):
    """The diffusion model with boundaries that close as exp(−`collapse_rate` × t).

    Parameters are numbers or arrays, which broadcast with RTs.

    Attributes:
        drift (ArrayLike): Drift rate; positive leads to the upper boundary.
        boundary (ArrayLike): Full separation of the two boundaries, when the decision begins.
        nondecision (ArrayLike): Mean non-decision time, in seconds.
        nondecision_range (ArrayLike): Full range of the uniform non-decision time, in seconds.
        start (ArrayLike): Starting point, relative to `boundary`; 0.5 is unbiased.
        collapse_rate (ArrayLike): Per second. At 0, the boundaries are flat.
        contaminants (ArrayLike): Share of trials that are guesses.
        omissions (ArrayLike): Share of trials with no response, whatever the decision.
        contaminant_rts (tuple): The times in seconds between which guesses are uniform.
        scale (float): The within-trial noise at which drift and boundary are given.

    Raises:
        InputError: If no such model has these parameters.

    Examples:
        >>> ezd.Collapsing(1, 2, 0.3, collapse_rate=[0, 1], scale=1).moments().mean.round(2)
        array([1.06, 0.7 ])
    """

    label = "diffusion model with exponentially collapsing boundaries"
    source = (
        "Milosavljevic et al., 2010",
        "Milosavljevic, M., Malmaud, J., Huth, A., Koch, C., & Rangel, A. (2010). The drift "
        "diffusion model can account for the accuracy and reaction time of value-based choices "
        "under high and low time pressure. Judgment and Decision Making, 5, 437–449.",
    )
    parameters = PARAMETERS
    typical: ClassVar = {
        "drift": (1.6, 0.5, 0.3, 4),
        "boundary": (2.3, 0.4, 1.2, 4),
        "nondecision": (0.33, 0.05, 0.2, 0.5),
        "nondecision_range": (0.14, 0.04, 0.02, 0.3),
        "collapse_rate": (0.8, 0.35, 0.1, 2),
    }

    @staticmethod
    def boundary_at(t: float, p: Any) -> float:
        return float(p.boundary * math.exp(-p.collapse_rate * t))

    @classmethod
    def starting_values(
        cls, initial: InitialEstimates, fixed: Mapping[str, float], binned: bool
    ) -> Mapping[str, Any]:
        # By the mean decision time, the boundaries have closed by these shares, on a log scale.
        closed = np.array([0.2, 0.7])
        starts = ez_starts(initial, fixed, ["nondecision_range"])
        decision_time = initial.mean_rt - starts["nondecision"]
        return starts | {
            "boundary": initial.boundary * np.exp(1.3 * closed),
            "collapse_rate": closed / np.maximum(decision_time, 0.1 * initial.mean_rt),
        }

    @classmethod
    def slow_rt(cls, values: Mapping[str, float]) -> float:
        flat = Diffusion.slow_rt(values) - values["nondecision"]
        return values["nondecision"] + flat / (1 + 0.4 * values["collapse_rate"] * flat)
