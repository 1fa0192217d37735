"""`compare`: tests of group and condition effects on the parameters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from ezdiffusion.analysis import cautions, factors, judges, remarks
from ezdiffusion.analysis.conflict import account, choose_model
from ezdiffusion.analysis.consensus import Consensus
from ezdiffusion.analysis.effects import EstimateTests
from ezdiffusion.analysis.factors import Names
from ezdiffusion.analysis.layout import lay_out
from ezdiffusion.base import views
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message
from ezdiffusion.base.result import Result
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.fit import Fit, fit_with
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.reading.columns import with_conditions, with_deadlines_by


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """What `compare` returns. Its table has one row for each effect and parameter.

    The columns are below. Intervals are 95%, and a value that does not apply to a test is empty.

    - `parameter`: A parameter of the model, or `rt_mean` or `accuracy`.
    - `effect`: A factor or a covariate. Colons join those of an interaction.
    - `contrast`: For factors with two levels, which is subtracted from which.
    - `test`: "paired t", "Welch t", "Student t", "F" or "Pearson"; in the mixed model, "mixed t",
      "F" or "mixed r".
    - `statistic`, `df`, `df_error`: t or F, and its degrees of freedom. Those of F have the
      Greenhouse-Geisser correction.
    - `p`, `p_adjusted`: The p-value of the verdict, before and after Holm's correction over the
      parameters of the effect. Mean RT and accuracy are corrected as a family of their own.
    - `verdict`: "effect" if `p_adjusted` is under .05. Otherwise it is "no evidence", or "depends on
      the model" if the mixed model or EZ alone would have found an effect.
    - `effect_size_kind`: "dz", "d", "partial eta²" or "r".
    - `effect_size`, `effect_size_lower`, `effect_size_upper`: Its value and its interval.
    - `bf10`: For a t-test, the default Bayes factor in favour of an effect.
    - `difference`, `difference_lower`, `difference_upper`: The contrast in the parameter's own
      units, and its interval.
    - `p_unflagged`: `p` without the subjects who have a flagged cell.
    - `n_subjects`, `method`, `scale`: How many were tested, how, and at which within-trial noise.

    By default, a parameter's statistic, effect size and difference are those of the mixed model.
    What each model found is then in `p_mixed`, `p_adjusted_mixed`, `p_ez`, `p_adjusted_ez` and
    `difference_ez`.

    Attributes:
        method: "consensus", or the name of the one method that was used.
        fit: Each cell's estimates. By default they are EZ's, or a conflict model's by "regularized".
        left_out: The subjects who are in no test, in the columns `subject` and `reason`.
        incomplete: The subjects who are in the tests, but lack a cell that is averaged over.
        within: The factors that were tested within subjects.
        between: The factors that were tested between subjects.
        judge: What made the tests.
        models: If the model was chosen for a conflict task, a row for each candidate, with the best
            first. It has `model`, `varies_with_congruency`, `without`, `loglik`, `aic`, `bic`,
            `aic_above_best` with its `_se` over subjects, `best_for` and `n_subjects`.
            Otherwise it is None.

    Examples:
        >>> result = ezd.compare(ezd.read("examples/study", by="condition"))
        >>> result.method, result.within, result.between, result.left_out.height
        ('consensus', ['condition'], [], 0)
    """

    method: str
    fit: Fit
    left_out: pl.DataFrame
    incomplete: list[str]
    within: list[str]
    between: list[str]
    judge: EstimateTests | Consensus
    models: pl.DataFrame | None = None

    @property
    def means(self) -> pl.DataFrame:
        """The means that were tested. By default, those of the parameters are the mixed model's.

        Returns:
            A row for each combination of the factors. The columns are the factors, `n_subjects`,
                each parameter, `rt_mean` and `accuracy`.

        Examples:
            >>> result = ezd.compare(ezd.read("examples/study", by="condition"))
            >>> result.means["condition", "n_subjects"].rows()
            [('easy', 24), ('hard', 24)]
        """
        return self.judge.means()

    @cached_property
    def contrasts(self) -> pl.DataFrame:
        """Each pair of levels, each pair at one level of another factor, and linear trends.

        A factor has a trend if it has three or more levels that are numbers, or words of a scale
        such as low, medium and high.

        Returns:
            The columns `parameter`; `effect`, the factor; `kind`, which is "pair", "simple effect"
                or "linear trend"; `contrast`; `at`, the level of the other factor; `difference`
                with `_lower` and `_upper`; `statistic`, `df`, `p`, `p_adjusted` and `verdict`.
                Holm's correction is over one kind, factor and parameter; the intervals have none.

        Raises:
            InputError: If the factors make over 2,000 contrasts.

        Examples:
            >>> trials = ezd.read("examples/study", by="condition")
            >>> contrasts = ezd.compare(trials, within="condition", between="group").contrasts
            >>> contrasts.filter(parameter="drift", effect="condition")["at"].to_list()
            [None, 'group = older', 'group = younger']
        """
        return self.judge.contrasts()

    @property
    def is_in_model(self) -> bool:
        """Whether the parameters were tested in the mixed model."""
        return isinstance(self.judge, Consensus)

    @property
    def levels(self) -> dict[str, list[str]]:
        """The order of the levels. A contrast is the second minus the first.

        Returns:
            The levels of each factor, by its name.

        Examples:
            >>> ezd.compare(ezd.read("examples/study", by="condition")).levels
            {'condition': ['easy', 'hard']}
        """
        return self.judge.levels()

    def brief(self) -> pl.DataFrame:
        labels = ["parameter", "effect", "verdict", "contrast", "difference"]
        evidence = ["test", "statistic", "df", "df_error", "^p_(mixed|ez)$", "p", "p_adjusted"]
        table = views.with_intervals(self.table, ["difference", "effect_size"])
        table = table.select(*labels, *evidence, "effect_size_kind", "effect_size", "bf10")
        return table.select(column for column in table if column.count() > 0)


def compare(
    fit: Trials | Fit,
    *,
    within: Names = None,
    between: Names = None,
    covariate: Names = None,
    adjust: Names = None,
    student: bool = False,
    jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """Test each parameter, and mean RT and accuracy, for effects.

    By default, effects are tested in the mixed model. EZ must confirm any that could have leaked
    from another parameter. With any method but "mixed" named, each subject's estimates get a t-test
    or an ANOVA instead. Conditions that are not tested are averaged over.

    In a conflict task, unless you name a model, a method or a parameter, the standard model is first
    set against "dmc" and "ssp", and the best of them is used.

    Args:
        fit: The result of `read`, or of `fit`. If that was given a method, its estimates are tested.
        within: Conditions that each subject did. If no factor is named, all conditions are tested.
        between: Columns that put subjects into groups.
        covariate: Columns with a number for each subject, to correlate the parameters with. By
            default, that is the correlation with the true values, within any groups.
        adjust: Columns with a number for each subject, to hold constant in all tests.
        student: Assume equal variances in two groups, in place of Welch's test of their estimates.
        jobs: The number of cores to use; by default, all.
        **options: What to fit to the result of `read`, as in `fit`. `method` is "consensus", which
            is the default, or a method of `fit`. `model` is a name or your own subclass of `Model`.
            The name of any parameter takes a number or a formula. `scale` is the within-trial noise.
            `objective` is "likelihood" or "quantile". `pool_errors` takes EZ's RT mean and variance
            from errors too.

    Returns:
        A `Comparison`. Its table has `parameter`, `effect`, `contrast`, `test`, `statistic`, `df`,
            `df_error`, `p`, `p_adjusted`, `verdict` and `p_unflagged`; `effect_size_kind`;
            `effect_size` and `difference`, each with `_lower` and `_upper`; `bf10`, `n_subjects`,
            `method` and `scale`. By default it also has `p_mixed`, `p_adjusted_mixed`, `p_ez`,
            `p_adjusted_ez` and `difference_ez`.

    Raises:
        InputError: If there is no factor or covariate, if a factor does not vary within or
            between subjects as you specified, or if too few subjects can be tested.

    Examples:
        >>> trials = ezd.read("examples/study", by="condition")
        >>> drift = ezd.compare(trials, within="condition").table.row(0, named=True)
        >>> drift["parameter"], drift["contrast"], drift["verdict"]
        ('drift', 'hard - easy', 'effect')
        >>> ezd.compare(trials, method="ez").table["test"][0]
        'paired t'
    """
    require_working_polars()
    if isinstance(fit, Fit):
        if options:
            raise InputError(
                "options_for_fit",
                "This was fitted already. Give {names} to ezd.fit, or pass the trials instead.",
                names=list(options),
            )
        fit, notes = _with_deadlines_of_groups(fit, factors.as_list(between))
        choice = choose_model(fit.trials, fit.options, jobs)
        if choice.rivals:
            fit = judges.fit_of_cells(choice.trials, choice.options, jobs)
    else:
        require_trials(fit)
        trials, _ = with_conditions(fit, factors.as_list(within))
        trials = with_deadlines_by(trials, factors.as_list(between))
        notes = [note for note in trials.notes if note not in fit.notes]
        choice = choose_model(trials, judges.without_consensus(ModelOptions.of(options)), jobs)
        fit = judges.fit_of_cells(choice.trials, choice.options, jobs)
    if choice.rivals and not (within or between):
        within, between = factors.resolve(choice.trials, choice.trials.sample.cells, None, None)
    asked = Asked(within, between, factors.as_list(covariate), factors.as_list(adjust), student)
    result = compare_with(fit, choice.options, asked, jobs)
    return replace(
        result,
        notes=(*notes, *choice.notes(), *account(fit), *result.notes),
        warnings=(*choice.warnings, *result.warnings),
        models=choice.rivals.table() if choice.rivals else None,
    )


@dataclass(frozen=True)
class Asked:
    """What to test. `compare` explains each."""

    within: Names
    between: Names
    covariate: list[str]
    adjust: list[str]
    student: bool = False


def compare_with(fit: Fit, options: ModelOptions, asked: Asked, jobs: int | None) -> Comparison:
    """`fit` has each cell's estimates, and `options` say how to test."""
    tested = factors.resolve(fit.trials, fit.sample.cells, asked.within, asked.between)
    if not (tested.within or tested.between or asked.covariate):
        raise InputError(remarks.nothing_to_test(fit.trials))
    subjects = lay_out(fit, tested, asked.covariate, asked.adjust)
    of_estimates = EstimateTests(
        everyone=subjects.means, is_included=subjects.is_included, student=asked.student
    )
    # The mixed model can also use the subjects who lack a cell.
    usable = subjects.is_in_model if judges.uses_model(fit, options) else subjects.is_included
    if (problem := of_estimates.problem()) and subjects.means.only(usable).problem():
        raise InputError(remarks.cannot_test(problem, subjects))
    judge = judges.choose(fit, options, subjects, of_estimates, jobs)
    checked = cautions.without_flagged(judge.tests, fit, subjects)
    is_included = judge.tests.is_included
    included = subjects.means.only(is_included)
    left_out = [(name, str(why)) for name, why in subjects.with_reasons(~is_included).items()]
    return Comparison(
        table=checked.table.with_columns(method=pl.lit(judge.method), scale=fit.scale),
        notes=(
            *remarks.of_method(judge, fit, subjects),
            *remarks.of_design(fit, subjects),
            *remarks.of_disputes(checked.table),
            *checked.notes,
        ),
        warnings=(
            *judge.warnings,
            *remarks.of_subjects(subjects, is_included),
            *checked.warnings,
            *cautions.of_far_values(included),
            *cautions.of_confounded_adjusters(included),
            *cautions.of_lapses(checked.table, fit),
        ),
        inputs=fit.inputs,
        method=judge.method,
        fit=fit,
        left_out=pl.DataFrame(left_out, {"subject": pl.String, "reason": pl.String}, orient="row"),
        incomplete=subjects.averaging.incomplete(subjects.named(subjects.is_included)),
        within=tested.within,
        between=tested.between,
        judge=judge.tests,
    )


def _with_deadlines_of_groups(fit: Fit, between: list[str]) -> tuple[Fit, list[str]]:
    """The same fit or, if the groups turn out to have different deadlines, a new one and its notes."""
    trials = with_deadlines_by(fit.trials, between)
    if trials is fit.trials:
        return fit, []
    notes: list[str] = [note for note in trials.notes if note.code == "deadline"]
    notes.append(Message("refitted", "So the model was fitted again, with each group's deadline."))
    return fit_with(trials, fit.options, jobs=fit.spec.jobs), notes
