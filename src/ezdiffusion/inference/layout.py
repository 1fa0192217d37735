"""A fit's estimates laid out by subject and factor, and the tests that such a layout calls for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError, listing
from ezdiffusion.data.values import NUMBER, Labels, combine
from ezdiffusion.inference import factors, statistics
from ezdiffusion.inference.fit import Fit
from ezdiffusion.inference.statistics import Test
from ezdiffusion.model.parameters import unit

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
            return labels.rename(lambda x: x if x in labels.counts() else None)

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
        return None

    def _difference(self, values: Floats, factor: str) -> float:
        """Between a factor's two levels, with each cell of the design counting once."""
        parts = [x.codes for x in self.between.values()] or [np.zeros(len(values), int)]
        groups, group = np.unique(np.column_stack(parts), axis=0, return_inverse=True)
        cells = np.array([values[group.ravel() == i].mean(axis=0) for i in range(len(groups))])
        cells = cells.reshape(*groups.max(axis=0) + 1, *values.shape[1:])
        axis = [*(self.between or [""]), *self.within].index(factor)
        return float(np.diff(cells, axis=axis).mean())

    def tests(self, student: bool) -> Iterator[tuple[str, str | None, Test]]:
        """Each test, with its parameter and, for a difference, what was subtracted from what."""
        named = self.within | {k: [x for x in v.values if x] for k, v in self.between.items()}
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


def lay_out(
    fit: Fit, subjects: Labels, within: list[str], between: list[str], covariates: list[str]
) -> tuple[Layout, list[str | None]]:
    """Every subject's values, and each one's reason to be left out, if any."""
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
    columns = {
        k: x * unit(k, fit.scale) for k, x in factors.comparable(fit.sample, fit.estimates).items()
    }
    columns |= {name: fit.table[name].to_numpy() for name in OBSERVED}
    with np.errstate(invalid="ignore"):
        values = {
            k: np.bincount(slot, x, sizes.size).reshape(shape) / sizes for k, x in columns.items()
        }

    reasons: list[str | None] = [None] * len(names)
    for cell in np.flatnonzero(np.isnan(list(columns.values())).any(axis=0)).tolist():
        reasons[subjects.codes[cell]] = f"no estimate: {fit.table['flags'][cell]}"
    for subject, *place in np.argwhere(sizes == 0).tolist():
        reasons[subject] = "no trials in " + ", ".join(
            str(x.values[i]) for x, i in zip(levels.values(), place, strict=True)
        )
    traits = {}
    for name in (*between, *covariates):
        known = factors.subject_values(fit.trials, name)
        traits[name] = Labels.of(pl.Series([known.get(x) for x in names], dtype=pl.String)).rename(
            str
        )
        for subject in np.flatnonzero(traits[name].missing()).tolist():
            reasons[subject] = f"no {name}"
    for name in covariates:
        if len(found := traits[name].counts()) < 2 or not all(map(NUMBER.fullmatch, found)):
            raise InputError(
                f"--covariate {name} must be a number that varies. For groups, use --between."
            )
    grid = {name: [level for level in x.values if level] for name, x in levels.items()}
    numbers = {name: traits[name].convert(float, np.nan) for name in covariates}
    return Layout(values, grid, {name: traits[name] for name in between}, numbers), reasons
