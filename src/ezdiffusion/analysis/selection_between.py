"""Scoring the candidates for a factor between subjects.

People differ in every parameter, so cross-validation splits the subjects, and not their trials.
A candidate gives each group its own mean for some parameters. For the other parameters, all groups
share one mean.
"""

import numpy as np

from ezdiffusion.analysis import factors, halves
from ezdiffusion.analysis.averaging import Averaging
from ezdiffusion.analysis.candidates import Candidate
from ezdiffusion.analysis.ranking import CRITERIA, OVERALL, Scores
from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError, require_whole
from ezdiffusion.base.messages import Option
from ezdiffusion.base.seeds import generator
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import Labels
from ezdiffusion.estimation.estimator import Spec

LEAST_IN_GROUP = 4
# With few subjects, the error varies a lot from split to split. Splitting the subjects needs no new
# fit, so each repeat can make several.
SPLITS_PER_REPEAT = 10


def score_between(
    trials: Trials, spec: Spec, factor: str, candidates: list[Candidate], *, repeats: int, seed: int
) -> Scores:
    """The overall criteria, from each subject's mean estimates."""
    require_whole(Option("repeats"), repeats, 1, halves.MOST_REPEATS)
    sample = trials.sample
    names = sample.cells["subject"].unique(maintain_order=True)
    group_names = factors.of_subjects(trials, factor, names.to_list())
    labels = Labels.of(group_names)
    subject = sample.group_cells(["subject"])
    estimates = factors.comparable(sample, spec.estimate(sample))
    usable = np.isfinite(list(estimates.values())).all(axis=0) & ~labels.missing()[subject]
    averaging = Averaging.of(sample, [], usable, labels.codes.astype(np.int64)[subject])
    means = {name: averaging.means(x, subject, len(names)) for name, x in estimates.items()}
    is_included = np.asarray(np.isfinite(list(means.values())).all(axis=0))

    _, group = np.unique(group_names.filter(is_included).to_list(), return_inverse=True)
    sizes = np.bincount(group)
    if len(sizes) < 2 or sizes.min() < LEAST_IN_GROUP:
        raise InputError(
            "groups_too_small",
            "Splitting the subjects takes two groups of {factor}, with {least} in each.",
            least=LEAST_IN_GROUP,
            factor=factor,
        )
    splits = [
        halves.random_halves(group, generator(seed, repeat)) == 1
        for repeat in range(SPLITS_PER_REPEAT * repeats)
    ]
    means = {name: x[is_included] for name, x in means.items()}
    included = names.filter(is_included).to_list()
    return Scores(
        subjects=[OVERALL],
        criteria=_criteria(means, group, splits, candidates),
        included=included,
        left_out=names.filter(~is_included).to_list(),
        warnings=averaging.warnings(included),
    )


def _criteria(
    means: dict[str, Floats], group: Ints, splits: list[Mask], candidates: list[Candidate]
) -> dict[str, Floats]:
    """For each criterion, an array with one row and a column for each candidate.

    A candidate's score is the sum of its scores for the separate parameters.
    """
    totals = {criterion: np.zeros((1, len(candidates))) for criterion in CRITERIA}
    one_group = np.zeros_like(group)
    for parameter, values in means.items():
        variance = _variance_within_groups(values, group)
        if variance == 0:
            continue  # All subjects are alike in this parameter, which favours no candidate.
        if_varying = _criteria_of_means(values, group, splits, variance)
        if_tied = _criteria_of_means(values, one_group, splits, variance)
        varies = [parameter in candidate for candidate in candidates]
        for criterion in CRITERIA:
            totals[criterion] += np.where(varies, if_varying[criterion], if_tied[criterion])
    return totals


def _criteria_of_means(
    values: Floats, group: Ints, splits: list[Mask], variance: float
) -> dict[str, float]:
    """The criteria for normally distributed values that have one mean for each `group`."""
    errors = [
        _squared_error(values, group, train=half, test=~half)
        + _squared_error(values, group, train=~half, test=half)
        for half in splits
    ]
    subjects = len(values)
    groups = group.max() + 1
    deviance = subjects * np.log(_residual_sum_of_squares(values, group) / subjects)
    return {
        "cv_error": float(np.mean(errors) / variance),
        "aic": deviance + 2 * groups,
        "bic": deviance + groups * np.log(subjects),
    }


def _variance_within_groups(values: Floats, group: Ints) -> float:
    groups = int(group.max()) + 1
    return _residual_sum_of_squares(values, group) / (len(values) - groups)


def _residual_sum_of_squares(values: Floats, group: Ints) -> float:
    everyone = np.ones(len(values), bool)
    return _squared_error(values, group, train=everyone, test=everyone)


def _squared_error(values: Floats, group: Ints, *, train: Mask, test: Mask) -> float:
    """How far the `test` subjects lie from the group means of the `train` subjects."""
    means = np.bincount(group[train], weights=values[train]) / np.bincount(group[train])
    return float(((values[test] - means[group[test]]) ** 2).sum())
