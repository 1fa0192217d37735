"""Warnings that flagged cells, extreme values of a covariate or lapses may have decided a test."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.analysis.consensus import Consensus
from ezdiffusion.analysis.effects import EstimateTests
from ezdiffusion.analysis.layout import AllSubjects
from ezdiffusion.analysis.subject_means import SubjectMeans
from ezdiffusion.analysis.verdicts import ALPHA, IS_OBSERVED
from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.reading.expressions.sql import quote

MOSTLY = 0.5  # a share of the variance
FAR_IQRS = 5  # A value is far if it lies this many interquartile ranges outside the quartiles.


class CheckedTests(NamedTuple):
    """A table of tests with the column `p_unflagged`, and what a reader should conclude from it."""

    table: pl.DataFrame
    notes: tuple[Message, ...] = ()
    warnings: tuple[Message, ...] = ()


def without_flagged(
    tests: EstimateTests | Consensus, fit: Fit, subjects: AllSubjects
) -> CheckedTests:
    """Run the tests, and repeat them without the subjects who have a flagged cell."""
    table = tests.effects()
    is_flagged = tests.is_included & _has_flagged_cell(tests, fit, subjects)
    if not is_flagged.any():
        has_weak = any(flag.code == flags.UNDETERMINED for flag in fit.flags)
        note = Message(
            "none_flagged",
            "No subject in the tests has a flagged cell{but}.",
            but=", apart from single parameters that are undetermined" if has_weak else "",
        )
        return CheckedTests(table.with_columns(p_unflagged="p"), notes=(note,))
    who = Message("flagged", "the {n:subject(s)} with flagged cells", n=int(is_flagged.sum()))
    others = tests.only(~is_flagged)
    if others.problem():
        warning = Message(
            "too_few_unflagged",
            "The conclusions rest on {who}: too few others are left to test.",
            who=who,
        )
        return CheckedTests(
            table.with_columns(p_unflagged=pl.lit(None, pl.Float64)), warnings=(warning,)
        )
    retested = others.effects().select("parameter", "effect", p_unflagged="p")
    table = table.join(retested, on=["parameter", "effect"], how="left", maintain_order="left")
    changed = table.filter(
        (pl.col("p") < ALPHA) != (pl.col("p_unflagged") < ALPHA),
        ~IS_OBSERVED,
    )
    if changed.is_empty():
        note = Message(
            "conclusions_hold", "No conclusion about a parameter changes without {who}.", who=who
        )
        return CheckedTests(table, notes=(note,))
    effects = [
        Message("effect_on", "{effect} on {parameter}", effect=effect, parameter=parameter)
        for effect, parameter in changed["effect", "parameter"].iter_rows()
    ]
    warning = Message(
        "conclusions_change",
        "Without {who}, these effects cross p = {alpha}: {effects}.",
        alpha=f"{ALPHA:g}".removeprefix("0"),
        who=who,
        effects=effects,
    )
    return CheckedTests(table, warnings=(warning,))


def _has_flagged_cell(tests: EstimateTests | Consensus, fit: Fit, subjects: AllSubjects) -> Mask:
    is_flagged = np.zeros(len(fit.sample), bool)
    if isinstance(tests, Consensus):
        is_flagged = tests.model.main.model.is_at_limit()
    for flag, cells in fit.flags.items():
        # The misfit flag is ignored, because one subject in 20 gets it even if the model is true.
        if flag != flags.MISFIT and flag.code != flags.UNDETERMINED:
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


def of_far_values(means: SubjectMeans) -> list[Message]:
    """A warning for each covariate with an extreme value that is not a missing-value code."""
    warnings = []
    for name, values in (means.covariates | means.adjusters).items():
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


def of_confounded_adjusters(means: SubjectMeans) -> list[Message]:
    """A warning for each covariate that is held constant although it mostly tells the groups apart."""
    groups = means.groups
    within_groups = groups.adjusters - groups.means(groups.adjusters)[groups.number]
    shares = 1 - within_groups.var(axis=0) / groups.adjusters.var(axis=0)
    return [
        Message(
            "adjuster_confounded",
            "The groups differ so much in {name} that they can hardly be compared at one value of "
            "it. Their differences are extrapolated, and imprecise.",
            name=name,
        )
        for name, share in zip(means.adjusters, shares, strict=True)
        if share > MOSTLY
    ]


def of_lapses(table: pl.DataFrame, fit: Fit) -> list[Message]:
    """A warning if a go/no-go task shows an effect that lapses of attention could have made."""
    at_risk = [x.name for x in fit.spec.table if x.is_tested and not (x.signed or x.is_time)]
    found = table.filter(pl.col("parameter").is_in(at_risk), pl.col("p_adjusted") < ALPHA)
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
