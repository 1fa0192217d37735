"""`select`: model selection, to find which parameters vary with a factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from ezdiffusion.analysis import factors, judges, ranking, selection_models
from ezdiffusion.analysis.candidates import (
    Written,
    are_formulas,
    as_several,
    find_candidates,
    find_formulas,
)
from ezdiffusion.analysis.contest import Contest
from ezdiffusion.analysis.factors import Names
from ezdiffusion.analysis.ranking import CRITERIA, OVERALL, Scores
from ezdiffusion.analysis.rivals import Rivals, fit_rivals
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.mixed.estimator import Mixed
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.reading.columns import with_conditions, with_deadlines_by

DEFAULT_REPEATS = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Selection(Result):
    """What `select` returns. Its table has one row for each factor, subject and candidate.

    The columns are below. All criteria are on the scale of a deviance, and lower is better.

    - `factor`: The factor that was tried.
    - `subject`: A subject, or "overall" for all of them together. The overall rows come first, and
      a factor between subjects has only those rows.
    - `model`: The candidate, named by the parameters that vary with the factor, or by its formulas.
    - `cv_error`: The error with which each half of the data predicts the other.
    - `aic`, `bic`: The information criteria of the fit to all of the data.
    - `cost`: In the overall rows, how much worse than the best the candidate does in the default
      tests of `compare`. It is empty if a method was named, or if there are under 8 subjects.
      Among several models, it is the AIC above the best, and every `rank` is by AIC.
    - `rank`: The rank by `cost` or, where that is empty, `rank_cv`.
    - `rank_cv`: The rank by `cv_error`, after 2 is added for each parameter that varies.
    - `rank_aic`, `rank_bic`: The ranks by the other criteria.
    - `method`: The method of each subject's fits.

    Examples:
        >>> result = ezd.select(ezd.read("examples/study"), within="condition", repeats=2)
        >>> result.table["subject"].n_unique(), result.table["model"].n_unique()
        (25, 8)
    """

    @property
    def overall(self) -> pl.DataFrame:
        """The ranking over all subjects together.

        Returns:
            The rows of the table whose subject is "overall", with the best candidate first.

        Examples:
            >>> result = ezd.select(ezd.read("examples/study"), within="condition", repeats=2)
            >>> result.overall["rank"].to_list()
            [1, 2, 3, 4, 5, 6, 7, 8]
        """
        return self.table.filter(subject=OVERALL)

    @property
    def best(self) -> dict[str, str]:
        """The winners.

        Returns:
            For each factor, the candidate that ranks first overall.

        Examples:
            >>> ezd.select(ezd.read("examples/study"), within="condition").best
            {'condition': 'drift'}
        """
        return dict(self.overall.filter(rank=1)["factor", "model"].iter_rows())

    def brief(self) -> pl.DataFrame:
        above_best = (pl.col(CRITERIA) - pl.col(CRITERIA).min().over("factor")).name.prefix("Δ ")
        table = self.overall.select("factor", "rank", "model", "cost", above_best)
        return table.select(column for column in table if column.count() > 0)


def select(
    trials: Trials,
    method: str | None = None,
    *,
    within: Names = None,
    between: Names = None,
    candidates: Sequence[Written] | None = None,
    repeats: int = DEFAULT_REPEATS,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **options: Any,
) -> Selection:
    """Rank candidates, each of which lets some parameters vary with a factor and ties the others.

    By default, the tests of `compare` decide over all subjects. Each subject's own fits are ranked
    by repeated split-half cross-validation, and by AIC and BIC.

    Args:
        trials: The result of `read`.
        method: "ez", "simple", "full" or "regularized" ranks by that method's cross-validation
            alone. With "mixed", the mixed model's tests decide without EZ's.
        within: Conditions that each subject did. If no factor is named, all conditions are tried.
        between: Columns that put subjects into groups.
        candidates: Sets of parameters, such as "drift+boundary" or "none". By default, they are all
            combinations of the free main parameters, which is eight for the diffusion model. With
            more than five such parameters, you must name the candidates. Or else models by their
            formulas, as "drift ~ load; boundary ~ cue" or as a dictionary. These name their own
            factors, and any other main parameter is one value for each subject.
        repeats: The number of random splits, at most 1,000.
        seed: The seed of those splits.
        jobs: The number of cores to use; by default, all.
        **options: What to fit, as in `fit`. `model` is a name or your own subclass of `Model`.
            With several, as a list or as "ddm,dmc,ssp", those models are ranked instead, by their AIC
            under the method "full". The `factor` is then "model".
            The name of any parameter takes a number or a formula, which then holds in every
            candidate. `scale` is the within-trial noise of such a number. `objective` is
            "likelihood" or "quantile". `pool_errors` takes EZ's RT mean and variance from errors too.

    Returns:
        A `Selection`. Its table has `factor`, `subject`, `model` (the candidate), `cv_error`, `aic`,
            `bic`, `rank`, `rank_aic`, `rank_bic`, `rank_cv`, `cost` and `method`.

    Raises:
        InputError: If there is no factor, if a candidate or an option is unknown, if there would be
            too many candidates, or if the trials or the subjects are too few to split. Also if the
            method cannot tie parameters, or if a factor is the stimulus of a go/no-go task.

    Examples:
        >>> trials = ezd.read("examples/study", by="condition")
        >>> ezd.select(trials, between="group", candidates=["none", "boundary"]).best
        {'group': 'boundary'}
    """
    require_trials(trials)
    if models := selection_models.several_models(options.get("model")):
        if between or candidates:
            raise InputError(
                "models_and_candidates",
                "Several models are compared as wholes, so leave out {--between} and {--candidates}.",
            )
        trials, _ = with_conditions(trials, factors.as_list(within))
        each = selection_models.options_for_each(models, {"method": method, **options})
        return _of_models(fit_rivals(trials, each, jobs), trials, repeats, seed)
    if isinstance(options.get("model"), list | tuple):
        (options["model"],) = options["model"]
    asked = judges.without_consensus(ModelOptions.of({"method": method, **options}))
    is_by_tests = asked.method in (None, Mixed.name)
    for_subjects = replace(asked, method=None) if is_by_tests else asked
    spec = _spec_that_ties(trials, for_subjects, jobs)
    trials, _ = with_conditions(trials, factors.as_list(within))
    trials = with_deadlines_by(trials, factors.as_list(between))
    trials, spec = preparation.prepare(trials, spec, by_trial=False)
    contest = Contest(trials, spec, asked if is_by_tests else None, repeats, seed)
    written = as_several(candidates)
    if are_formulas(written):
        if within or between:
            raise InputError(
                "formulas_name_factors",
                "The candidates' formulas name the factors, so leave out {--within} and {--between}.",
            )
        outcomes = [contest.of_formulas(find_formulas(written, spec))]
    else:
        tried = _factors_to_try(trials, within, between)
        sets = find_candidates(written, spec)
        outcomes = [contest.within(name, sets) for name in tried.within]
        outcomes += [contest.between(name, sets) for name in tried.between]
    verdicts = [ranking.verdict(x.factor, x.table, len(x.scores.included)) for x in outcomes]
    table = pl.concat(x.table for x in outcomes)
    table = table.sort(pl.col("subject") != OVERALL, maintain_order=True)
    return Selection(
        table=table.with_columns(method=pl.lit(spec.estimator.name)),
        notes=(
            *verdicts,
            *(note for x in outcomes for note in x.disputes),
            *for_subjects.notes(spec, trials.sample),
            _about_splits(spec, repeats, seed),
        ),
        warnings=_warnings({x.factor: x.scores for x in outcomes}),
        inputs=trials.inputs,
    )


def _of_models(rivals: Rivals, trials: Trials, repeats: int, seed: int) -> Selection:
    outcome = selection_models.rank_rivals(rivals, repeats, seed)
    spec = rivals.best.spec
    picks = ranking.picks(outcome.table.filter(subject=OVERALL))
    return Selection(
        table=outcome.table.with_columns(method=pl.lit(spec.estimator.name)),
        notes=(
            rivals.verdict(),
            Message("picks", "Of the three criteria, {picks}.", picks=picks),
            *(note for rival in rivals.rivals for note in rival.form()),
            _about_splits(spec, repeats, seed),
        ),
        warnings=_warnings({outcome.factor: outcome.scores}),
        inputs=trials.inputs,
    )


def _about_splits(spec: Spec, repeats: int, seed: int) -> Message:
    return Message(
        "splits",
        "Each subject was fitted by {method}, in {repeats} random splits (seed {seed}).",
        method=spec.estimator.name,
        repeats=repeats,
        seed=seed,
    )


def _spec_that_ties(trials: Trials, options: ModelOptions, jobs: int | None) -> Spec:
    spec = options.spec(trials.sample, jobs)
    if not spec.estimator.can_tie:
        raise InputError(
            "cannot_tie",
            "{method} cannot tie parameters. Use {--method ez}, or {--method simple} with {--upper}.",
            method=spec.estimator.name,
        )
    return replace(spec, intervals=False)


def _factors_to_try(trials: Trials, within: Names, between: Names) -> factors.Factors:
    sample = trials.sample
    tried = factors.resolve(trials, sample.cells, within, between)
    if sample.window.go_no_go:
        others = sample.apart_from_stimulus(tried.within)
        if within and others != tried.within:
            raise InputError(
                "stimulus_as_factor",
                "Go and no-go stimuli always differ in drift and in nothing else, so there is nothing "
                "to select for {names}. Name another factor.",
                names=[name for name in tried.within if name not in others],
            )
        tried = tried._replace(within=others)
    if sample.congruency:
        tried = tried._replace(within=sample.apart_from_congruency(tried.within))
        if not (tried.within or tried.between):
            raise InputError(
                "congruency_as_factor",
                "A conflict model shares its parameters over {name}. Name another factor, or compare "
                "models: {remedy}.",
                name=sample.congruency.condition,
                remedy=Setting(model="ddm,dmc,ssp"),
            )
    if not (tried.within or tried.between):
        raise InputError("no_factor", "Name the factor, with {--within} or {--between}.")
    return tried


def _warnings(scores: dict[str, Scores]) -> tuple[Message, ...]:
    warnings = []
    for factor, factor_scores in scores.items():
        warnings += factor_scores.warnings
        if factor_scores.left_out:
            warnings.append(
                Message(
                    "left_out",
                    "Left out for {factor}, with too few trials or levels: {subjects}.",
                    factor=factor,
                    subjects=factor_scores.left_out,
                )
            )
    return tuple(warnings)
