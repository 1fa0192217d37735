"""What `compare` says of its method, its design and its subjects."""

from typing import Any

import polars as pl

from ezdiffusion.analysis import cautions
from ezdiffusion.analysis.consensus import Consensus
from ezdiffusion.analysis.judges import Judge
from ezdiffusion.analysis.layout import AllSubjects
from ezdiffusion.analysis.verdicts import ALPHA, DEPENDS
from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.base.views import show
from ezdiffusion.data.sample import varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation.fit import Fit


def nothing_to_test(trials: Trials) -> Message:
    if not trials.candidates:
        return Message(
            "nothing_to_test", "Name what to test, with {--within}, {--between} or {--covariate}."
        )
    return Message(
        "nothing_to_test",
        "Name what to test, with {--within}, {--between} or {--covariate}. Candidates: {choices}.",
        choices=list(trials.candidates),
    )


def cannot_test(problem: Message, subjects: AllSubjects) -> Message:
    if subjects.is_included.all():
        return Message("cannot_test", "Cannot test: {problem}.", problem=problem)
    who = _with_reasons(subjects, ~subjects.is_included)
    left_out = Message("left_out", "Left out: {subjects}.", subjects=who)
    return Message(
        "cannot_test",
        "Cannot test: {problem}. {causes:sentences}",
        problem=problem,
        causes=[left_out, *cautions.of_missing_codes(subjects.missing_codes)],
    )


def _with_reasons(subjects: AllSubjects, some: Mask) -> list[Message]:
    """Some subjects who are left out, each with the reason in brackets."""
    return [
        Message("subject_left_out", "{subject} ({reason})", subject=name, reason=reason)
        for name, reason in subjects.with_reasons(some).items()
    ]


def of_subjects(subjects: AllSubjects, is_included: Mask) -> list[Message]:
    """Warnings on who is left out of the tests, and who is in them with incomplete data."""
    warnings = []
    if left_out := _with_reasons(subjects, ~is_included):
        warnings.append(
            Message("left_out", "Left out of the tests: {subjects}.", subjects=left_out)
        )
    if subjects.is_included.sum() > 1 and (
        in_model := _with_reasons(subjects, is_included & ~subjects.is_included)
    ):
        warnings.append(
            Message(
                "only_in_model",
                "These subjects are in the mixed model, but in no other test: {subjects}.",
                subjects=in_model,
            )
        )
    warnings += cautions.of_missing_codes(subjects.missing_codes)
    warnings += subjects.averaging.warnings(subjects.named(subjects.is_included))
    return warnings


def of_method(judge: Judge, fit: Fit, subjects: AllSubjects) -> list[Message]:
    n = int(judge.tests.is_included.sum())
    has_covariates = bool(subjects.means.covariates)
    if not isinstance(judge.tests, Consensus):
        tested = Message(
            "estimates_tested",
            "Tests on the {method} estimates of {n:subject(s)}.",
            method=fit.method,
            n=n,
        )
        pooled = Message("pooled_correlation", "Correlations are over all groups together.")
        return [tested, pooled] if has_covariates and subjects.means.between else [tested]
    notes = [
        Message(
            "estimates_tested",
            "Tests in the mixed model of {n:subject(s)}, at scale s = {scale:g}.",
            n=n,
            scale=fit.scale,
        )
    ]
    if judge.tests.asks_ez:
        notes.append(
            Message(
                "ez_confirms",
                "EZ had to confirm any effect that could have leaked from another parameter.",
            )
        )
    if has_covariates:
        notes.append(
            Message(
                "true_correlation",
                "A parameter's r is that of its true values, free of trial noise and within any groups.",
            )
        )
    return notes


def of_design(fit: Fit, subjects: AllSubjects) -> list[Message]:
    notes = []
    untested = [name for name in fit.sample.conditions if name not in subjects.means.within]
    averaged = [name for name in untested if varies_within(fit.sample.cells, name)]
    if averaged:
        notes.append(
            Message("averaged", "Estimates were averaged over {conditions}.", conditions=averaged)
        )
    if adjusters := list(subjects.means.adjusters):
        notes.append(Message("adjusted", "Held constant at the mean: {names}.", names=adjusters))
    if fit.estimates.toward_upper:
        notes.append(Message("toward_correct", "Drift is taken toward the correct response."))
    if fit.sample.window.go_no_go:
        notes.append(Message("go_rt", "Mean RT is that of the go trials."))
    return notes


def of_disputes(table: pl.DataFrame) -> list[Message]:
    """A note for each verdict that depends on the model."""
    return [
        Message(
            "depends_on_model",
            "An effect of {effect} on {parameter} depends on the model: {found}.",
            effect=row["effect"],
            parameter=row["parameter"],
            found=what_each_found(row),
        )
        for row in table.filter(verdict=DEPENDS).iter_rows(named=True)
    ]


def what_each_found(row: dict[str, Any]) -> Message:
    by_mixed = row["p_adjusted_mixed"]
    by_ez = row["p_adjusted_ez"]
    mixed = Message("mixed_p", "the mixed model (adjusted p = {p})", p=show(by_mixed))
    if (
        by_ez is None
    ):  # the p of another parameter has grown, and with it Holm's correction of this one
        return Message("only_just", "{models} only just found one", models=mixed)
    ez = Message("ez_p", "EZ (adjusted p = {p})", p=show(by_ez))
    if max(by_mixed, by_ez) >= ALPHA:
        one, other = (mixed, ez) if by_mixed < ALPHA else (ez, mixed)
        return Message("one_finds", "{one} found one, but {other} did not", one=one, other=other)
    both = Message("both", "{mixed} and {ez}", mixed=mixed, ez=ez)
    if row["p"] == 1:
        return Message("opposite", "{models} found opposite ones", models=both)
    return Message("only_just", "{models} only just found one", models=both)
