"""The full Ratcliff diffusion model."""

import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.engine.wiener import predictions
from ezdiffusion.engine.wiener.limits import CLOSEST_START, STRONGEST_DRIFT, WIDEST_START_RANGE
from ezdiffusion.models.diffusions import (
    ROUNDING,
    range_within_nondecision,
    slow_diffusion_rt,
    usual_population_limits,
)
from ezdiffusion.models.initial import InitialEstimates
from ezdiffusion.models.model import Model
from ezdiffusion.models.other_tools import conventions
from ezdiffusion.models.parameters import GroupPrior, Parameter, Prior

if TYPE_CHECKING:
    from ezdiffusion.engine.kernels import Kernels

PARAMETERS = (
    Parameter(
        "drift",
        label="drift",
        meaning="how fast evidence comes in",
        signed=True,
        scales_with_noise=True,
        time_power=-0.5,
        bounds=(-60, 60),
        penalty=(0, 10),
        prior=Prior(mean=0.0, sd=4.0, effect_sd=1.0, subject_sd=1.5),
    ),
    Parameter(
        "boundary",
        label="boundary",
        meaning="caution",
        link="log",
        scales_with_noise=True,
        time_power=0.5,
        limits=(1e-3, 1e3),
        bounds=(0.05, 12),
        penalty=(1, 1),
        prior=Prior(mean=1.5, sd=1.5, effect_sd=0.5, subject_sd=0.75),
    ),
    Parameter(
        "nondecision",
        label="non-decision time",
        meaning="encoding and responding",
        time_power=1,
        limits=(0, 100),
        bounds=(0, 1),
        penalty=(0.8, 1),
        prior=Prior(mean=0.4, sd=0.5, effect_sd=0.1, subject_sd=0.25),
    ),
    Parameter(
        "start",
        label="start",
        meaning="bias toward a response",
        role="bias",
        unit="share of boundary",
        default=0.5,
        link="logit",
        limits=(CLOSEST_START, 1 - CLOSEST_START),
        bounds=(0.02, 0.98),
        penalty=(0.5, 0.25),
        prior=Prior(mean=0.5, sd=0.15, effect_sd=0.1, subject_sd=0.1),
    ),
    Parameter(
        "drift_sd",
        label="drift SD",
        meaning="the SD of drift across trials",
        role="variability",
        default=0.0,
        link="square",
        scales_with_noise=True,
        time_power=-0.5,
        limits=(0, math.inf),
        bounds=(0, 25),
        penalty=(2.3, 0.9),
        prior=GroupPrior(ceiling=6.0, mean=-3.5, sd=1.5),
    ),
    Parameter(
        "start_range",
        label="start range",
        meaning="the full range of the start across trials",
        role="variability",
        unit="share of boundary",
        default=0.0,
        link="square",
        limits=(0, 1),
        bounds=(1e-4, WIDEST_START_RANGE),
        # As starts come close to a boundary, the likelihood becomes irregular and slow to compute.
        initial_bound_share=0.88,
        penalty=(0.09, 0.06),
        prior=GroupPrior(ceiling=0.9**0.5, mean=-2.0, sd=1.5),
    ),
    Parameter(
        "nondecision_range",
        label="non-decision range",
        meaning="the full range of non-decision time across trials",
        role="variability",
        default=0.0,
        time_power=1,
        limits=(0, 100),
        bounds=(4e-6, 2),
        penalty=(0.36, 0.2),
        prior=GroupPrior(ceiling=1.0, mean=-1.5, sd=1.0),
    ),
)


class Start(NamedTuple):
    """Where one search begins, relative to EZ's estimates.

    Attributes:
        drift: As a multiple of EZ's.
        boundary: As a multiple of EZ's.
        drift_sd: The drift SD, times EZ's boundary.
        start_range: As a share of the widest that is possible.
        moved: The share of the mean decision time that is moved into non-decision time.
        fastest: The column of `fastest_decisions` that is taken as the fastest RT that is not a
            guess.
    """

    drift: float
    boundary: float
    drift_sd: float = 0.0
    start_range: float = 0.0
    moved: float = 0.0
    fastest: int = 0


# The likelihood has several optima, which differ in how much across-trial variability they have.
FULL_STARTS = (
    Start(drift=1.0, boundary=1.0),
    Start(drift=2.3, boundary=1.1, drift_sd=5.0, start_range=0.3, moved=0.8),
    Start(drift=1.6, boundary=1.2, start_range=0.93, moved=0.2),
    Start(drift=1.7, boundary=0.9, drift_sd=5.0, start_range=0.93, moved=0.4),
    Start(drift=1.2, boundary=1.35, moved=0.2),
    Start(drift=1.15, boundary=0.85, drift_sd=2.0, moved=0.1, fastest=3),
    Start(drift=1.4, boundary=0.9, drift_sd=5.0, start_range=0.85, moved=0.5),
    Start(drift=4.5, boundary=1.0, drift_sd=9.0, moved=0.85),
    Start(drift=1.1, boundary=1.15, drift_sd=1.5, start_range=0.6, moved=-0.3),
)
# The likelihood of the counts between quantiles has fewer optima, so it needs fewer starts.
BINNED_STARTS = (
    Start(drift=1.2, boundary=1.0, drift_sd=1.5, start_range=0.3, moved=0.15),
    Start(drift=1.7, boundary=1.0, drift_sd=3.0, start_range=0.7, moved=0.3),
)
# Without a non-decision range, the likelihood has several peaks, depending on how many of the
# fastest trials count as guesses.
SIMPLE_STARTS = tuple(
    Start(drift=1.0, boundary=1.0, drift_sd=1.0, start_range=0.2, fastest=k) for k in range(4)
)

START_LEAVES = Message("range_too_wide", "start_range must keep the start between the boundaries")
DRIFT_TOO_STRONG = Message("too_strong", "drift is too strong for this boundary; check {--scale}")
DRIFT_SD_TOO_LARGE = Message(
    "too_strong", "drift_sd is too large for this boundary; check {--scale}"
)


class Diffusion(Model):
    """The diffusion model. Parameters are numbers or arrays, which broadcast with RTs.

    Attributes:
        drift (ArrayLike): Mean drift rate; positive leads to the upper boundary.
        boundary (ArrayLike): Full separation of the two boundaries.
        nondecision (ArrayLike): Mean non-decision time, in seconds.
        start (ArrayLike): Starting point, relative to `boundary`; 0.5 is unbiased.
        drift_sd (ArrayLike): Standard deviation of drift across trials.
        start_range (ArrayLike): Full range of the uniform start, relative to `boundary`.
        nondecision_range (ArrayLike): Full range of the uniform non-decision time, in seconds.
        contaminants (ArrayLike): Share of trials that are guesses.
        omissions (ArrayLike): Share of trials with no response, whatever the decision.
        contaminant_rts (tuple): The times in seconds between which guesses are uniform.
        scale (float): The within-trial noise at which drift, boundary and drift SD are given:
            0.1 in the papers, and 1 in most software.

    Raises:
        InputError: If no diffusion model has such parameters.

    Examples:
        >>> model = ezd.Diffusion(drift=2, boundary=1.2, nondecision=0.3, drift_sd=1, scale=1)
        >>> print(model.probability().round(2))
        0.87
    """

    label = "diffusion model"
    parameters = PARAMETERS

    def to(self, tool: str) -> dict[str, Any]:
        """The parameters as another tool takes them, at s = 1.

        Args:
            tool: "hddm", "hssm", "ssm-simulators", "fast-dm", "rtdists" or "pyddm".

        Returns:
            The parameters under that tool's names. For "pyddm" they are the arguments of
                `pyddm.gddm`, where a range is a function.

        Raises:
            InputError: If the tool is unknown, or lacks a parameter that is not zero here.

        Examples:
            >>> ezd.Diffusion(2, 1.2, 0.3, scale=1).to("hssm")["a"]
            0.6
        """
        at_unit_noise = self.rescaled(1.0)
        ours = {name: getattr(at_unit_noise, name) for name in self.table.names}
        return conventions.export(tool, ours, self.contaminant_rts)

    @classmethod
    def from_tool(cls, tool: str, **parameters: Any) -> "Diffusion":
        """A model from another tool's parameters.

        Args:
            tool: One of the tools of `to`.
            **parameters: Its parameters, under its own names.

        Returns:
            The same model, in our conventions.

        Raises:
            InputError: If the tool or a name is unknown, or a main parameter is lacking.

        Examples:
            >>> print(ezd.Diffusion.from_tool("hssm", v=0.8, a=1.0, t=0.4).boundary)
            2.0
        """
        return cls(**conventions.adopt(tool, parameters))

    @classmethod
    def kernels(cls) -> "Kernels":
        # Numba is slow to import, so this is not at the top.
        from ezdiffusion.engine.wiener.kernels import KERNELS

        return KERNELS

    @classmethod
    def starting_values(
        cls, initial: InitialEstimates, fixed: Mapping[str, float], binned: bool
    ) -> Mapping[str, Any]:
        choices = initial.fastest_decisions.shape[1]
        starts: tuple[Start, ...] = FULL_STARTS
        if binned:
            starts = BINNED_STARTS
        elif not cls.table.has_variability(fixed):
            starts = SIMPLE_STARTS[:choices]
        drift, boundary, drift_sd, start_range, moved, fastest_choice = np.transpose(starts)

        boundary = initial.boundary * boundary
        fastest = initial.fastest_decisions[:, fastest_choice.astype(int).clip(max=choices - 1)]
        quickest_decision = 0.03 * boundary**2 * (1 - start_range) ** 2
        shortest_delay = np.maximum(fastest - quickest_decision, 0.5 * fastest)
        if "nondecision_range" in fixed:
            width: Any = fixed["nondecision_range"]
            nondecision = np.maximum(shortest_delay + width / 2, 0.51 * width)
        else:
            wanted = initial.nondecision + moved * (initial.mean_rt - initial.nondecision)
            width = np.clip(
                2 * (wanted - shortest_delay), 0.05 * shortest_delay, 4 * shortest_delay
            )
            nondecision = shortest_delay + width / 2
        start = fixed.get("start", 0.5)
        return {
            "drift": initial.drift * drift,
            "boundary": boundary,
            "nondecision": nondecision,
            "start": start,
            "drift_sd": drift_sd / initial.boundary,
            "start_range": start_range * _widest_start_range(start),
            "nondecision_range": width,
        }

    @classmethod
    def joint_limits(cls, values: Mapping[str, Floats]) -> list[tuple[Message, Mask]]:
        widest_start_range = _widest_start_range(values["start"])
        return [
            (START_LEAVES, values["start_range"] > widest_start_range + ROUNDING),
            range_within_nondecision(values),
            (DRIFT_TOO_STRONG, np.abs(values["drift"]) * values["boundary"] > STRONGEST_DRIFT),
            (DRIFT_SD_TOO_LARGE, values["drift_sd"] * values["boundary"] > STRONGEST_DRIFT),
        ]

    @classmethod
    def search_bounds(
        cls, bounds: dict[str, tuple[float, float]], fixed: Mapping[str, float]
    ) -> dict[str, tuple[float, float]]:
        lowest, highest = bounds["start_range"]
        highest *= _widest_start_range(fixed.get("start", 0.5))
        return bounds | {"start_range": (lowest, highest)}

    @classmethod
    def at_joint_limit(cls, values: Mapping[str, Floats], free: Collection[str]) -> Any:
        at_limit = values["nondecision_range"] > 1.98 * values["nondecision"]
        if "start" in free or "start_range" in free:
            at_limit |= values["start_range"] > 0.98 * _widest_start_range(values["start"])
        return at_limit

    @classmethod
    def population_limits(
        cls, parameter: Parameter, mean: float, varies: bool, drawn: Mapping[str, Floats]
    ) -> tuple[Any, Any]:
        if parameter.name == "start_range":
            return 0, _widest_start_range(drawn["start"])
        return usual_population_limits(parameter, mean, varies, drawn)

    @classmethod
    def slow_rt(cls, values: Mapping[str, float]) -> float:
        return slow_diffusion_rt(values)

    @classmethod
    def components(cls, values: Floats, upper: bool) -> Floats:
        return predictions.components(values, upper)


def _widest_start_range(start: Any) -> Any:
    return 2 * np.minimum(start, 1 - start)
