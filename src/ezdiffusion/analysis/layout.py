"""A fit's estimates laid out by subject and factor, and the tests that such a layout calls for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl

from ezdiffusion.analysis import factors, statistics
from ezdiffusion.analysis.averaging import Averaging
from ezdiffusion.analysis.statistics import Test
from ezdiffusion.base.arrays import Array, Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import listing
from ezdiffusion.data.codes import missing_codes
from ezdiffusion.data.sample import beside
from ezdiffusion.data.values import NUMBER, Labels, combine
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.reading.columns import subject_values

OBSERVED = ("rt_mean", "accuracy")
MOST_CELLS = 2000


@dataclass(frozen=True)
class Layout:
    """Subjects' values on a grid of the factors within subjects."""

    values: dict[str, Floats]
    within: dict[str, list[str]]
    between: dict[str, Labels]
    covariates: dict[str, Floats]

    def of(self, subjects: Mask) -> "Layout":
        def used(labels: Labels) -> Labels:
            present = labels.counts()
            return labels.rename(lambda x: x if x in present else None)

        return Layout(
            {name: x[subjects] for name, x in self.values.items()},
            self.within,
            {name: used(x.at(subjects)) for name, x in self.between.items()},
            {name: x[subjects] for name, x in self.covariates.items()},
        )

    def problem(self) -> str | None:
        n = len(next(iter(self.values.values())))
        if n < (least := 4 if self.covariates else 2):
            return f"it takes {least} subjects with estimates in every cell, and there are {n}"
        if self.between:
            sizes = np.bincount(combine(list(self.between.values()))[0])
            levels = [len(x.values) - 1 for x in self.between.values()]
            if min(levels) < 2 or len(sizes) < np.prod(levels) or sizes.min() < 2:
                return f"each of two or more groups of {listing(self.between)} needs two subjects"
        for name, x in self.covariates.items():
            if np.ptp(x) == 0:
                return f"{name} is the same for all subjects who are left"
        return None

    def _cell_means(self, values: Floats) -> tuple[Floats, Ints]:
        """Means over subjects, with an axis for each factor, and the size of each group."""
        return statistics.group_means(values, [x.codes for x in self.between.values()])

    def _difference(self, values: Floats, factor: str) -> float:
        """Between a factor's two levels, with each cell of the design counting once."""
        axis = [*self.between, *self.within].index(factor)
        return float(np.diff(self._cell_means(values)[0], axis=axis).mean())

    def levels(self) -> dict[str, list[str]]:
        """Each factor's levels, with the factors between subjects first."""
        return {k: [x for x in v.values if x] for k, v in self.between.items()} | self.within

    def means(self) -> pl.DataFrame:
        """One row for each combination of the factors."""
        levels = self.levels()
        cells = pl.DataFrame(list(product(*levels.values())), list(levels), orient="row")
        columns: dict[str, Array] = {}
        for name, values in self.values.items():
            means, sizes = self._cell_means(values)
            columns["n_subjects"] = np.repeat(sizes, values[0].size)
            columns[name] = means.ravel()
        return beside(cells, columns) if levels else pl.DataFrame(columns)

    def tests(self, student: bool) -> Iterator[tuple[str, str | None, Test]]:
        """Each test, with its parameter and, for a difference, what was subtracted from what."""
        named = self.levels()
        two_levels = len(named) == 1 and len(levels := next(iter(named.values()))) == 2
        contrast = f"{levels[1]} - {levels[0]}" if two_levels else None
        factor = next(iter(named), "")
        for name, values in self.values.items():
            means = values.reshape(len(values), -1).mean(axis=1)
            if not _varies(values, values):
                continue
            if two_levels and self.within:
                if _varies(change := values[:, 1] - values[:, 0], values):
                    yield (
                        name,
                        contrast,
                        statistics.t_test(factor, values[:, 0], values[:, 1], "paired"),
                    )
                    for covariate, x in self.covariates.items():
                        yield (
                            name,
                            contrast,
                            statistics.correlation(":".join([covariate, *named]), x, change),
                        )
            elif two_levels:
                first, second = (
                    values[x.codes == i] for x in self.between.values() for i in (0, 1)
                )
                yield (
                    name,
                    contrast,
                    statistics.t_test(factor, first, second, "Student" if student else "Welch"),
                )
            elif named:
                groups = {k: x.codes for k, x in self.between.items()}
                for test in statistics.anova(values, list(self.within), groups):
                    if len(pair := named.get(test.effect, [])) == 2:
                        gap = self._difference(values, test.effect)
                        yield name, f"{pair[1]} - {pair[0]}", replace(test, difference=gap)
                    else:
                        yield name, None, test
            for covariate, x in self.covariates.items():
                yield name, None, statistics.correlation(covariate, x, means)


def _varies(x: Floats, size: Floats) -> bool:
    return bool(np.ptp(x) > 1e-9 * np.abs(size).max())


@dataclass(frozen=True)
class Study:
    """Every subject's values, with what is wrong with them.

    Attributes:
        reasons: Each subject's reason to be left out, if any.
        codes: Each covariate's codes for a missing value.
    """

    layout: Layout
    reasons: list[str | None]
    averaging: Averaging
    codes: dict[str, list[float]]


def lay_out(
    fit: Fit, subjects: Labels, within: list[str], between: list[str], covariates: list[str]
) -> Study:
    names = [name for name in subjects.values if name is not None]
    levels = {name: Labels.of(fit.sample.cells[name]).rename(str) for name in within}
    shape = (len(names), *(len(x.values) - 1 for x in levels.values()))
    if np.prod(shape[1:], dtype=float) > MOST_CELLS:
        raise InputError(f"{listing(within)} make over {MOST_CELLS:,} cells. Test fewer factors.")
    slot = np.ravel_multi_index([subjects.codes, *(x.codes for x in levels.values())], shape)
    sizes = np.bincount(slot, minlength=int(np.prod(shape))).reshape(shape)
    if not sizes.any(axis=0).all():
        raise InputError(
            f"{listing(within)} are not crossed: some combinations never occur. Test one at a time."
        )
    columns = factors.comparable_at_scale(fit)
    columns |= {name: fit.table[name].to_numpy() for name in OBSERVED}
    usable = ~np.isnan(list(columns.values())).any(axis=0)

    traits = {name: _trait(fit, name, names) for name in (*between, *covariates)}
    groups = {name: traits[name] for name in between}
    numbers = {name: _covariate(name, traits[name]) for name in covariates}
    codes = {name: missing_codes(x) for name, x in numbers.items()}

    # Later reasons replace earlier ones, so each subject is given the most basic.
    reasons: list[str | None] = [None] * len(names)
    estimated = np.bincount(slot, usable)[slot] > 0
    flags = fit.table["flags"].to_list()
    for cell in np.flatnonzero(~estimated).tolist():
        reasons[subjects.codes[cell]] = f"no estimate: {flags[cell]}"
    for subject, *place in np.argwhere(sizes == 0).tolist():
        reasons[subject] = "no trials in " + ", ".join(
            str(x.values[i]) for x, i in zip(levels.values(), place, strict=True)
        )
    for name, trait in traits.items():
        for subject in np.flatnonzero(trait.missing()).tolist():
            reasons[subject] = f"no {name}"
    for name, x in numbers.items():
        for subject in np.flatnonzero(np.isin(x, codes[name])).tolist():
            reasons[subject] = f"no {name}: {x[subject]:g} is a code for a missing value"

    included = np.array([x is None for x in reasons])
    group = combine(list(groups.values()))[0] if groups else np.zeros(len(names))
    averaging = Averaging.of(
        fit.sample,
        within,
        usable & included[subjects.codes],
        group.astype(np.int64)[subjects.codes],
    )
    values = {k: averaging.means(x, slot, sizes.size).reshape(shape) for k, x in columns.items()}
    unmatched = np.isnan(values["accuracy"]).reshape(len(names), -1).any(axis=1)
    for subject in np.flatnonzero(included & unmatched).tolist():
        reasons[subject] = f"no level of {listing(averaging.conditions)} that all groups have"
    grid = {name: [level for level in x.values if level] for name, x in levels.items()}
    return Study(Layout(values, grid, groups, numbers), reasons, averaging, codes)


def _trait(fit: Fit, name: str, subjects: list[str]) -> Labels:
    known = subject_values(fit.trials, name)
    return Labels.of(pl.Series([known.get(x) for x in subjects], dtype=pl.String)).rename(str)


def _covariate(name: str, trait: Labels) -> Floats:
    found = trait.counts()
    if len(found) < 2 or not all(map(NUMBER.fullmatch, found)):
        raise InputError(
            f"The covariate {name} must be a number that varies. For groups, use --between."
        )
    return trait.convert(lambda text: float(text.replace(",", ".")), np.nan)
