"""The full Ratcliff model, with contaminants."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import DataWarning, InputError, require_positive, require_whole
from ezdiffusion.base.masks import combined, filled, masked, masks_of
from ezdiffusion.base.parallel import spread
from ezdiffusion.base.seeds import fresh_seed, generator
from ezdiffusion.engine.wiener import distribution, predictions, simulation
from ezdiffusion.models.other_tools import conventions
from ezdiffusion.models.parameters import PARAMETERS, as_arrays, require_possible, unit

CHUNK = 1 << 14  # trials to a task; fixed, so that a seed's numbers do not depend on threads
MOST_TRIALS = 1_000_000_000
STAND_IN = (0.0, 1.0, 0.0, 0.5, 0.0, 0.0, 0.0, 0.0)  # the model computed in place of a masked one
RAREST = 1e-280  # a smaller probability loses its digits, and so has no quantile


class Simulated(NamedTuple):
    """RTs in seconds, and whether each trial ended at the upper boundary."""

    rt: Floats
    upper: Mask


class RTMoments(NamedTuple):
    mean: Any
    variance: Any
    skew: Any


@dataclass(frozen=True, eq=False)
class Diffusion:
    """A diffusion model. Parameters are numbers or arrays, which broadcast with RTs.

    An entry that is masked in any NumPy masked array, of parameters or of trials, is masked in
    each result and does not count in `loglik`.

    Attributes:
        drift: Mean drift rate; positive leads to the upper boundary.
        boundary: Full separation of the two boundaries.
        nondecision: Mean non-decision time, in seconds.
        start: Starting point, relative to `boundary`; 0.5 is unbiased.
        drift_sd: Standard deviation of drift across trials.
        start_range: Full range of the uniform start, relative to `boundary`.
        nondecision_range: Full range of the uniform non-decision time, in seconds.
        contaminants: Share of trials that are guesses, with RTs uniform over `contaminant_rts`.
        scale: The within-trial noise at which drift, boundary and drift SD are given:
            0.1 in the papers, 1 in most software.
    """

    drift: ArrayLike
    boundary: ArrayLike
    nondecision: ArrayLike
    _: KW_ONLY
    scale: float
    start: ArrayLike = 0.5
    drift_sd: ArrayLike = 0.0
    start_range: ArrayLike = 0.0
    nondecision_range: ArrayLike = 0.0
    contaminants: ArrayLike = 0.0
    contaminant_rts: tuple[float, float] = (0.0, 5.0)

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)
        if not 0 <= self.contaminant_rts[0] < self.contaminant_rts[1] < np.inf:
            raise InputError("contaminant_rts must be two times in seconds, the shorter first.")
        require_possible(dict(zip(PARAMETERS, np.moveaxis(self._values, -1, 0), strict=True)))

    @cached_property
    def _values(self) -> Floats:
        """The parameters at s = 1, on a last axis."""
        given = as_arrays(**{name: getattr(self, name) for name in PARAMETERS})
        values = np.stack(given, axis=-1) / [unit(name, self.scale) for name in PARAMETERS]
        if self._masks:
            values[combined(self._masks, given[0].shape)] = STAND_IN
        return values

    @cached_property
    def _masks(self) -> list[Mask]:
        return masks_of(*(getattr(self, name) for name in PARAMETERS))

    @cached_property
    def _squared(self) -> Floats:
        """As the density takes them, with drift variance in place of its SD."""
        return np.where(np.arange(len(PARAMETERS)) == 4, self._values**2, self._values)

    def logpdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The log of `pdf`. It stays finite however far into a tail an RT lies."""
        ranges = self._values[..., 5:7].any()
        kernel = distribution.log_density if ranges else distribution.log_density_without_ranges
        times, logs = self._apply(kernel, rt, upper)
        if (share := self._values[..., 7]).any():
            low, high = self.contaminant_rts
            with np.errstate(divide="ignore", invalid="ignore"):
                noise = np.log(share * ((low <= times) & (times <= high)) / (2 * (high - low)))
                logs = np.logaddexp(logs + np.log1p(-share), noise)
        return self._masked(logs, rt, upper)

    def pdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The density of giving that response at that time; both responses together sum to 1."""
        return np.exp(self.logpdf(rt, upper))

    def loglik(self, rt: ArrayLike, upper: ArrayLike) -> float:
        """The sum of the log densities of trials, whose RTs are in seconds."""
        counted = rt.compressed() if isinstance(rt, np.ma.MaskedArray) else np.asarray(rt)
        if counted.size > 9 and counted.min() > 100:
            warnings.warn("Every RT is over 100 s. Divide milliseconds by 1,000.", DataWarning, 2)
        return float(filled(self.logpdf(rt, upper), 0).sum())

    def cdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The probability of giving that response by that time."""
        times, values = self._apply(distribution.distribution, rt, upper)
        if self._values.ndim == 1 and values.size > 1:
            _smooth_rounding(
                times.ravel(), np.broadcast_to(_sides(upper), times.shape).ravel(), values.ravel()
            )
        share, (low, high) = self._values[..., 7], self.contaminant_rts
        guesses = np.clip((times - low) / (high - low), 0, 1) / 2
        return self._masked((1 - share) * values + share * guesses, rt, upper)

    def probability(self, upper: ArrayLike = True) -> Any:
        """The probability of the upper response, or of the lower one."""
        return self._masked(self._predictions(upper)[0], upper)

    def moments(self, upper: ArrayLike = True) -> RTMoments:
        """The mean, variance and skew of the RTs of one response."""
        return RTMoments(*(self._masked(x, upper) for x in self._predictions(upper)[1:]))

    def quantile(self, p: ArrayLike, upper: ArrayLike = True) -> Any:
        """The RT below which a share `p` of one response's RTs lie."""
        (shares,) = as_arrays(p=filled(p, 0.5))
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError("A quantile's p must lie between 0 and 1.")
        target = shares * filled(self.cdf(np.inf, upper), 1)
        _, boundary, nondecision, *_, width, _ = np.moveaxis(self._values, -1, 0)
        # The search is in log time, since the quickest decisions take a tiny share of the longest.
        low = np.full(np.shape(target), 1e-40)
        high = low + np.maximum(nondecision + width + 8 * boundary**2, self.contaminant_rts[1])
        for _ in range(60):
            middle = np.sqrt(low * high)
            early = filled(self.cdf(middle, upper), 1) < target
            low, high = np.where(early, middle, low), np.where(early, high, middle)
        return self._masked(np.where(target > RAREST, high, np.nan), p, upper)

    def simulate(
        self, n: int | None = None, *, seed: int | None = None, jobs: int | None = None
    ) -> Simulated:
        """Draw `n` trials, exactly. Parameters that are arrays give one trial each."""
        shape = self._values.shape[:-1]
        if n is not None or not shape:
            require_whole("The number of trials", n, 0, MOST_TRIALS)
            try:
                shape = np.broadcast_shapes(shape, (n or 0,))
            except ValueError:
                raise InputError(
                    f"Cannot draw {n} trials from parameters of shape {shape}."
                ) from None
        rows = _rows(self._values, shape)
        rt, upper = np.empty(shape), np.empty(shape, bool)
        chosen = fresh_seed() if seed is None else seed

        def draw(first: int) -> None:
            part = slice(first, first + CHUNK)
            trials = rt.reshape(-1)[part], upper.reshape(-1)[part]
            own = rows[part] if len(rows) > 1 else rows
            fill(generator(chosen, first // CHUNK), own, *trials, self.contaminant_rts)

        for _ in spread(draw, range(0, rt.size, CHUNK), jobs, "Simulating"):
            pass
        return Simulated(self._masked(rt), self._masked(upper))

    def rescaled(self, scale: float) -> "Diffusion":
        """The same model, with its parameters given at another noise."""
        values = np.moveaxis(self._values, -1, 0)
        scaled = {
            name: self._masked(x * unit(name, scale))
            for name, x in zip(PARAMETERS, values, strict=True)
        }
        return replace(self, scale=scale, **scaled)

    def to(self, tool: str) -> dict[str, Any]:
        """The parameters as another tool takes them, at s = 1.

        The tools are "hddm", "hssm", "ssm-simulators", "fast-dm", "rtdists" and "pyddm".
        For "pyddm" they are the arguments of `pyddm.gddm`, where a range is a function.
        """
        unit_noise = self.rescaled(1.0)
        ours = {name: getattr(unit_noise, name) for name in PARAMETERS}
        return conventions.export(tool, ours, self.contaminant_rts)

    @classmethod
    def from_tool(cls, tool: str, **parameters: Any) -> "Diffusion":
        """A model from another tool's parameters, under that tool's names."""
        return cls(**conventions.adopt(tool, parameters))

    def _masked(self, values: Any, *inputs: ArrayLike) -> Any:
        """A result, under the masks of the parameters and of the inputs."""
        return masked(values, self._masks + masks_of(*inputs))

    def _predictions(self, upper: ArrayLike) -> Floats:
        return predictions.predict(self._values, _sides(upper), self.contaminant_rts)

    def _apply(
        self, kernel: Callable[..., None], rt: ArrayLike, upper: ArrayLike
    ) -> tuple[Floats, Floats]:
        """RTs in the shape of the result, and a kernel's value for each."""
        times, sides = np.asarray(filled(rt, 0), float), _sides(upper)
        if times.shape != sides.shape or self._values.ndim > 1:
            times = as_arrays(rt=times, upper=sides, parameters=self._values[..., 0])[0]
            sides = np.broadcast_to(sides, times.shape)
        # Numba compiles anew for arrays that are read-only or strided.
        flat, sides = (np.require(x.reshape(-1), requirements=["C", "W"]) for x in (times, sides))
        rows, out = _rows(self._squared, times.shape), np.empty(times.size)
        for first in range(0, times.size, CHUNK):
            part = slice(first, first + CHUNK)
            kernel(flat[part], sides[part], rows[part] if len(rows) > 1 else rows, out[part])
        out[np.isnan(flat)] = np.nan
        return times, out.reshape(times.shape)


def fill(
    rng: np.random.Generator,
    rows: Floats,
    rt: Floats,
    upper: Mask,
    contaminant_rts: tuple[float, float],
) -> None:
    """Simulate an equal run of trials for each row of parameters, at s = 1."""
    simulation.simulate(rng, rows, rt, upper)
    if rows[:, 7].any():
        guess = rng.random(len(rt)) < np.repeat(rows[:, 7], len(rt) // len(rows))
        rt[guess], upper[guess] = (
            rng.uniform(*contaminant_rts, guess.sum()),
            rng.random(guess.sum()) < 0.5,
        )


def _rows(values: Floats, shape: tuple[int, ...]) -> Floats:
    if values.size > len(PARAMETERS):
        values = np.broadcast_to(values, (*shape, len(PARAMETERS)))
    return np.require(values.reshape(-1, len(PARAMETERS)), requirements=["C", "W"])


def _sides(upper: ArrayLike) -> Mask:
    sides = np.asarray(filled(upper, False))
    if sides.dtype != bool and (sides.dtype.kind not in "iuf" or not np.isin(sides, (0, 1)).all()):
        raise InputError(
            "upper must be true (1) for the upper response and false (0) for the lower."
        )
    return sides.astype(bool, copy=False)


def _smooth_rounding(rt: Floats, upper: Any, values: Floats) -> None:
    """Where a CDF is flat, errors of 1e-12 could make it fall."""
    for side in (False, True):
        own = np.flatnonzero(upper == side)
        order = own[np.argsort(rt[own], kind="stable")]
        values[order] = np.maximum.accumulate(values[order])
