"""`compare`: tests of group and condition effects on the estimates."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from ezdiffusion.analysis import factors, statistics
from ezdiffusion.analysis.factors import Names
from ezdiffusion.analysis.layout import OBSERVED, Layout, lay_out
from ezdiffusion.base import views
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import count, listing
from ezdiffusion.base.result import Result
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.sample import varies_within
from ezdiffusion.data.values import Labels
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.reading.expressions.sql import quote

ALPHA = 0.05


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """One row for each parameter and effect.

    `p_adjusted` is Holm's, over the parameters of an effect; mean RT and accuracy are a family
    of their own. `p_unflagged` is `p` without the subjects who have a flagged cell.

    Attributes:
        left_out: The subjects who are in no test, with the reason.
        incomplete: The subjects who are in the tests, but lack a cell that is averaged over.
    """

    left_out: pl.DataFrame
    incomplete: list[str]
    within: list[str]
    between: list[str]
    _layout: Layout

    @property
    def means(self) -> pl.DataFrame:
        """The means that were tested, for each combination of the factors."""
        return self._layout.means()

    @property
    def levels(self) -> dict[str, list[str]]:
        """Each factor's levels. A contrast is the second minus the first."""
        return self._layout.levels()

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
    study = lay_out(fit, subjects, inner, outer, factors.as_list(covariate))
    everyone = study.layout
    included = np.array([x is None for x in study.reasons])
    left_out = pl.DataFrame(
        {"subject": subjects.values[:-1], "reason": pl.Series(study.reasons, dtype=pl.String)}
    ).drop_nulls()
    omitted = listing(f"{name} ({reason})" for name, reason in left_out.iter_rows())
    tested = everyone.of(included)
    coded = [_code_warning(name, codes) for name, codes in study.codes.items() if codes]
    if problem := tested.problem():
        sentences = [f"Cannot test: {problem}."]
        if omitted:
            sentences.append(f"Left out: {omitted}.")
        raise InputError(" ".join(sentences + coded))
    table = _table(tested, student)
    names = pl.Series(subjects.values[:-1]).filter(included).to_list()

    is_flagged = np.zeros(len(fit.sample), bool)
    for flag, cells_with_it in fit.flags.items():
        if flag != flags.MISFIT:  # a true model also earns it, in one subject of 20
            is_flagged |= cells_with_it
    flagged = included & (np.bincount(subjects.codes, is_flagged) > 0)
    table, caution = _without_flagged(
        table, everyone.of(included & ~flagged), int(flagged.sum()), student
    )
    notes = [f"Tests on the {fit.method} estimates of {count(int(included.sum()), 'subject')}."]
    if others := [x for x in cells.columns[1:] if x not in inner and varies_within(cells, x)]:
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
            *coded,
            *study.averaging.warnings(names),
            *caution[1],
            *_far_values(tested),
        ),
        inputs=fit.inputs,
        left_out=left_out,
        incomplete=study.averaging.incomplete(names),
        within=inner,
        between=outer,
        _layout=tested,
    )


def _code_warning(name: str, codes: list[float]) -> str:
    return (
        f"{name} = {listing(f'{code:g}' for code in codes)} lies far from the rest, and was taken "
        "as a code for a missing value. If it is real, change the unit, which leaves a correlation "
        f"as it is: {as_options(covariate=f'{quote(name)} / 1000')}."
    )


def _far_values(layout: Layout) -> Iterator[str]:
    for name, x in layout.covariates.items():
        low, high = np.quantile(x, [0.25, 0.75])
        if high > low and len(far := x[np.maximum(low - x, x - high) > 5 * (high - low)]):
            yield (
                f"{name} = {far[0]:g} lies far from the rest, and can decide a correlation by "
                "itself. If it stands for a missing value, leave those subjects out: "
                f"{as_options(where=f'{quote(name)} <> {far[0]:.15g}')}."
            )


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
