"""What every estimator gives. All values are at s = 1."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Z95, Array, Floats, Ints, Mask, expit, logit
from ezdiffusion.base.messages import Message
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.models.parameters import Parameter, Table


class Interval(NamedTuple):
    """Standard errors, and the limits of 95% intervals."""

    se: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Estimates:
    """Arrays with an entry for each cell; NaN where a cell cannot be estimated.

    Attributes:
        table: The model's parameters.
        values: The value of each parameter that the method has, whether fixed or estimated.
        intervals: The interval of each parameter that was estimated; NaN if none was asked for.
        flags: For each problem, the cells that have it.
        statistics: Measures of fit.
        coefficients: The coefficients of formulas.
        population: The mean, SD and correlations of each parameter, if the method learns them.
        notes: What a reader must know of the model.
        toward_upper: Whether drift points to a named response, not to the correct one.
        mirrored: Whether the boundaries are named responses, and drift changes sign with the stimulus.
        congruency: Each cell's congruency, for a conflict model.
        covariances: Cells by parameters by parameters, on the scale of the search. Only a model with
            derived quantities needs them.
    """

    table: Table
    values: dict[str, Floats]
    intervals: dict[str, Interval] = field(default_factory=dict)
    flags: dict[Flag, Mask] = field(default_factory=dict)
    statistics: dict[str, Array] = field(default_factory=dict)
    coefficients: pl.DataFrame | None = None
    population: pl.DataFrame | None = None
    notes: tuple[Message, ...] = ()
    toward_upper: bool = False
    mirrored: bool = False
    congruency: Ints | None = None
    covariances: Floats | None = None

    @property
    def estimated(self) -> list[str]:
        """The parameters that were not fixed."""
        return list(self.intervals)

    @property
    def tested(self) -> list[str]:
        """The estimated parameters that are shown and tested by default."""
        table = self.table
        return [x for x in self.estimated if table[x].is_tested and x not in table.superseded]

    @property
    def has_estimate(self) -> Mask:
        return np.isfinite(self.values[self.estimated[0]])

    @property
    def failed(self) -> Mask:
        """The cells that have no estimate, or whose search did not converge."""
        return np.asarray(~self.has_estimate | self.flags.get(flags.UNCONVERGED, False))

    @cached_property
    def rows(self) -> Floats:
        """Cells by parameters in the order of the table, with defaults for those the method lacks."""
        given = self.values | dict.fromkeys(self.table.with_role("design"), self.congruency)
        columns = [given.get(x.name, x.default) for x in self.table]
        return np.column_stack(np.broadcast_arrays(*columns))  # type: ignore[arg-type]

    def columns(self, scale: float) -> dict[str, Floats]:
        """Each parameter with its `_se`, `_lower` and `_upper`, at the user's scale."""
        columns = {}
        for name, values in self.values.items():
            interval = self.intervals.get(name) or no_interval(values)
            columns[name] = self.table[name].to_scale(values, scale)
            for suffix, x in interval._asdict().items():
                columns[f"{name}_{suffix}"] = self.table[name].to_scale(x, scale)
        return columns


def no_interval(values: Floats) -> Interval:
    unknown = np.full_like(values, np.nan)
    return Interval(unknown, unknown, unknown)


def wald(parameter: Parameter, value: Floats, error: Floats) -> Interval:
    """An interval that is symmetric on the scale of the parameter's link."""
    steps = np.array([-Z95 * error, Z95 * error])
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if parameter.link == "log":
            lower, upper = value * np.exp(steps / value)
        elif parameter.link == "logit":
            lower, upper = expit(logit(value) + steps / (value * (1 - value)))
        else:
            lower, upper = value + steps
    return Interval(error, lower, upper)
