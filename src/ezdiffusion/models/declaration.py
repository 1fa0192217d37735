"""What the author of a model writes. Contaminants, designs and estimators are handled elsewhere."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.models.diffusions import (
    range_within_nondecision,
    slow_diffusion_rt,
    usual_population_limits,
)
from ezdiffusion.models.initial import InitialEstimates, usual_starts
from ezdiffusion.models.parameters import Parameter

if TYPE_CHECKING:
    from ezdiffusion.engine.kernels import Kernels

FUNCTIONS = ("density", "distribution", "draw")
FUNCTIONS_OF_TIME = ("drift_at", "boundary_at")
TIMES = np.geomspace(1e-4, 1e4, 40_000)  # the grid on which any model is integrated, in seconds


class Declaration:
    """The part of a `Model` that its author writes. All values are at s = 1 and in seconds.

    A diffusion process whose drift or boundaries change with time needs only `parameters`, and
    `drift_at` or `boundary_at` or both. Any other model needs `parameters`, `starting_values`, and the
    three functions `density`, `distribution` and `draw`. numba compiles the functions, and each gets
    the parameters as `p`, by name: `p.drift`. The first fit or simulation checks them. The other
    methods have defaults.

    Attributes:
        label: Its name in a methods section.
        source: The paper that it comes from, as a citation in the text and as a reference.
        parameters: The table of its parameters.
        derived: Quantities that `derive` computes from the parameters. They are reported and tested
            beside them.
        typical: A usual population, as the arguments of `Population` at s = 1.
    """

    label: ClassVar[str] = "model"
    source: ClassVar[tuple[str, str] | None] = None
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    derived: ClassVar[tuple[Parameter, ...]] = ()
    typical: ClassVar[Mapping[str, Any]] = {}

    @staticmethod
    def drift_at(t: float, p: Any) -> float:
        """The drift during a decision.

        Args:
            t: The time since the decision began.
            p: The parameters.

        Returns:
            The drift toward the upper boundary. By default it is `p.drift`.
        """
        return p.drift  # type: ignore[no-any-return]

    @staticmethod
    def boundary_at(t: float, p: Any) -> float:
        """The distance between the two boundaries, which move symmetrically.

        Args:
            t: The time since the decision began.
            p: The parameters.

        Returns:
            The full separation. They have met once it is 0 or less. By default it is `p.boundary`.
        """
        return p.boundary  # type: ignore[no-any-return]

    @classmethod
    def derive(cls, values: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """The quantities that `derived` names.

        Args:
            values: Each parameter's values.

        Returns:
            Each quantity's values.
        """
        return {}

    @staticmethod
    def density(rt: float, upper: bool, p: Any) -> float:
        """The density of one response at one time.

        Args:
            rt: The time.
            upper: Whether the response is the upper one.
            p: The parameters.

        Returns:
            A density that sums to 1 over both responses and all times.
        """
        raise NotImplementedError

    @staticmethod
    def distribution(rt: float, upper: bool, p: Any) -> float:
        """The integral of `density` up to a time.

        Args:
            rt: The time.
            upper: Whether the response is the upper one.
            p: The parameters.

        Returns:
            The probability of giving that response by that time.
        """
        raise NotImplementedError

    @staticmethod
    def draw(rng: np.random.Generator, p: Any) -> tuple[float, bool]:
        """Simulate one trial.

        Args:
            rng: The source of all random numbers.
            p: The parameters.

        Returns:
            The RT, and whether the response is the upper one.
        """
        raise NotImplementedError

    @classmethod
    def starting_values(
        cls, initial: InitialEstimates, fixed: Mapping[str, float], binned: bool
    ) -> Mapping[str, Any]:
        """Where searches start, the most promising start first.

        Args:
            initial: Rough estimates for each cell.
            fixed: The parameters that are not searched, with their values.
            binned: Whether the search is on the counts between quantiles, which is smoother.

        Returns:
            For each parameter, values that broadcast to cells by starts. A parameter that is left
                out starts at its default. Plain numbers will do. A model with `drift_at` or
                `boundary_at` starts from EZ's estimates, and from within its other bounds.
        """
        return usual_starts(cls.parameters, initial, fixed) if varies_with_time(cls) else {}

    @classmethod
    def kernels(cls) -> "Kernels":
        """The compiled functions. A model may supply faster ones, with exact derivatives.

        Returns:
            By default, those of the model's own functions, with derivatives from differences.
        """
        from ezdiffusion.models.compiling import compile_declaration

        return compile_declaration(cls)  # type: ignore[arg-type]

    @classmethod
    def joint_limits(cls, values: Mapping[str, Floats]) -> Sequence[tuple[str, Mask]]:
        """Rules that concern several parameters at once.

        A user's values that break a rule are refused, and estimates that break one are flagged.
        To keep a search away from such values, let `density` return 0 for them.

        Args:
            values: Each parameter's values, or NaN if it is not known.

        Returns:
            For each rule, what it demands and which entries break it.
        """
        if varies_with_time(cls) and "nondecision_range" in values:
            return [range_within_nondecision(values)]
        return []

    @classmethod
    def search_bounds(
        cls, bounds: dict[str, tuple[float, float]], fixed: Mapping[str, float]
    ) -> dict[str, tuple[float, float]]:
        """The bounds of a search, where a fixed parameter narrows those of another.

        Args:
            bounds: Each parameter's bounds, from the table.
            fixed: The parameters that are not searched, with their values.

        Returns:
            The bounds to use.
        """
        return bounds

    @classmethod
    def at_joint_limit(cls, values: Mapping[str, Floats], free: Collection[str]) -> Any:
        """Which estimates are at or beyond a limit that `joint_limits` sets.

        Args:
            values: Each parameter's estimate in each cell.
            free: The parameters that were searched.

        Returns:
            For each cell, whether its estimates are. By default, whether they break a rule.
        """
        return np.any([broken for _, broken in cls.joint_limits(values)], axis=0)

    @classmethod
    def population_limits(
        cls, parameter: Parameter, mean: float, varies: bool, drawn: Mapping[str, Floats]
    ) -> tuple[Any, Any]:
        """The limits within which simulated participants' values are drawn.

        Args:
            parameter: The parameter to be drawn.
            mean: Its mean in the population.
            varies: Whether it differs between participants.
            drawn: The participants' values of the parameters before it in the table.

        Returns:
            The lowest and the highest value, for all participants or for each.
        """
        if varies_with_time(cls):
            return usual_population_limits(parameter, mean, varies, drawn)
        return parameter.limits

    @classmethod
    def slow_rt(cls, values: Mapping[str, float]) -> float:
        """An RT far in the slow tail. It sets how slow simulated contaminants can be.

        Args:
            values: The population's mean of each parameter.

        Returns:
            The RT in seconds.
        """
        return slow_diffusion_rt(values) if varies_with_time(cls) and "boundary" in values else 3.0

    @classmethod
    def components(cls, values: Floats, upper: bool) -> Floats:
        """One response's RTs as a mixture, from which its probability and moments follow.

        Args:
            values: The parameters, in the order of the table.
            upper: Whether the response is the upper one.

        Returns:
            Rows of each component's probability, mean, variance and third cumulant. By default
                the components are thin slices of the CDF.
        """
        if varies_with_time(cls):
            return _slices_of_process(cls, values, upper)
        cdf = np.empty(len(TIMES))
        cls.kernels().cdf(TIMES, np.full(len(TIMES), upper), np.array([values]), cdf)
        return _slices(np.diff(cdf))


def _slices(probabilities: Floats) -> Floats:
    """The components of RTs that are uniform between each two of the `TIMES`."""
    widths = np.diff(TIMES)
    return np.array([probabilities, TIMES[:-1] + widths / 2, widths**2 / 12, np.zeros_like(widths)])


def _slices_of_process(model: type[Declaration], values: Floats, upper: bool) -> Floats:
    """Slices of the decision time. The non-decision time only adds to their means and variances."""
    given = {x.name: value for x, value in zip(model.parameters, values, strict=True)}
    delay = {"nondecision": 0.0, "nondecision_range": 0.0, "nondecision_sd": 0.0}
    row = [delay.get(name, value) for name, value in given.items()]
    cdf = np.empty(len(TIMES))
    model.kernels().cdf(TIMES, np.full(len(TIMES), upper), np.array([row]), cdf)
    cdf[0] = 0.0
    # So close to its limit, the CDF's rounding errors would count as very slow decisions.
    has_ended = np.maximum.accumulate(cdf) > cdf[-1] * (1 - 1e-9)
    slices = _slices(np.diff(np.where(has_ended, cdf[-1], cdf)))
    delay |= given
    slices[1] += delay["nondecision"]
    slices[2] += delay["nondecision_range"] ** 2 / 12 + delay["nondecision_sd"] ** 2
    return slices


def varies_with_time(model: type[Declaration]) -> bool:
    """Whether the model is declared by a drift or a boundary that is a function of time."""
    return any(getattr(model, name) is not getattr(Declaration, name) for name in FUNCTIONS_OF_TIME)
