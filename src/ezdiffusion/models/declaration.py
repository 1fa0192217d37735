"""What the author of a model writes. Contaminants, designs and estimators are handled elsewhere."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.models.initial import InitialEstimates
from ezdiffusion.models.parameters import Parameter

if TYPE_CHECKING:
    from ezdiffusion.engine.kernels import Kernels

FUNCTIONS = ("density", "distribution", "draw")
TIMES = np.geomspace(1e-4, 1e4, 40_000)  # the grid on which any model is integrated, in seconds


class Declaration:
    """The part of a `Model` that its author writes. All values are at s = 1 and in seconds.

    A model needs `parameters`, `starting_values`, and the three functions `density`, `distribution`
    and `draw`, which numba compiles. Each of them gets the parameters as `p`, by name: `p.drift`.
    The first fit or simulation checks that the three agree. The other methods have defaults.

    Attributes:
        label: Its name in a methods section.
        parameters: The table of its parameters.
    """

    label: ClassVar[str] = "model"
    parameters: ClassVar[tuple[Parameter, ...]] = ()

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
                out starts at its default. Plain numbers will do.
        """
        return {}

    @classmethod
    def kernels(cls) -> "Kernels":
        """The compiled functions. A model may supply faster ones, with exact derivatives.

        Returns:
            By default, `density`, `distribution` and `draw`, with derivatives from differences.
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
        return parameter.limits

    @classmethod
    def slow_rt(cls, values: Mapping[str, float]) -> float:
        """An RT far in the slow tail. It sets how slow simulated contaminants can be.

        Args:
            values: The population's mean of each parameter.

        Returns:
            The RT in seconds.
        """
        return 3.0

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
        cdf = np.empty(len(TIMES))
        cls.kernels().cdf(TIMES, np.full(len(TIMES), upper), np.array([values]), cdf)
        widths = np.diff(TIMES)
        third_cumulants = np.zeros_like(widths)
        return np.array([np.diff(cdf), TIMES[:-1] + widths / 2, widths**2 / 12, third_cumulants])
