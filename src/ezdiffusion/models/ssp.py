"""The shrinking spotlight model, in which attention narrows from the flankers to the target."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.models.conflict import CONGRUENCY
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.diffusions import NONDECISION_RANGE
from ezdiffusion.models.initial import InitialEstimates, ez_starts
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import GroupPrior, Parameter, Prior

NARROWEST = 0.001

PARAMETERS = (
    *Diffusion.table.take("drift", "boundary", "nondecision"),
    NONDECISION_RANGE,
    # Data tell little more than the ratio of these two. So the spotlight is one value for a subject,
    # and any effect on the ratio shows in the rate.
    Parameter(
        "spotlight",
        label="spotlight",
        meaning="the first SD of attention, in widths of the target",
        role="shape",
        link="log",
        limits=(NARROWEST, 1e3),
        bounds=(1, 3),  # under 1, a narrow spotlight that hardly shrinks mimics the others
        penalty=(1.8, 0.6),
        # This is 1.8 ± 0.1, so that the rate stands for the ratio.
        prior=GroupPrior(ceiling=5.0, mean=-0.58, sd=0.1),
        is_weak=True,
    ),
    Parameter(
        "shrink_rate",
        label="shrink rate",
        meaning="how fast attention narrows",
        link="log",
        unit="per second",
        time_power=-1,
        limits=(0, 1e4),
        bounds=(1, 400),
        penalty=(8, 15),
        prior=Prior(mean=25.0, sd=20.0, effect_sd=8.0, subject_sd=8.0),
        is_weak=True,
    ),
    CONGRUENCY,
)
INTERFERENCE_TIME = Parameter(
    "interference_time",
    label="interference time",
    meaning="how long the flankers have an effect",
    link="log",
    time_power=1,
    limits=(0, math.inf),
    bounds=(1e-3, 1),
)


class SSP(Model):
    """The shrinking spotlight model of the flanker task (White et al., 2011).

    Attention is a normal distribution over the display. The share of it that is on the target adds
    `drift`, and the rest adds `congruency` × `drift`. Fits also report `interference_time`, which is
    `spotlight` / `shrink_rate`. Parameters are numbers or arrays, which broadcast with RTs.

    Attributes:
        drift (ArrayLike): The drift when all attention is on the target.
        boundary (ArrayLike): Full separation of the two boundaries.
        nondecision (ArrayLike): Mean non-decision time, in seconds.
        nondecision_range (ArrayLike): Full range of the uniform non-decision time, in seconds.
        spotlight (ArrayLike): The SD of attention at first, in widths of the target.
        shrink_rate (ArrayLike): How much of that SD is lost in a second.
        congruency (ArrayLike): 1 congruent (the default), 0 neutral or −1 incongruent.
        contaminants (ArrayLike): Share of trials that are guesses.
        omissions (ArrayLike): Share of trials with no response, whatever the decision.
        contaminant_rts (tuple): The times in seconds between which guesses are uniform.
        scale (float): The within-trial noise at which drift and boundary are given.

    Raises:
        InputError: If no such model has these parameters.

    Examples:
        >>> model = ezd.SSP(4, 1.2, 0.3, spotlight=1.8, shrink_rate=20, congruency=[1, -1], scale=1)
        >>> model.probability().round(2)
        array([0.99, 0.91])
    """

    label = "shrinking spotlight model"
    source = (
        "White et al., 2011",
        "White, C. N., Ratcliff, R., & Starns, J. J. (2011). Diffusion models of the flanker task: "
        "Discrete versus gradual attentional selection. Cognitive Psychology, 63, 210–238.",
    )
    parameters = PARAMETERS
    derived = (INTERFERENCE_TIME,)
    typical: ClassVar = {
        "drift": (4.5, 0.9, 1.5, 8),
        "boundary": (1.15, 0.2, 0.6, 2),
        "nondecision": (0.33, 0.035, 0.2, 0.5),
        "nondecision_range": (0.12, 0.04, 0.02, 0.3),
        "spotlight": (1.8, 0.35, 1, 2.6),
        "shrink_rate": (24, 7, 10, 50),
    }

    @staticmethod
    def drift_at(t: float, p: Any) -> float:
        sd = max(p.spotlight - p.shrink_rate * t, NARROWEST)
        on_target = math.erf(0.5 / (sd * math.sqrt(2)))
        return float(p.drift * (on_target + p.congruency * (1 - on_target)))

    @classmethod
    def derive(cls, values: Mapping[str, Floats]) -> Mapping[str, Floats]:
        return {INTERFERENCE_TIME.name: values["spotlight"] / values["shrink_rate"]}

    @classmethod
    def starting_values(
        cls, initial: InitialEstimates, fixed: Mapping[str, float], binned: bool
    ) -> Mapping[str, Any]:
        spotlight = fixed.get("spotlight", np.array([1.8, 1.2, 2.5]))
        return ez_starts(initial, fixed, ["nondecision_range"]) | {
            "drift": 1.25 * initial.drift,
            "spotlight": spotlight,
            "shrink_rate": spotlight / (initial.fast_rt * np.array([0.15, 0.3, 0.08])),
        }
