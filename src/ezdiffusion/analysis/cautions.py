"""Warnings that flagged cells, extreme values of a covariate or lapses may have decided a test."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.analysis.effects import table_of_effects
from ezdiffusion.analysis.layout import AllSubjects
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.reading.expressions.sql import quote

FAR_IQRS = 5  # A value is far if it lies this many interquartile ranges outside the quartiles.


class Retest(NamedTuple):
    """A table of tests with the column `p_unflagged`, and what a reader should conclude from it."""

    table: pl.DataFrame
    notes: tuple[Message, ...] = ()
    warnings: tuple[Message, ...] = ()


def without_flagged(
    table: pl.DataFrame, fit: Fit, subjects: AllSubjects, *, student: bool, alpha: float
) -> Retest:
    """Repeat the tests of the `table` without the subjects who have a flagged cell."""
    is_flagged = subjects.is_included & _has_flagged_cell(fit, subjects)
    if not is_flagged.any():
        note = Message("none_flagged", "No subject in the tests has a flagged cell.")
        return Retest(table.with_columns(p_unflagged="p"), notes=(note,))
    who = Message("flagged", "the {n:subject(s)} with flagged cells", n=int(is_flagged.sum()))
    others = subjects.means.only(subjects.is_included & ~is_flagged)
    if others.problem():
        warning = Message(
            "too_few_unflagged",
            "The conclusions rest on {who}: too few others are left to test.",
            who=who,
        )
        return Retest(table.with_columns(p_unflagged=pl.lit(None, pl.Float64)), warnings=(warning,))
    retested = table_of_effects(others, student).select("parameter", "effect", p_unflagged="p")
    table = table.join(retested, on=["parameter", "effect"], how="left", maintain_order="left")
    changed = table.filter(
        (pl.col("p") < alpha) != (pl.col("p_unflagged") < alpha),
        ~pl.col("parameter").is_in(OBSERVED_MEASURES),
    )
    if changed.is_empty():
        note = Message(
            "conclusions_hold", "No conclusion about a parameter changes without {who}.", who=who
        )
        return Retest(table, notes=(note,))
    effects = [
        Message("effect_on", "{effect} on {parameter}", effect=effect, parameter=parameter)
        for effect, parameter in changed["effect", "parameter"].iter_rows()
    ]
    warning = Message(
        "conclusions_change",
        "Without {who}, these effects cross p = {alpha}: {effects}.",
        alpha=f"{alpha:g}".removeprefix("0"),
        who=who,
        effects=effects,
    )
    return Retest(table, warnings=(warning,))


def _has_flagged_cell(fit: Fit, subjects: AllSubjects) -> Mask:
    is_flagged = np.zeros(len(fit.sample), bool)
    for flag, cells in fit.flags.items():
        # The misfit flag is ignored, because one subject in 20 gets it even if the model is true.
        if flag != flags.MISFIT:
            is_flagged |= cells
    return np.bincount(subjects.of_cell, weights=is_flagged) > 0


def of_missing_codes(codes: dict[str, list[float]]) -> list[Message]:
    """A warning for each covariate in which a number such as 999 was taken as missing."""
    return [
        Message(
            "missing_code",
            "{name} = {codes} lies far from the rest, and was taken as a code for a missing value. "
            "If it is real, change the unit, which leaves a correlation as it is: {remedy}.",
            name=name,
            codes=[Message("number", "{value:g}", value=value) for value in values],
            remedy=Setting(covariate=f"{quote(name)} / 1000"),
        )
        for name, values in codes.items()
        if values
    ]


def of_far_values(covariates: dict[str, Floats]) -> list[Message]:
    """A warning for each covariate with an extreme value that is not a missing-value code."""
    warnings = []
    for name, values in covariates.items():
        q25, q75 = np.quantile(values, [0.25, 0.75])
        distance = np.maximum(q25 - values, values - q75)
        far = values[distance > FAR_IQRS * (q75 - q25)]
        if q75 > q25 and len(far) > 0:
            value = float(far[0])
            warnings.append(
                Message(
                    "far_value",
                    "{name} = {value:g} lies far from the rest, and can decide a correlation by "
                    "itself. If it stands for a missing value, leave those subjects out: {remedy}.",
                    name=name,
                    value=value,
                    remedy=Setting(where=f"{quote(name)} <> {value:.15g}"),
                )
            )
    return warnings


def of_lapses(table: pl.DataFrame, fit: Fit, alpha: float) -> list[Message]:
    """A warning if a go/no-go task shows an effect that lapses of attention could have made."""
    at_risk = [x.name for x in fit.spec.table if x.is_tested and not (x.signed or x.is_time)]
    found = table.filter(pl.col("parameter").is_in(at_risk), pl.col("p_adjusted") < alpha)
    if not fit.sample.window.go_no_go or found.is_empty():
        return []
    warning = Message(
        "lapses_in_go_no_go",
        "In a go/no-go task, a lapse of attention looks like a decision to withhold. So an effect "
        "on {parameters} may only be one on how often attention lapses.",
        parameters=[
            fit.spec.table[x].label for x in found["parameter"].unique(maintain_order=True)
        ],
    )
    return [warning]
