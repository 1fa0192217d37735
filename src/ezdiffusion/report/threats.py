"""Warnings on what may make the findings wrong.

Every number in them is also in one of the report's tables, and is rounded by `show` as it is there.
"""

from collections.abc import Iterator

import polars as pl

from ezdiffusion.analysis.comparison import Comparison
from ezdiffusion.analysis.factors import effects_by_name
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.analysis.verdicts import ALPHA
from ezdiffusion.base.messages import Message
from ezdiffusion.base.views import show
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.ez.advice import advice_for
from ezdiffusion.report.analysis import Analysis
from ezdiffusion.report.tables import flag_counts
from ezdiffusion.report.wording import effect_name

# These warnings of `compare` hold no statistic, so they can stand here as they are.
ABOUT_THE_MODEL = (
    "lapses_in_go_no_go",
    "mixed_unconverged",
    "model_alone",
    "at_limit_in_model",
    "adjuster_confounded",
)
POOR_AGREEMENT = 0.7
# A warning names at most this many subjects. It does not say how many more there are, because
# every number in a warning must also be in one of the report's tables.
SUBJECTS_NAMED = 5


def threats(analysis: Analysis) -> list[str]:
    """All the report's warnings, as `Message`s. Those about reading the files come first."""
    warnings: list[str] = [*analysis.fit.trials.warnings, *analysis.choice.warnings]
    warnings += [
        x
        for x in analysis.fit.warnings
        if isinstance(x, Message) and x.code == "reversed_congruency"
    ]
    if analysis.tests:
        warnings += [
            x
            for x in analysis.tests.warnings
            if isinstance(x, Message) and x.code in ABOUT_THE_MODEL
        ]
    if analysis.has_second_opinion:
        if analysis.tests:
            warnings += _disputed_effects(analysis, analysis.tests)
        warnings += _poor_agreement(analysis)
    warnings += _failed_checks(analysis)
    warnings += _flags(analysis)
    if analysis.tests:
        warnings += _missing_subjects(analysis.tests)
        warnings += _fragile_effects(analysis, analysis.tests)
    return warnings


def _disputed_effects(analysis: Analysis, tests: Comparison) -> Iterator[Message]:
    if "confirmation" not in analysis.tables:
        return
    factors_of = effects_by_name(tests.levels, analysis.options["covariate"])
    for row in analysis.tables["confirmation"].filter(~pl.col("agree")).iter_rows(named=True):
        yield Message(
            "methods_disagree",
            "The {method} method disagrees on whether {effect} affects {parameter}: adjusted "
            "p = {p_other} against {p}.",
            method=row["other_method"],
            effect=effect_name(factors_of[row["effect"]]),
            parameter=analysis.fit.spec.table[row["parameter"]].label,
            p_other=show(row["p_adjusted_other"]),
            p=show(row["p_adjusted"]),
        )


def _poor_agreement(analysis: Analysis) -> Iterator[Message]:
    poor = analysis.tables["agreement"].filter(pl.col("r") < POOR_AGREEMENT)
    for row in poor.iter_rows(named=True):
        yield Message(
            "poor_agreement",
            "The regularized full model and {ez} agree poorly on {parameter} (r = {r}).",
            ez=analysis.name_of_ez,
            parameter=analysis.ez.spec.table[row["parameter"]].label,
            r=show(row["r"]),
        )


def _failed_checks(analysis: Analysis) -> Iterator[Message]:
    if analysis.checks is None:
        return
    for row in analysis.tables["check_summary"].iter_rows(named=True):
        advice = advice_for(row["check"], analysis.fit.estimates)
        if row["fail_bonferroni"] > 0 and advice.code != "allowed_for":
            yield Message(
                "check_fails",
                "The check of {check} fails in {failed} of {tested} cells. {advice}",
                check=row["check"],
                failed=row["fail_bonferroni"],
                tested=row["tested"],
                advice=advice,
            )


def _flags(analysis: Analysis) -> Iterator[Message]:
    fit = analysis.fit
    # No finding rests on a weak parameter that is not tested.
    untested = [x for x in fit.spec.table if x.name not in fit.estimates.tested]
    harmless = [flags.undetermined(x, fit.spec.model).words for x in untested]
    for flag in flag_counts(fit):
        if flag.words in harmless:
            continue
        yield Message(
            "flagged",
            "Flagged “{words}” in {flagged} of {cells} cells: {meaning}.",
            words=flag.words,
            flagged=flag.cells,
            cells=analysis.fit.table.height,
            meaning=flag.meaning,
        )


def _missing_subjects(tests: Comparison) -> Iterator[Message]:
    if not tests.left_out.is_empty():
        yield Message(
            "subjects_not_tested",
            "Some subjects are not in the tests, such as {subjects}.",
            subjects=tests.left_out["subject"].head(SUBJECTS_NAMED).to_list(),
        )
    if tests.incomplete:
        yield Message(
            "subjects_incomplete",
            "Some subjects lack a cell that is averaged over, such as {subjects}.",
            subjects=tests.incomplete[:SUBJECTS_NAMED],
        )


def _fragile_effects(analysis: Analysis, tests: Comparison) -> Iterator[Message]:
    """Warn of effects that vanish, or cannot be tested, without the subjects who have flags."""
    fragile = tests.table.filter(
        ~pl.col("parameter").is_in(OBSERVED_MEASURES),
        pl.col("p_adjusted") < ALPHA,
        pl.col("p_unflagged").is_null() | (pl.col("p_unflagged") >= ALPHA),
    )
    factors_of = effects_by_name(tests.levels, analysis.options["covariate"])
    effects = [
        f"{effect_name(factors_of[effect])} on {analysis.fit.spec.table[name].label}"
        for effect, name in fragile["effect", "parameter"].rows()
    ]
    if effects:
        yield Message(
            "fragile_effects",
            "These effects rest on subjects with flagged cells: {effects}.",
            effects="; ".join(effects),
        )
