"""`compare`: tests of group and condition effects on the estimates."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError, count, listing
from ezdiffusion.base.result import Result
from ezdiffusion.data.values import NUMBER, Labels, combine
from ezdiffusion.fitting import flags
from ezdiffusion.inference import factors, statistics
from ezdiffusion.inference.factors import Names
from ezdiffusion.inference.fit import Fit, require_fit
from ezdiffusion.inference.statistics import Test
from ezdiffusion.model.parameters import unit

ALPHA = 0.05
OBSERVED = ("rt_mean", "accuracy")
MOST_CELLS = 2000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """One row for each parameter and effect.

    `p_adjusted` is Holm's, over the parameters of an effect; mean RT and accuracy are a family
    of their own. `p_unflagged` is `p` without the subjects who have a flagged cell.

    Attributes:
        left_out: The subjects who are in no test, with the reason.
    """

    left_out: pl.DataFrame
    within: list[str]
    between: list[str]

    def brief(self) -> pl.DataFrame:
        shown = [
            "parameter",
            "effect",
            "contrast",
            "test",
            "statistic",
            "df",
            "df_error",
            "p",
            "p_adjusted",
        ]
        table = views.with_intervals(self.table, ["effect_size"])
        table = table.select(*shown, "effect_size_kind", "effect_size", "bf10")
        return table.select(column for column in table if column.count())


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


def compare(
    fit: Fit,
    *,
    within: Names = None,
    between: Names = None,
    covariate: Names = None,
    student: bool = False,
) -> Comparison:
    """Test each parameter, and mean RT and accuracy, for effects.

    One factor with two levels gets a t-test, and any other design an ANOVA.

    Args:
        fit: The result of `fit`, by any method.
        within: Conditions that each subject did. If no factor is named, all conditions are tested.
        between: Columns that put subjects into groups.
        covariate: Numbers, one for each subject, to correlate the estimates with.
        student: Assume equal variances in two groups, in place of Welch's test.
    """
    require_fit(fit)
    cells = fit.sample.cells
    inner, outer = factors.resolve(fit.trials, cells, within, between)
    if not (inner or outer or covariate):
        hint = f" Candidates: {listing(fit.trials.candidates)}." if fit.trials.candidates else ""
        raise InputError(f"Name what to test, with --within, --between or --covariate.{hint}")
    subjects = Labels.of(cells["subject"]).rename(str)
    everyone, reasons = _lay_out(fit, subjects, inner, outer, factors.as_list(covariate))
    included = np.array([x is None for x in reasons])
    left_out = pl.DataFrame(
        {"subject": subjects.values[:-1], "reason": pl.Series(reasons, dtype=pl.String)}
    ).drop_nulls()
    omitted = listing(f"{name} ({reason})" for name, reason in left_out.iter_rows())
    if problem := everyone.of(included).problem():
        raise InputError(f"Cannot test: {problem}." + (f" Left out: {omitted}." if omitted else ""))
    table = _table(everyone.of(included), student)

    text = fit.table["flags"].str.replace(flags.MISFIT, "", literal=True)
    flagged = included & (np.bincount(subjects.codes, text.to_numpy() != "") > 0)
    table, caution = _without_flagged(
        table, everyone.of(included & ~flagged), int(flagged.sum()), student
    )
    notes = [f"Tests on the {fit.method} estimates of {count(int(included.sum()), 'subject')}."]
    if others := [
        x for x in cells.columns[1:] if x not in inner and factors.varies_within(cells, x)
    ]:
        notes.append(f"Estimates were averaged over {listing(others)}.")
    if fit.estimates.toward_upper:
        notes.append("Drift is taken toward the correct response.")
    return Comparison(
        table=table.with_columns(
            n_subjects=included.sum(), method=pl.lit(fit.method), scale=fit.scale
        ),
        notes=(*notes, *caution[0]),
        warnings=(
            *[f"Left out of the tests: {omitted}."] * bool(omitted),
            *caution[1],
            *_far_values(everyone.of(included)),
        ),
        inputs=fit.inputs,
        left_out=left_out,
        within=inner,
        between=outer,
    )


def _far_values(layout: Layout) -> Iterator[str]:
    for name, x in layout.covariates.items():
        low, high = np.quantile(x, [0.25, 0.75])
        if high > low and len(far := x[np.maximum(low - x, x - high) > 5 * (high - low)]):
            yield (
                f"{name} = {far[0]:g} lies far from the rest, and can decide a correlation by "
                "itself. "
                f"If it stands for a missing value, add --missing {far[0]:g}."
            )


def _lay_out(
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


def _table(layout: Layout, student: bool) -> pl.DataFrame:
    rows = [
        {"parameter": name, "effect": test.effect, "contrast": contrast}
        | asdict(replace(test, df=float(test.df)))
        for name, contrast, test in layout.tests(student)
    ]
    if not rows:
        raise InputError("Cannot test: no estimate varies over subjects.")
    table = pl.DataFrame(rows, schema_overrides={"contrast": pl.String}).fill_nan(None)
    table = table.sort(
        pl.col("effect").cast(pl.Enum(table["effect"].unique(maintain_order=True))),
        maintain_order=True,
    )
    adjusted = np.empty(table.height)
    families = table.with_row_index().group_by("effect", pl.col("parameter").is_in(OBSERVED))
    for _, family in families:
        adjusted[family["index"]] = statistics.holm(family["p"].to_numpy())
    return table.insert_column(table.get_column_index("p") + 1, pl.Series("p_adjusted", adjusted))


def _without_flagged(
    table: pl.DataFrame, rest: Layout, flagged: int, student: bool
) -> tuple[pl.DataFrame, tuple[list[str], list[str]]]:
    """The table with `p_unflagged`, and the notes and warnings that follow from it."""
    if not flagged:
        return table.with_columns(p_unflagged="p"), (
            ["No subject in the tests has a flagged cell."],
            [],
        )
    who = f"the {count(flagged, 'subject')} with flagged cells"
    if rest.problem():
        return table.with_columns(p_unflagged=pl.lit(None, pl.Float64)), (
            [],
            [f"The conclusions rest on {who}: too few others are left to test."],
        )
    again = _table(rest, student).select("parameter", "effect", p_unflagged="p")
    table = table.join(again, on=["parameter", "effect"], how="left", maintain_order="left")
    turned = table.filter(
        (pl.col("p") < ALPHA) != (pl.col("p_unflagged") < ALPHA),
        ~pl.col("parameter").is_in(OBSERVED),
    )
    if turned.is_empty():
        return table, ([f"No conclusion about a parameter changes without {who}."], [])
    effects = listing(
        f"{effect} on {name}" for name, effect in turned["parameter", "effect"].iter_rows()
    )
    return table, ([], [f"Without {who}, these effects cross p = .05: {effects}."])
