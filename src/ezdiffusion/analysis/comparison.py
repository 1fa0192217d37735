"""`compare`: tests of group and condition effects on the estimates."""

from dataclasses import dataclass

import polars as pl

from ezdiffusion.analysis import cautions, factors
from ezdiffusion.analysis.effects import table_of_effects
from ezdiffusion.analysis.factors import Names
from ezdiffusion.analysis.layout import AllSubjects, lay_out
from ezdiffusion.analysis.subject_means import SubjectMeans
from ezdiffusion.base import views
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.result import Result
from ezdiffusion.data.sample import varies_within
from ezdiffusion.estimation.fit import Fit, fit_with, require_fit
from ezdiffusion.reading.columns import with_deadlines_by

ALPHA = 0.05


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """What `compare` returns. Its table has one row for each effect and parameter.

    The columns are below. Intervals are 95%, and a value that does not apply to a test is empty.

    - `parameter`: A parameter of the model, or `rt_mean` or `accuracy`.
    - `effect`: A factor or a covariate. Colons join those of an interaction.
    - `contrast`: For two levels, which is subtracted from which.
    - `test`: "paired t", "Welch t", "Student t", "F" or "Pearson".
    - `statistic`, `df`, `df_error`: t or F, and its degrees of freedom. Those of F have the
      Greenhouse-Geisser correction.
    - `p`, `p_adjusted`: The p-value, before and after Holm's correction over the parameters of the
      effect. Mean RT and accuracy are corrected as a family of their own.
    - `effect_size_kind`: "dz", "d", "partial eta²" or "r".
    - `effect_size`, `effect_size_lower`, `effect_size_upper`: Its value and its interval.
    - `bf10`: For a t-test, the default Bayes factor in favour of an effect.
    - `difference`, `difference_lower`, `difference_upper`: The contrast in the parameter's own
      units and, for a t-test, its interval.
    - `p_unflagged`: `p` without the subjects who have a flagged cell.
    - `n_subjects`, `method`, `scale`: How many were tested, and on which estimates.

    Attributes:
        left_out: The subjects who are in no test, in the columns `subject` and `reason`.
        incomplete: The subjects who are in the tests, but lack a cell that is averaged over.
        within: The factors that were tested within subjects.
        between: The factors that were tested between subjects.

    Examples:
        >>> result = ezd.compare(ezd.fit(ezd.read("examples/study", by="condition")))
        >>> result.within, result.between, result.left_out.height
        (['condition'], [], 0)
    """

    left_out: pl.DataFrame
    incomplete: list[str]
    within: list[str]
    between: list[str]
    _subject_means: SubjectMeans

    @property
    def means(self) -> pl.DataFrame:
        """The means that were tested.

        Returns:
            A row for each combination of the factors. The columns are the factors, `n_subjects`,
                each parameter, `rt_mean` and `accuracy`.

        Examples:
            >>> result = ezd.compare(ezd.fit(ezd.read("examples/study", by="condition")))
            >>> result.means["condition", "n_subjects"].rows()
            [('easy', 24), ('hard', 24)]
        """
        return self._subject_means.table()

    @property
    def levels(self) -> dict[str, list[str]]:
        """The order of the levels. A contrast is the second minus the first.

        Returns:
            The levels of each factor, by its name.

        Examples:
            >>> ezd.compare(ezd.fit(ezd.read("examples/study", by="condition"))).levels
            {'condition': ['easy', 'hard']}
        """
        return self._subject_means.levels()

    def brief(self) -> pl.DataFrame:
        labels = ["parameter", "effect", "contrast", "test"]
        evidence = ["statistic", "df", "df_error", "p", "p_adjusted"]
        table = views.with_intervals(self.table, ["effect_size"])
        table = table.select(*labels, *evidence, "effect_size_kind", "effect_size", "bf10")
        return table.select(column for column in table if column.count() > 0)


def compare(
    fit: Fit,
    *,
    within: Names = None,
    between: Names = None,
    covariate: Names = None,
    student: bool = False,
) -> Comparison:
    """Test each parameter, and mean RT and accuracy, for effects.

    One factor with two levels gets a t-test, and any other design an ANOVA. The estimates are
    averaged over the conditions that are not tested.

    Args:
        fit: The result of `fit`, by any method.
        within: Conditions that each subject did. If no factor is named, all conditions are tested.
        between: Columns that put subjects into groups.
        covariate: Columns with a number for each subject, to correlate the estimates with.
        student: Assume equal variances in two groups, in place of Welch's test.

    Returns:
        A `Comparison`. Its table has `parameter`, `effect`, `contrast`, `test`, `statistic`, `df`,
            `df_error`, `p`, `p_adjusted` and `p_unflagged`; `effect_size_kind`; `effect_size` and
            `difference`, each with `_lower` and `_upper`; `bf10`, `n_subjects`, `method` and `scale`.

    Raises:
        InputError: If there is no factor or covariate, if a factor does not vary within or
            between subjects as you specified, or if too few subjects can be tested.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> drift = ezd.compare(fit, within="condition").table.row(0, named=True)
        >>> drift["parameter"], drift["contrast"], drift["test"], drift["p_adjusted"] < 0.05
        ('drift', 'hard - easy', 'paired t', True)
    """
    require_fit(fit)
    tested = factors.resolve(fit.trials, fit.sample.cells, within, between)
    if not (tested.within or tested.between or covariate):
        raise InputError(_nothing_to_test(fit))
    fit, about_deadlines = _with_deadlines_of_groups(fit, tested.between)
    subjects = lay_out(fit, tested, factors.as_list(covariate))
    means = subjects.means.only(subjects.is_included)
    if problem := means.problem():
        raise InputError(_cannot_test(problem, subjects))
    table = table_of_effects(means, student)
    retest = cautions.without_flagged(table, fit, subjects, student=student, alpha=ALPHA)
    left_out = [(name, str(reason)) for name, reason in subjects.left_out.items()]
    return Comparison(
        table=retest.table.with_columns(
            n_subjects=subjects.is_included.sum(), method=pl.lit(fit.method), scale=fit.scale
        ),
        notes=(*about_deadlines, *_description(fit, subjects, tested.within), *retest.notes),
        warnings=(
            *_warnings_about_subjects(subjects),
            *retest.warnings,
            *cautions.of_far_values(means.covariates),
            *cautions.of_lapses(table, fit, ALPHA),
        ),
        inputs=fit.inputs,
        left_out=pl.DataFrame(left_out, {"subject": pl.String, "reason": pl.String}, orient="row"),
        incomplete=subjects.averaging.incomplete(subjects.included),
        within=tested.within,
        between=tested.between,
        _subject_means=means,
    )


def _with_deadlines_of_groups(fit: Fit, between: list[str]) -> tuple[Fit, list[Message]]:
    """The same fit or, if the groups turn out to have different deadlines, a new one and its notes."""
    trials = with_deadlines_by(fit.trials, between)
    if trials is fit.trials:
        return fit, []
    notes = [note for note in trials.notes if note.code == "deadline"]
    notes.append(Message("refitted", "So the model was fitted again, with each group's deadline."))
    return fit_with(trials, fit.options, jobs=fit.spec.jobs), notes


def _nothing_to_test(fit: Fit) -> Message:
    if not fit.trials.candidates:
        return Message(
            "nothing_to_test", "Name what to test, with {--within}, {--between} or {--covariate}."
        )
    return Message(
        "nothing_to_test",
        "Name what to test, with {--within}, {--between} or {--covariate}. Candidates: {choices}.",
        choices=list(fit.trials.candidates),
    )


def _cannot_test(problem: Message, subjects: AllSubjects) -> Message:
    if not subjects.left_out:
        return Message("cannot_test", "Cannot test: {problem}.", problem=problem)
    left_out = Message("left_out", "Left out: {subjects}.", subjects=_with_reasons(subjects))
    return Message(
        "cannot_test",
        "Cannot test: {problem}. {causes:sentences}",
        problem=problem,
        causes=[left_out, *cautions.of_missing_codes(subjects.missing_codes)],
    )


def _with_reasons(subjects: AllSubjects) -> list[Message]:
    """Each subject who is left out, with the reason in brackets."""
    return [
        Message("subject_left_out", "{subject} ({reason})", subject=name, reason=reason)
        for name, reason in subjects.left_out.items()
    ]


def _warnings_about_subjects(subjects: AllSubjects) -> list[Message]:
    """Who is left out of the tests, and who is in them with incomplete data."""
    warnings = []
    if left_out := _with_reasons(subjects):
        warnings.append(
            Message("left_out", "Left out of the tests: {subjects}.", subjects=left_out)
        )
    warnings += cautions.of_missing_codes(subjects.missing_codes)
    warnings += subjects.averaging.warnings(subjects.included)
    return warnings


def _description(fit: Fit, subjects: AllSubjects, within: list[str]) -> list[Message]:
    notes = [
        Message(
            "estimates_tested",
            "Tests on the {method} estimates of {n:subject(s)}.",
            method=fit.method,
            n=len(subjects.included),
        )
    ]
    untested = [name for name in fit.sample.conditions if name not in within]
    averaged = [name for name in untested if varies_within(fit.sample.cells, name)]
    if averaged:
        notes.append(
            Message("averaged", "Estimates were averaged over {conditions}.", conditions=averaged)
        )
    if fit.estimates.toward_upper:
        notes.append(Message("toward_correct", "Drift is taken toward the correct response."))
    if fit.sample.window.go_no_go:
        notes.append(Message("go_rt", "Mean RT is that of the go trials."))
    return notes
