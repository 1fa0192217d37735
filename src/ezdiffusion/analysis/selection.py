"""`select`: model selection, to find which parameters vary with a factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from ezdiffusion.analysis import factors, ranking
from ezdiffusion.analysis.candidates import find_candidates
from ezdiffusion.analysis.factors import Names
from ezdiffusion.analysis.ranking import CRITERIA, OVERALL, Scores
from ezdiffusion.analysis.selection_between import score_between
from ezdiffusion.analysis.selection_within import score_within
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation import preparation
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
    - `model`: The candidate, named by the parameters that vary with the factor.
    - `cv_error`: The error with which each half of the data predicts the other.
    - `aic`, `bic`: The information criteria of the fit to all of the data.
    - `rank`: The rank by `cv_error`, after 2 is added for each parameter that varies.
    - `rank_aic`, `rank_bic`: The ranks by the other criteria.
    - `method`: The method of the fits.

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
        """The winners by cross-validation.

        Returns:
            For each factor, the candidate that ranks first overall.

        Examples:
            >>> ezd.select(ezd.read("examples/study"), within="condition").best
            {'condition': 'drift'}
        """
        return dict(self.overall.filter(rank=1)["factor", "model"].iter_rows())

    def brief(self) -> pl.DataFrame:
        above_best = (pl.col(CRITERIA) - pl.col(CRITERIA).min().over("factor")).name.prefix("Δ ")
        return self.overall.select("factor", "rank", "model", above_best)


def select(
    trials: Trials,
    method: str | None = None,
    *,
    within: Names = None,
    between: Names = None,
    candidates: Sequence[str] | None = None,
    repeats: int = DEFAULT_REPEATS,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **options: Any,
) -> Selection:
    """Rank candidates by repeated split-half cross-validation, and by AIC and BIC.

    A candidate lets some parameters vary with a factor, and ties the others.

    Args:
        trials: The result of `read`.
        method: "ez", "simple", "full" or "regularized", with the default of `fit`.
        within: Conditions that each subject did. If no factor is named, all conditions are tried.
        between: Columns that put subjects into groups.
        candidates: Sets of parameters, such as "drift+boundary" or "none". By default, they are all
            combinations of the free main parameters, which is eight for the diffusion model. With
            more than five such parameters, you must name the candidates.
        repeats: The number of random splits, at most 1,000.
        seed: The seed of those splits.
        jobs: The number of cores to use; by default, all.
        **options: What to fit, as in `fit`. `model` is "ddm" or your own subclass of `Model`.
            The name of any parameter takes a number or a formula, which then holds in every
            candidate. `scale` is the within-trial noise of such a number. `objective` is
            "likelihood" or "quantile". `pool_errors` takes EZ's RT mean and variance from errors too.

    Returns:
        A `Selection`. Its table has `factor`, `subject`, `model` (the candidate), `cv_error`, `aic`,
            `bic`, `rank`, `rank_aic`, `rank_bic` and `method`.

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
    model_options = ModelOptions.of({"method": method, **options})
    spec = model_options.spec(trials.sample, jobs)
    method = spec.estimator.name
    if not spec.estimator.can_tie:
        raise InputError(
            "cannot_tie",
            "{method} cannot tie parameters. Use {--method ez}, or {--method simple} with {--upper}.",
            method=method,
        )
    trials, _ = with_conditions(trials, factors.as_list(within))
    trials = with_deadlines_by(trials, factors.as_list(between))
    trials, spec = preparation.prepare(trials, spec, by_trial=False)
    spec = replace(spec, intervals=False)
    tried = _factors_to_try(trials, within, between)
    to_rank = find_candidates(candidates, spec)
    scores = {}
    for name in tried.within:
        scores[name] = score_within(trials.sample, spec, name, to_rank, repeats=repeats, seed=seed)
    for name in tried.between:
        scores[name] = score_between(trials, spec, name, to_rank, repeats=repeats, seed=seed)
    tables = {name: ranking.ranked(name, to_rank, scores[name]) for name in scores}
    verdicts = [ranking.verdict(name, tables[name], len(scores[name].included)) for name in scores]
    splits = Message(
        "splits",
        "Method {method}; {repeats} random splits (seed {seed}).",
        method=method,
        repeats=repeats,
        seed=seed,
    )
    table = pl.concat(tables.values()).sort(pl.col("subject") != OVERALL, maintain_order=True)
    return Selection(
        table=table.with_columns(method=pl.lit(method)),
        notes=(*verdicts, *model_options.notes(spec, trials.sample), splits),
        warnings=_warnings(scores),
        inputs=trials.inputs,
    )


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
