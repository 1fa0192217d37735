"""From each block's coefficients to estimates for each cell."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Z95, Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Pattern, coefficient_table
from ezdiffusion.design.grouping import Covariance, Rows
from ezdiffusion.estimation.interface import wald
from ezdiffusion.models.parameters import PARAMETERS

SQUARED = ("drift_sd", "start_range")  # searches run on their squares


class Collector:
    """Gathers the patterns of one design."""

    def __init__(self, sample: Sample, free: Sequence[str]) -> None:
        self.sample, self.free = sample, free
        self.found = np.full((2, len(free), len(sample)), np.nan)
        self.tables: list[pl.DataFrame] = []

    def add(
        self, pattern: Pattern, cells: Ints, rows: Rows, x: Floats, covariance: Covariance | None
    ) -> None:
        """`rows` has the design of each of a block's `cells`."""
        for i, name in enumerate(self.free):
            own = Rows(rows.grouping, rows.matrix * (pattern.slot_owner == PARAMETERS.index(name)))
            self.found[0, i, cells], self.found[1, i, cells] = own.estimates(x, covariance)
        if pattern.terms:
            squared = np.isin(pattern.owner, [PARAMETERS.index(name) for name in SQUARED])
            x = np.where(squared, np.sqrt(np.abs(x)), x)
            slope = np.where(squared, 0.5 / np.maximum(x, 1e-3), 1)
            scaled = None if covariance is None else covariance.scaled(slope)
            subjects = self.sample.cells["subject"].gather(cells[:, 0])
            self.tables.append(coefficient_table(subjects, pattern, x, scaled))

    def values(self, fixed: Mapping[str, float]) -> dict[str, Floats]:
        values = dict(zip(self.free, self.found[0], strict=True))
        values |= {name: np.sqrt(values[name]) for name in SQUARED if name in values}
        # A search holds these just above zero, where their derivatives exist.
        for name, floor in (
            ("start_range", 2e-4),
            ("nondecision_range", 1e-4),
            ("contaminants", 2e-6),
        ):
            if name in values:
                values[name] = np.where(values[name] < floor, 0, values[name])
        fitted = np.where(np.isnan(self.found[0, 0]), np.nan, 1)
        values |= {name: value * fitted for name, value in fixed.items()}
        return {name: values[name] for name in PARAMETERS if name in values}

    def intervals(self) -> dict[str, tuple[Floats, Floats, Floats]]:
        intervals = {}
        for name, value, error in zip(self.free, *self.found, strict=True):
            error, lower, upper = wald(name, value, error)
            if name in PARAMETERS[4:]:
                top = 1 if name in ("start_range", "contaminants") else np.inf
                lower, upper = np.clip([lower, upper], 0, top)
            if name in SQUARED:  # at zero the delta method fails, so go by the interval's width
                lower, upper = np.sqrt([lower, upper])
                error = (upper - lower) / (2 * Z95)
            intervals[name] = error, lower, upper
        return intervals

    def coefficients(self) -> pl.DataFrame | None:
        if not self.tables:
            return None
        order = pl.Enum(self.sample.cells["subject"].unique(maintain_order=True))
        return pl.concat(self.tables).sort(pl.col("subject").cast(order), maintain_order=True)
