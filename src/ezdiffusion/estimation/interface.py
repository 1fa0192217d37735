"""What every estimator takes and gives. All values are at s = 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Z95, Array, Floats, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.formulas import Rule
from ezdiffusion.engine.wiener.moments import expit, logit
from ezdiffusion.models.parameters import unit


@dataclass(frozen=True)
class Spec:
    """What to estimate, and how.

    Attributes:
        parameters: Those that the user fixed, or gave a formula.
        intervals: Whether standard errors are wanted; resampling and studies do without.
    """

    method: str = "ez"
    parameters: Mapping[str, float | Rule] = field(default_factory=dict)
    objective: str = "likelihood"
    pool_errors: bool = False
    intervals: bool = True
    jobs: int | None = None

    @property
    def rules(self) -> dict[str, Rule]:
        return {name: x for name, x in self.parameters.items() if not isinstance(x, float)}

    @property
    def fixed(self) -> dict[str, float]:
        return {name: x for name, x in self.parameters.items() if isinstance(x, float)}

    @property
    def tied(self) -> bool:
        """Whether a subject's cells are fitted together."""
        return bool(self.rules)


@dataclass(frozen=True)
class Estimates:
    """Arrays with an entry for each cell; NaN where a cell cannot be estimated.

    Attributes:
        intervals: For each estimated parameter, its standard error and 95% limits.
        flags: For each problem in plain words, the cells that have it.
        statistics: Measures of fit.
        coefficients: The coefficients of formulas.
        toward_upper: Whether drift points to a named response, not to the correct one.
        mirrored: Whether the boundaries are named responses, and drift changes sign with the stimulus.
    """

    values: dict[str, Floats]
    intervals: dict[str, tuple[Floats, Floats, Floats]] = field(default_factory=dict)
    flags: dict[str, Mask] = field(default_factory=dict)
    statistics: dict[str, Array] = field(default_factory=dict)
    coefficients: pl.DataFrame | None = None
    notes: tuple[str, ...] = ()
    toward_upper: bool = False
    mirrored: bool = False

    def columns(self, scale: float) -> dict[str, Floats]:
        """Each parameter with its `_se`, `_lower` and `_upper`, at the user's scale."""
        columns = {}
        for name, values in self.values.items():
            interval = self.intervals.get(name, (np.full_like(values, np.nan),) * 3)
            for suffix, x in zip(("", "_se", "_lower", "_upper"), (values, *interval), strict=True):
                columns[name + suffix] = x * unit(name, scale)
        return columns


class Estimator(Protocol):
    def estimate(self, sample: Sample, spec: Spec) -> Estimates: ...


def wald(name: str, value: Floats, error: Floats) -> tuple[Floats, Floats, Floats]:
    """A standard error with its 95% limits, which are symmetric on a scale that has no edge."""
    steps = np.array([-Z95 * error, Z95 * error])
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if name == "boundary":
            lower, upper = value * np.exp(steps / value)
        elif name == "start":
            lower, upper = expit(logit(value) + steps / (value * (1 - value)))
        else:
            lower, upper = value + steps
    return error, lower, upper
