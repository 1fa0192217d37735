"""`Model`: the density, CDF, moments and simulation that follow from any model's declaration."""

import warnings
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import DataWarning, InputError, require_positive, require_whole
from ezdiffusion.base.masks import combined, filled, masked, masks_of
from ezdiffusion.base.messages import Message
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.base.seeds import fresh_seed, generator
from ezdiffusion.models import observation
from ezdiffusion.models.broadcasting import as_arrays, as_responses, as_rows, for_kernel, rows_for
from ezdiffusion.models.checking import require_usable_declaration
from ezdiffusion.models.declaration import Declaration
from ezdiffusion.models.limits import require_possible
from ezdiffusion.models.observation import Observation
from ezdiffusion.models.parameters import Table
from ezdiffusion.models.simulating import Simulated, simulate_rows
from ezdiffusion.models.solvable import require_solved

# Trials are computed in chunks of this size. It is fixed, so that the trials simulated from a seed
# do not depend on the number of threads.
CHUNK = 2**14
MOST_TRIALS = 1_000_000_000
RAREST = 1e-280  # a smaller probability is too imprecise as a float to find its quantile
USUAL_CONTAMINANT_RTS = (0.0, 5.0)


class RTMoments(NamedTuple):
    """The moments of one response's RTs.

    Attributes:
        mean: In seconds.
        variance: In seconds squared.
        skew: The third standardised moment.
    """

    mean: Any
    variance: Any
    skew: Any


class Model(Declaration):
    """A model with values for its parameters. Subclass it to add a model.

    A subclass takes each parameter of its table as an argument, and `contaminants` and
    `omissions`. Values are numbers or arrays, which broadcast with RTs. An entry that is masked in
    any NumPy masked array, of parameters or of trials, is masked in each result and does not count
    in `loglik`.

    Attributes:
        table: The model's parameters, followed by those of the observation.
        scale: The within-trial noise at which the parameters are given: 0.1 in the papers, and 1
            in most software.
        contaminant_rts: The fastest and the slowest guess, in seconds.

    Raises:
        InputError: If no model has such parameters.

    Examples:
        >>> ezd.Diffusion.table.names[:4]
        ('drift', 'boundary', 'nondecision', 'start')
    """

    table: ClassVar[Table]
    scale: float
    contaminant_rts: tuple[float, float]

    if TYPE_CHECKING:  # the fields are made from the table, where a type checker cannot see them

        def __init__(self, *values: ArrayLike, scale: float, **parameters: Any) -> None: ...

        def __getattr__(self, name: str) -> Any: ...

    def __init_subclass__(cls) -> None:
        """Make the subclass a frozen dataclass, with a field for each parameter."""
        require_usable_declaration(cls, Model)
        cls.table = Table([*cls.parameters, *observation.PARAMETERS], cls.derived)
        defaults: dict[str, Any] = {
            x.name: MISSING if x.default is None else x.default for x in cls.table
        }
        by_position = [name for name, default in defaults.items() if default is MISSING]
        defaults |= {"scale": MISSING, "contaminant_rts": USUAL_CONTAMINANT_RTS}
        cls.__annotations__ = dict.fromkeys(defaults, "Any")
        for name, default in defaults.items():
            setattr(cls, name, field(default=default, kw_only=name not in by_position))
        dataclass(frozen=True, eq=False)(cls)

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)
        if not 0 <= self.contaminant_rts[0] < self.contaminant_rts[1] < np.inf:
            raise InputError(
                "bad_window", "contaminant_rts must be two times in seconds, the shorter first."
            )
        by_name = zip(self.table.names, np.moveaxis(self._values, -1, 0), strict=True)
        require_possible(type(self), dict(by_name))

    def logpdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The log of `pdf`.

        Args:
            rt: RTs in seconds.
            upper: True for the upper response and false for the lower.

        Returns:
            The log densities. Those of `Diffusion` stay finite however far into a tail an RT lies.

        Raises:
            InputError: If the arrays do not broadcast, or `upper` is neither true nor false.

        Examples:
            >>> print(ezd.Diffusion(2, 1.2, 0.3, scale=1).logpdf(0.5, True).round(3))
            0.882
        """
        times, logs = self._apply(self.kernels().log_density, rt, upper)
        logs = self._observation.log_density(logs, times, self._share)
        if self._omissions.any():
            logs = logs + np.log1p(-self._omissions)
        return self._masked(logs, rt, upper)

    def pdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The density of giving a response at a time. Both responses sum to 1 − `omissions`.

        Args:
            rt: RTs in seconds.
            upper: True for the upper response and false for the lower.

        Returns:
            The densities, per second.

        Raises:
            InputError: As `logpdf`.

        Examples:
            >>> ezd.Diffusion(2, 1.2, 0.3, scale=1).pdf([0.5, 0.7], True).round(2)
            array([2.42, 0.83])
        """
        return np.exp(self.logpdf(rt, upper))

    def loglik(self, rt: ArrayLike, upper: ArrayLike) -> float:
        """The log likelihood of some trials.

        Args:
            rt: RTs in seconds. An infinite one is an omission.
            upper: True for the upper response and false for the lower.

        Returns:
            The sum of their log densities.

        Raises:
            InputError: As `logpdf`.

        Examples:
            >>> round(ezd.Diffusion(2, 1.2, 0.3, scale=1).loglik([0.5, 0.7], [True, False]), 2)
            -1.71
        """
        counted = rt.compressed() if isinstance(rt, np.ma.MaskedArray) else np.asarray(rt)
        if counted.size > 9 and counted.min() > 100:
            hint = Message("milliseconds", "Every RT is over 100 s. Divide milliseconds by 1,000.")
            warnings.warn(hint, DataWarning, stacklevel=2)
        logs = filled(self.logpdf(rt, upper), 0)
        if self._omissions.any():
            is_omitted = np.isposinf(np.asarray(rt, float)) & np.isneginf(logs)
            with np.errstate(divide="ignore"):
                logs = np.where(is_omitted, np.log(self._omissions), logs)
        return float(logs.sum())

    def cdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The probability of giving a response by a time.

        Args:
            rt: Times in seconds.
            upper: True for the upper response and false for the lower.

        Returns:
            The probabilities, which rise to that of the response.

        Raises:
            InputError: As `logpdf`.

        Examples:
            >>> print(ezd.Diffusion(2, 1.2, 0.3, scale=1).cdf(0.5, True).round(2))
            0.47
        """
        times, values = self._apply(self.kernels().cdf, rt, upper)
        if self._values.ndim == 1 and values.size > 1:
            responses = np.broadcast_to(as_responses(upper), times.shape)
            _smooth_rounding(times.ravel(), responses.ravel(), values.ravel())
        values = self._observation.cdf(values, times, self._share)
        return self._masked((1 - self._omissions) * values, rt, upper)

    def probability(self, upper: ArrayLike = True) -> Any:
        """The probability of a response.

        Args:
            upper: True for the upper response and false for the lower.

        Returns:
            A number, or an array like the parameters.

        Raises:
            InputError: If `upper` is neither true nor false.

        Examples:
            >>> print(ezd.Diffusion(2, 1.2, 0.3, scale=1).probability().round(3))
            0.917
        """
        return self._masked((1 - self._omissions) * self._predictions(upper)[0], upper)

    def moments(self, upper: ArrayLike = True) -> RTMoments:
        """The moments of one response's RTs.

        Args:
            upper: True for the upper response and false for the lower.

        Returns:
            Their `mean`, `variance` and `skew`.

        Raises:
            InputError: If `upper` is neither true nor false.

        Examples:
            >>> print(ezd.Diffusion(2, 1.2, 0.3, scale=1).moments().mean.round(3))
            0.55
        """
        return RTMoments(*(self._masked(x, upper) for x in self._predictions(upper)[1:]))

    def quantile(self, p: ArrayLike, upper: ArrayLike = True) -> Any:
        """The RT below which a share of one response's RTs lie.

        Args:
            p: The shares.
            upper: True for the upper response and false for the lower.

        Returns:
            RTs in seconds.

        Raises:
            InputError: If a share is not between 0 and 1, or `upper` is neither true nor false.

        Examples:
            >>> ezd.Diffusion(2, 1.2, 0.3, scale=1).quantile([0.1, 0.9]).round(2)
            array([0.38, 0.79])
        """
        from scipy.optimize.elementwise import find_root  # slow to import, so not at the top

        (shares,) = as_arrays(p=filled(p, 0.5))
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError("not_a_share", "A quantile's p must lie between 0 and 1.")
        target = np.asarray(shares * filled(self.cdf(np.inf, upper), 1))

        def excess(tried: Floats, unsolved: Ints) -> Floats:
            rt = np.ones(target.shape)
            rt.flat[unsolved] = tried
            return np.ravel(filled(self.cdf(rt, upper), 1) - target)[unsolved]

        # A normal non-decision time has no lower end, so the search may begin below zero.
        earliest = -40.0 * np.max(filled(getattr(self, "nondecision_sd", 0), 0))
        # Decisions can be so quick that the CDF rises noticeably between two neighbouring floats.
        # The tolerance therefore makes the search go on until it has reached such a pair.
        all_indices = np.arange(target.size)
        found = find_root(
            excess, (earliest, 1e8), args=(all_indices,), tolerances={"xrtol": 2.3e-16}
        )
        rts = found.x.reshape(target.shape)
        return self._masked(np.where(target > RAREST, rts, np.nan), p, upper)

    def simulate(
        self, n: int | None = None, *, seed: int | None = None, jobs: int | None = None
    ) -> Simulated:
        """Draw trials.

        Args:
            n: How many. Parameters that are arrays give one trial each, and need no `n`.
            seed: The seed of the random numbers; by default, a new one.
            jobs: The number of cores to use; by default, all. It does not change the trials.

        Returns:
            The trials' `rt` and `upper`.

        Raises:
            InputError: If `n` is no whole number or does not fit the parameters' shape, or if `seed`
                or `jobs` is not a whole number in its range.

        Examples:
            >>> rt, upper = ezd.Diffusion(2, 1.2, 0.3, scale=1).simulate(500, seed=1)
            >>> rt.shape
            (500,)
        """
        shape = self._shape_of_trials(n)
        rows = as_rows(self._values, shape)
        rt = np.empty(shape)
        upper = np.empty(shape, bool)
        chosen_seed = fresh_seed() if seed is None else seed
        self.kernels()  # build the kernels now, so that the threads do not each build them

        def draw(first: int) -> None:
            part = slice(first, first + CHUNK)
            simulate_rows(
                type(self),
                self._observation,
                generator(chosen_seed, first // CHUNK),
                rows_for(part, rows),
                Simulated(rt.reshape(-1)[part], upper.reshape(-1)[part]),
            )

        for _ in map_on_threads(draw, range(0, rt.size, CHUNK), jobs, "Simulating"):
            pass
        return Simulated(self._masked(rt), self._masked(upper))

    def rescaled(self, scale: float) -> Self:
        """The same model, with its parameters given at another noise.

        Args:
            scale: That noise.

        Returns:
            A model with the same predictions.

        Raises:
            InputError: If `scale` is not above 0.

        Examples:
            >>> print(ezd.Diffusion(2, 1.2, 0.3, scale=1).rescaled(0.1).drift)
            0.2
        """
        values = zip(self.table, np.moveaxis(self._values, -1, 0), strict=True)
        scaled = {x.name: self._masked(x.to_scale(value, scale)) for x, value in values}
        return replace(self, scale=scale, **scaled)  # type: ignore[type-var]

    @cached_property
    def _values(self) -> Floats:
        """The parameters at s = 1, in one array whose last axis follows the table."""
        given = as_arrays(**{name: getattr(self, name) for name in self.table.names})
        pairs = zip(self.table, given, strict=True)
        values = np.stack([x.from_scale(value, self.scale) for x, value in pairs], axis=-1)
        if self._masks:
            # A masked entry is computed with some possible values, and hidden afterwards.
            stand_in = [
                np.clip(1.0, *x.limits) if x.default is None else x.default for x in self.table
            ]
            values[combined(self._masks, given[0].shape)] = stand_in
        return values

    @cached_property
    def _masks(self) -> list[Mask]:
        return masks_of(*(getattr(self, name) for name in self.table.names))

    @property
    def _share(self) -> Floats:
        return observation.share_of_guesses(self.table, self._values)

    @property
    def _omissions(self) -> Floats:
        return observation.share_of_omissions(self.table, self._values)

    @property
    def _observation(self) -> Observation:
        return Observation(*self.contaminant_rts)

    def _masked(self, values: Any, *inputs: ArrayLike) -> Any:
        """A result, masked wherever a parameter or one of the `inputs` is masked."""
        return masked(values, self._masks + masks_of(*inputs))

    def _shape_of_trials(self, n: int | None) -> tuple[int, ...]:
        shape = self._values.shape[:-1]
        if n is None and shape:
            return shape
        require_whole("The number of trials", n, 0, MOST_TRIALS)
        try:
            return np.broadcast_shapes(shape, (n or 0,))
        except ValueError:
            raise InputError(
                "unequal_lengths",
                "Cannot draw {n} trials from parameters of shape {shape!s}.",
                n=n,
                shape=shape,
            ) from None

    def _predictions(self, upper: ArrayLike) -> Floats:
        """A response's probability, and its RTs' mean, variance and skew, on the first axis."""
        responses, shares = np.broadcast_arrays(as_responses(upper), self._share)
        rows = np.broadcast_to(self._values, (*shares.shape, len(self.table)))
        found = np.empty((4, *shares.shape))
        for at in np.ndindex(shares.shape):
            of_model = self.components(rows[at][: len(self.parameters)], bool(responses[at]))
            require_solved(type(self), of_model)
            found[:, *at] = self._observation.moments(of_model, shares[at])
        return found

    def _apply(
        self, kernel: Callable[..., None], rt: ArrayLike, upper: ArrayLike
    ) -> tuple[Floats, Floats]:
        """RTs in the shape of the result, and a kernel's value for each."""
        times = np.asarray(filled(rt, 0), float)
        responses = as_responses(upper)
        if times.shape != responses.shape or self._values.ndim > 1:
            times = as_arrays(rt=times, upper=responses, parameters=self._share)[0]
            responses = np.broadcast_to(responses, times.shape)
        flat_times = for_kernel(times.reshape(-1))
        flat_responses = for_kernel(responses.reshape(-1))
        rows = as_rows(self._values, times.shape)
        out = np.empty(times.size)
        for first in range(0, times.size, CHUNK):
            part = slice(first, first + CHUNK)
            kernel(flat_times[part], flat_responses[part], rows_for(part, rows), out[part])
        require_solved(type(self), out)
        out[np.isnan(flat_times)] = np.nan
        return times, out.reshape(times.shape)


def _smooth_rounding(rt: Floats, upper: Mask, values: Floats) -> None:
    """Make a CDF non-decreasing, in place. Where it is flat, errors of 1e-12 could make it fall."""
    for response in (False, True):
        own = np.flatnonzero(upper == response)
        order = own[np.argsort(rt[own], kind="stable")]
        values[order] = np.maximum.accumulate(values[order])
