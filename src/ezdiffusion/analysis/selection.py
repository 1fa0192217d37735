"""`select`: which parameters does an effect need?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.analysis import factors, halves
from ezdiffusion.analysis.averaging import Averaging
from ezdiffusion.analysis.factors import Names
from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Option, count, listing
from ezdiffusion.base.parallel import progress
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED, generator
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.data.values import Labels
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.reading.columns import subject_values, with_conditions

CRITERIA = ("cv_error", "aic", "bic")
OVERALL = "overall"
MARGIN = 2.0  # a parameter must lower the prediction error by this much to earn its place
Candidate = tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Selection(Result):
    """One row for each factor, subject and model, the overall rows first.

    A model is named by the parameters that vary with the factor. `rank` goes by cross-validation.
    All criteria are on the scale of a deviance, and lower is better.
    """

    @property
    def overall(self) -> pl.DataFrame:
        return self.table.filter(subject=OVERALL)

    @property
    def best(self) -> dict[str, str]:
        """For each factor, the model that ranks first overall."""
        return dict(self.overall.filter(rank=1)["factor", "model"].iter_rows())

    def brief(self) -> pl.DataFrame:
        above_best = (pl.col(CRITERIA) - pl.col(CRITERIA).min().over("factor")).name.prefix("Δ ")
        return self.overall.select("factor", "rank", "model", above_best)


def select(
    trials: Trials,
    method: str = "ez",
    *,
    within: Names = None,
    between: Names = None,
    candidates: Sequence[str] | None = None,
    repeats: int = 10,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **model: Any,
) -> Selection:
    """Rank models by repeated split-half cross-validation, and by AIC and BIC.

    Args:
        trials: The result of `read`.
        method: Any but ez2. Other keywords are those of `fit`.
        within: Conditions that each subject did. If no factor is named, all conditions are tried.
        between: Columns that put subjects into groups.
        candidates: Models such as "drift+boundary" or "none"; by default, all eight.
        repeats: The number of random splits.
    """
    require_trials(trials)
    spec = ModelOptions.of({"method": method, **model}).spec(jobs)
    if not spec.estimator.can_tie:
        raise InputError(
            "cannot_tie",
            "{method} cannot tie parameters. Use {--method ez}, or {--method simple} with {--upper}.",
            method=method,
        )
    trials = with_conditions(trials, factors.as_list(within))[0]
    trials, spec = preparation.prepare(trials, spec, False)
    inner, outer = factors.resolve(trials, trials.sample.cells, within, between)
    if not (inner or outer):
        raise InputError("Name the factor, with --within or --between.")
    spec, models = replace(spec, intervals=False), _candidates(candidates, spec)
    tables, notes, warnings = [], [], []
    for factor in (*inner, *outer):
        if factor in inner:
            names, scores, averaging = _within(trials.sample, spec, factor, models, repeats, seed)
            kept = np.asarray(~np.isnan(scores).any(axis=(0, 1)))
            scores = np.dstack([scores[..., kept].sum(axis=-1), scores[..., kept]])
            rows = [OVERALL, *names.filter(kept)]
            if lacking := averaging.incomplete(rows[1:]):
                warnings.append(
                    f"{averaging.name(lacking)} For {factor}, they are judged on their other cells."
                )
        else:
            names, kept, scores, averaging = _between(trials, spec, factor, models, repeats, seed)
            rows = [OVERALL]
            warnings += averaging.warnings(names.filter(kept).to_list())
        if not kept.any():
            raise InputError(
                f"No subject has enough trials in two levels of {factor} to split them."
            )
        if not kept.all():
            warnings.append(
                f"Left out for {factor}, with too few trials or levels: "
                f"{listing(names.filter(~kept))}."
            )
        tables.append(_ranked(factor, rows, models, scores))
        notes.append(_verdict(tables[-1], int(kept.sum())))
    table = pl.concat(tables).sort(pl.col("subject") != OVERALL, maintain_order=True)
    notes.append(f"Method {method}; {repeats} random splits (seed {seed}).")
    return Selection(
        table=table.with_columns(method=pl.lit(method)),
        notes=tuple(notes),
        warnings=tuple(warnings),
        inputs=trials.inputs,
    )


def _candidates(given: Sequence[str] | None, spec: Spec) -> list[Candidate]:
    open_ = [
        name
        for name in spec.estimator.parameters(spec.table)
        if spec.table[name].is_tested and name not in spec.parameters
    ]
    if not given:
        core = [name for name in spec.table.with_role("main") if name in open_]
        return [x for size in range(len(core) + 1) for x in combinations(core, size)]
    models = [re.findall(r"\w+", text) for text in factors.as_list(given)]
    for name in (name for names in models for name in names):
        require_choice(
            Option("candidates"),
            name,
            ["none", *open_],
        )
    return list(dict.fromkeys(tuple(x for x in open_ if x in names) for names in models))


def _within(
    sample: Sample, spec: Spec, factor: str, models: list[Candidate], repeats: int, seed: int
) -> tuple[pl.Series, Floats, Averaging]:
    """The subjects, their scores (criteria by models by subjects), and the cells that they lack.

    Parameters are tied only within each level of the other conditions, so a missing cell cannot
    pass for an effect.
    """
    others = [name for name in sample.conditions if name != factor]
    others = [x for x in others if not _determines(sample, x, factor)]
    tied = {*spec.table.with_role("main"), *(name for model in models for name in model)} - {
        *spec.parameters
    }
    specs = [
        replace(
            spec,
            parameters={
                **spec.parameters,
                **{x: sample.conditions if x in model else others for x in tied},
            },
        )
        for model in models
    ]
    fits = [x.estimate(sample).statistics for x in progress(specs, len(specs), "Fitting")]
    errors = []
    for batch in halves.split(sample, repeats, seed):
        other_half = np.arange(len(batch)).reshape(-1, 2, len(sample))[:, ::-1].ravel()
        each = [
            x.estimator.prediction_error(batch, x.estimate(batch), other_half, x) for x in specs
        ]
        errors.append(np.reshape(each, (len(models), -1, len(sample))))
    # A cell counts where every model could be fitted to it, so that all face the same data.
    by_half = np.concatenate(errors, axis=1)
    scored = ~np.isnan(by_half).any(axis=0)
    cv = np.where(scored, by_half, 0).sum(axis=1) / repeats
    scores = np.array([cv, *([x[name] for x in fits] for name in CRITERIA[1:])])
    usable, subject = (
        scored.any(axis=0) & ~np.isnan(scores).any(axis=(0, 1)),
        sample.group_cells(["subject"]),
    )
    totals = np.apply_along_axis(lambda x: np.bincount(subject, np.where(usable, x, 0)), -1, scores)
    levels = np.unique(np.column_stack([subject, sample.group_cells([factor])])[usable], axis=0)[
        :, 0
    ]
    totals[..., np.bincount(levels, minlength=totals.shape[-1]) < 2] = np.nan
    averaging = Averaging.of(sample, [factor], usable, np.zeros(len(sample), np.int64))
    return sample.cells["subject"].unique(maintain_order=True), totals, averaging


def _determines(sample: Sample, condition: str, factor: str) -> bool:
    """Whether a condition is nested in the factor, so that varying with it is varying with both."""
    return sample.cells.select(condition, factor).n_unique() == sample.cells[condition].n_unique()


def _between(
    trials: Trials, spec: Spec, factor: str, models: list[Candidate], repeats: int, seed: int
) -> tuple[pl.Series, Any, Floats, Averaging]:
    """People differ in every parameter, so it is subjects that are split, and group means that are tied."""
    sample, known = trials.sample, subject_values(trials, factor)
    names, subject = (
        sample.cells["subject"].unique(maintain_order=True),
        sample.group_cells(["subject"]),
    )
    values = factors.comparable(sample, spec.estimate(sample))
    labels = Labels.of(pl.Series([known.get(x) for x in names], dtype=pl.String))
    usable = np.isfinite(list(values.values())).all(axis=0) & ~labels.missing()[subject]
    averaging = Averaging.of(sample, [], usable, labels.codes.astype(np.int64)[subject])
    means = np.array([averaging.means(x, subject, len(names)) for x in values.values()])
    kept = np.isfinite(means).all(axis=0)
    group = np.unique([known[x] for x in names.filter(kept)], return_inverse=True)[1]
    if len(sizes := np.bincount(group)) < 2 or sizes.min() < 4:
        raise InputError(f"Splitting the subjects takes two groups of {factor}, with four in each.")
    splits = []
    for repeat in range(10 * repeats):  # they cost nothing, and subjects are few
        splits.append(np.empty(len(group), bool))
        splits[-1][np.argsort(group + generator(seed, repeat).random(len(group)))] = (
            np.arange(len(group)) % 2
        )
    each = {
        name: [_group_scores(x[kept], group * varies, group, splits) for varies in (0, 1)]
        for name, x in zip(values, means, strict=True)
    }
    totals = [
        np.sum([scores[name in model] for name, scores in each.items()], axis=0) for model in models
    ]
    return names, kept, np.array(totals).T[..., None], averaging


def _group_scores(x: Floats, level: Ints, group: Ints, splits: list[Any]) -> list[float]:
    """The criteria for normal values with a mean for each level."""

    def squares(means_of: Ints, train: Any, test: Any) -> float:
        means = np.bincount(means_of[train], x[train]) / np.bincount(means_of[train])
        return float(((x[test] - means[means_of[test]]) ** 2).sum())

    n, everyone, size = len(x), slice(None), level.max() + 1
    variance = squares(group, everyone, everyone) / (n - group.max() - 1)
    if variance == 0:  # all subjects are alike, which tells nothing
        return [0.0] * len(CRITERIA)
    cv = (
        np.mean([squares(level, half, ~half) + squares(level, ~half, half) for half in splits])
        / variance
    )
    deviance = n * np.log(squares(level, everyone, everyone) / n)
    return [float(cv), deviance + 2 * size, deviance + size * np.log(n)]


def _ranked(
    factor: str, subjects: list[str], models: list[Candidate], scores: Floats
) -> pl.DataFrame:
    margins = MARGIN * np.array([len(model) for model in models])[:, None]
    keys = {"rank": scores[0] + margins, "rank_aic": scores[1], "rank_bic": scores[2]}
    ranks = {name: x.argsort(axis=0, kind="stable").argsort(axis=0) + 1 for name, x in keys.items()}
    columns = {
        "factor": factor,
        "subject": [name for name in subjects for _ in models],
        "model": ["+".join(model) or "none" for model in models] * len(subjects),
        **{
            name: x.T.ravel()
            for name, x in (dict(zip(CRITERIA, scores, strict=True)) | ranks).items()
        },
    }
    return pl.DataFrame(columns).sort(pl.int_range(pl.len()) // len(models), "rank")


def _verdict(table: pl.DataFrame, subjects: int) -> str:
    overall = table.filter(subject=OVERALL)
    best, by_aic, by_bic = (overall.sort(x)["model"][0] for x in ("rank", "rank_aic", "rank_bic"))
    text = (
        f"For {table['factor'][0]}, cross-validation picks '{best}', AIC '{by_aic}' and BIC "
        f"'{by_bic}'"
    )
    agreeing = table.filter(model=best, rank=1).height - 1
    if table.height == overall.height:
        return f"{text}, from {count(subjects, 'subject')}."
    return f"{text}. '{best}' ranks first for {agreeing} of {count(subjects, 'subject')}."
