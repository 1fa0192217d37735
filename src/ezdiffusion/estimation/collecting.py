"""Turning each block's coefficients into estimates for each cell.

`design.blocks` explains the terms block and pattern.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Z95, Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Pattern, coefficient_table
from ezdiffusion.design.grouping import Covariance, WeightedSums
from ezdiffusion.estimation.estimates import Interval, wald
from ezdiffusion.models.parameters import Table, for_search, from_search


def free_parameters(names: Iterable[str], fixed: Collection[str]) -> list[str]:
    if free := [name for name in names if name not in fixed]:
        return free
    raise InputError("all_fixed", "Every parameter is fixed, so there is nothing to fit. Free one.")


class Collector:
    """Gathers the results of all patterns of one design. Its arrays have an entry for each cell.

    Attributes:
        converged: Whether the search of the cell's block converged.
        parameter_share: The cell's share of its block's number of coefficients.
        block_trials: The number of trials in its block.
        covariances: As in `Estimates`.
    """

    def __init__(self, sample: Sample, table: Table, free: Sequence[str]) -> None:
        self.sample = sample
        self.table = table
        self.found = {name: np.full(len(sample), np.nan) for name in free}
        self.errors = {name: np.full(len(sample), np.nan) for name in free}
        self.converged = np.ones(len(sample), bool)
        self.parameter_share = np.full(len(sample), np.nan)
        self.block_trials = np.full(len(sample), np.nan)
        self.covariances: Floats | None = None
        self.coefficient_tables: list[pl.DataFrame] = []

    def add(
        self,
        pattern: Pattern,
        cells: Ints,
        rows: WeightedSums,
        x: Floats,
        covariance: Covariance | None,
        converged: Mask,
    ) -> None:
        """Take in one pattern's results.

        `x` is blocks by coefficients, and `rows` has the design of each of a block's `cells`.
        """
        for name in self.found:
            own = WeightedSums(
                rows.grouping, rows.matrix * (pattern.slot_parameter == self.table.index(name))
            )
            self.found[name][cells], self.errors[name][cells] = own.estimates(x, covariance)
        if self.table.derived and covariance is not None:
            self._add_covariances(pattern, cells, rows, x, covariance)
        self.converged[cells] = converged[:, None]
        self.parameter_share[cells] = pattern.size / cells.shape[1]
        self.block_trials[cells] = self.sample.all_trials.sizes[cells].sum(axis=1)[:, None]
        if pattern.terms:
            is_squared = self.table.where("is_squared")[pattern.parameter_index]
            x = np.where(is_squared, np.sqrt(np.abs(x)), x)
            slope = np.where(is_squared, 0.5 / np.maximum(x, 1e-3), 1)
            scaled = None if covariance is None else covariance.scaled(slope)
            subjects = self.sample.cells["subject"].gather(cells[:, 0])
            self.coefficient_tables.append(coefficient_table(subjects, pattern, x, scaled))

    def _add_covariances(
        self, pattern: Pattern, cells: Ints, rows: WeightedSums, x: Floats, covariance: Covariance
    ) -> None:
        """Two parameters' covariance follows from their variances and that of their sum."""
        if self.covariances is None:
            self.covariances = np.zeros((len(self.sample), len(self.table), len(self.table)))
        for first, second in combinations_with_replacement(self.found, 2):
            i, j = self.table.index(first), self.table.index(second)
            both = WeightedSums(
                rows.grouping, rows.matrix * np.isin(pattern.slot_parameter, [i, j])
            )
            variance = both.estimates(x, covariance)[1] ** 2
            if i != j:
                variance -= self.errors[first][cells] ** 2 + self.errors[second][cells] ** 2
                variance /= 2
            self.covariances[cells, i, j] = self.covariances[cells, j, i] = variance

    def values(self, fixed: Mapping[str, float]) -> dict[str, Floats]:
        """The free and the fixed parameters, in the order of the table."""
        values = {name: from_search(self.table[name], x) for name, x in self.found.items()}
        is_fitted = np.isfinite(next(iter(values.values())))
        values |= {name: np.where(is_fitted, value, np.nan) for name, value in fixed.items()}
        return {name: values[name] for name in self.table.names if name in values}

    def intervals(self) -> dict[str, Interval]:
        intervals = {}
        for name, value in self.found.items():
            parameter = self.table[name]
            error, lower, upper = wald(parameter, value, self.errors[name])
            if parameter.is_squared or not parameter.is_tested:
                lowest, highest = (for_search(parameter, x) for x in parameter.limits)
                lower, upper = np.clip([lower, upper], lowest, highest)
            if parameter.is_squared:
                # At zero the delta method fails, so the error comes from the interval's width.
                lower, upper = np.sqrt([lower, upper])
                error = (upper - lower) / (2 * Z95)
            intervals[name] = Interval(error, lower, upper)
        return intervals

    def information_criteria(self, deviance: Floats) -> dict[str, Floats]:
        """Each cell's share of its block's AIC and BIC."""
        return {
            "aic": deviance + 2 * self.parameter_share,
            "bic": deviance + self.parameter_share * np.log(self.block_trials),
        }

    def coefficients(self) -> pl.DataFrame | None:
        if not self.coefficient_tables:
            return None
        order = pl.Enum(self.sample.cells["subject"].unique(maintain_order=True))
        together = pl.concat(self.coefficient_tables)
        return together.sort(pl.col("subject").cast(order), maintain_order=True)
