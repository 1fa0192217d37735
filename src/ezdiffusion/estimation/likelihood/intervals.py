"""The standard errors and the intervals of a fit by likelihood.

Standard errors come from the curvature. The limits of a tested parameter come from its profile if
`likelihood.profiles` planned one. All other limits are Wald's, and allow for the bias of any penalties.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.design.blocks import Design
from ezdiffusion.design.grouping import Covariance, WeightedSums
from ezdiffusion.estimation.collecting import Collector
from ezdiffusion.estimation.estimates import Interval, wald
from ezdiffusion.estimation.likelihood.searching import PatternSearch
from ezdiffusion.models.parameters import Parameter, Table


class TrueValues(NamedTuple):
    """How people's true values are supposed to lie around the centre of a penalty, in its SDs."""

    mean: float
    sd: float


def _true_values(parameter: Parameter) -> TrueValues:
    """The numbers come from simulations of the 2017 population, with and without deadlines."""
    if parameter.role == "observation":
        return TrueValues(mean=0, sd=0.25)  # most people guess or lapse on 0 to 3% of trials
    if parameter.role != "variability":
        return TrueValues(mean=0, sd=2)
    # A penalty with a unit is scaled to the whole study's RTs, so it suits each person only roughly.
    if parameter.is_time:
        return TrueValues(mean=0, sd=3)
    if parameter.scales_with_noise:
        # Squares are skewed, so their mean lies above the typical value that a penalty is centred on.
        return TrueValues(mean=0.75 if parameter.is_squared else 0, sd=2.4)
    return TrueValues(mean=0, sd=1.4)


class Uncertainty(NamedTuple):
    """The covariance of each block's coefficients, and the bias that penalties give them on average."""

    covariance: Covariance
    bias: Floats | None = None


def uncertainty_of(batch: PatternSearch, table: Table, is_penalised: bool) -> Uncertainty:
    # The precision of a uniform prior between the bounds, 12 / width², is added to the information.
    # Near zero drift, a start range has the same effect as a shorter non-decision time. Without
    # this prior, the standard error of non-decision time would then be infinite.
    bounds = batch.bounds
    grouping = batch.pattern.grouping
    prior = grouping.on_diagonal(bounds.precision + 12 / (bounds.upper - bounds.lower) ** 2)
    covariance = grouping.covariance(batch.found.information + prior)
    if not is_penalised:
        return Uncertainty(covariance)
    # Penalties bias the estimates of everyone whose true values are away from the centres. The
    # covariance so far allows for true values with a mean of 0 and an SD of 1.
    of_parameters = np.array([_true_values(parameter) for parameter in table])
    mean, sd = of_parameters[batch.pattern.parameter_index].T
    pull = -(mean * np.sqrt(bounds.precision))[..., None]
    bias = covariance.left @ (covariance.right.mT @ pull) + covariance.local_times(pull)
    return Uncertainty(covariance.widened((sd**2 - 1) * bounds.precision), bias[..., 0])


def intervals_of(
    collector: Collector,
    design: Design,
    batches: list[PatternSearch],
    uncertainties: list[Uncertainty],
    values: Mapping[str, Floats],
) -> dict[str, Interval]:
    """Each free parameter's intervals. They begin as the collector's, which are Wald's.

    There are no `uncertainties` if no intervals were asked for, and all limits are then NaN.
    """
    table = collector.table
    intervals = collector.intervals()
    tested = [table[name] for name in intervals if table[name].is_tested]
    for batch, uncertainty in zip(batches, uncertainties, strict=False):
        cells, _, rows = design.cell_rows(batch.pattern)
        for parameter in tested:
            name = parameter.name
            error, lower, upper = intervals[name]
            if batch.profiles and name in batch.profiles.sum_of_cell:
                # A profile starts from an optimum, so a search that found none keeps Wald's limits.
                found = batch.found.converged
                low, high = batch.profiles.limits(table, name)
                lower[cells[found]], upper[cells[found]] = low[found], high[found]
            elif uncertainty.bias is not None and not parameter.is_squared:
                own = rows.matrix * (batch.pattern.slot_parameter == table.index(name))
                bias, _ = WeightedSums(rows.grouping, own).estimates(uncertainty.bias, None)
                centre = values[name][cells] - bias
                _, lower[cells], upper[cells] = wald(parameter, centre, error[cells])
    for parameter in tested:
        name = parameter.name
        intervals[name] = _made_possible(intervals[name], parameter, values[name])
    return intervals


def _made_possible(interval: Interval, parameter: Parameter, estimate: Floats) -> Interval:
    """The interval, kept within the parameter's limits and around its estimate."""
    lowest, highest = parameter.limits
    lower = np.minimum(np.maximum(interval.lower, lowest), estimate)
    upper = np.maximum(np.minimum(interval.upper, highest), estimate)
    # An estimate that the data do not determine has no standard error, and gets no limits either.
    lower, upper = np.where(np.isnan(interval.se), np.nan, [lower, upper])
    return Interval(interval.se, lower, upper)
