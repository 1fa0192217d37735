"""Split-half reliability: how well estimates from random halves of the trials agree."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ezdiffusion.analysis import factors, halves
from ezdiffusion.analysis.scores import LEAST_SUBJECTS
from ezdiffusion.analysis.statistics import fisher_interval
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.methods import require_subjects_apart
from ezdiffusion.estimation.options import ModelOptions

ALMOST_ONE = 1 - 1e-15  # A correlation is kept within this, so that its Fisher's z is finite.


class SplitHalves(NamedTuple):
    """Estimates from random halves of the trials.

    Attributes:
        sample: All of the trials, in the cells that were estimated.
        estimates: For each free parameter, its values at s = 1 by repeat, half and cell.
        toward_correct: The same, but with drift toward the correct response in every cell.
        spec: What was fitted.
    """

    sample: Sample
    estimates: dict[str, Floats]
    toward_correct: dict[str, Floats]
    spec: Spec


class Agreement(NamedTuple):
    """How the two halves agree over subjects. Each array has an entry for each repeat."""

    covariance: Floats
    correlation: Floats
    subjects: Floats


def split_halves(
    trials: Trials, options: ModelOptions, *, repeats: int, seed: int, jobs: int | None = None
) -> SplitHalves:
    """Fit both halves of each of `repeats` random splits."""
    trials, spec = preparation.prepare(trials, options.spec(trials.sample, jobs))
    require_subjects_apart(spec.estimator)
    spec = replace(spec, intervals=False)
    sample = spec.estimator.in_own_cells(trials.sample)
    require_subjects(sample)
    estimates = []
    toward_correct = []
    for batch in halves.split(sample, repeats, seed):
        fitted = spec.estimate(batch)
        values = {
            name: fitted.values[name].reshape(-1, 2, len(sample)) for name in fitted.estimated
        }
        estimates.append(values)
        # The whole cell decides which way is correct, so that its halves cannot disagree on it.
        toward_correct.append(values | factors.comparable(sample, replace(fitted, values=values)))
    return SplitHalves(sample, _joined(estimates), _joined(toward_correct), spec)


def require_subjects(sample: Sample) -> None:
    """Refuse a sample with too few subjects for a correlation and its interval."""
    if sample.cells["subject"].n_unique() < LEAST_SUBJECTS:
        raise InputError(
            "too_few_subjects",
            "Differences between subjects take at least {least} of them to measure. "
            "Check {--subject}.",
            least=LEAST_SUBJECTS,
        )


def _joined(batches: list[dict[str, Floats]]) -> dict[str, Floats]:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


@np.errstate(invalid="ignore", divide="ignore")
def agreement(pairs: Floats) -> Agreement:
    """The covariance and the correlation between the two halves, over subjects.

    The axes of `pairs` are the repeat, the half and the subject. A subject is left out of a repeat
    if either half has no estimate.
    """
    has_both = np.isfinite(pairs).all(axis=1, keepdims=True)
    subjects = has_both.sum(axis=-1, keepdims=True)
    pairs = np.where(has_both, pairs, 0)
    deviations = np.where(has_both, pairs - pairs.sum(axis=-1, keepdims=True) / subjects, 0)
    scaled = deviations / np.sqrt(subjects - 1)
    covariance = scaled.prod(axis=1).sum(axis=-1)
    variances = (scaled**2).sum(axis=-1)
    return Agreement(
        covariance=covariance,
        correlation=covariance / np.sqrt(variances.prod(axis=1)),
        subjects=subjects.ravel(),
    )


@np.errstate(invalid="ignore", divide="ignore")
def measures(pairs: Floats) -> dict[str, float]:
    """The numbers in one row of the table, from values by repeat, half and subject."""
    repeats = agreement(pairs)
    subjects = round(repeats.subjects.mean())
    r = math.nan
    if subjects >= LEAST_SUBJECTS:
        # Two subjects always correlate perfectly, and such a repeat would swamp the others.
        r = mean_correlation(repeats.correlation[repeats.subjects > 2])
    lower, upper = fisher_interval(r, subjects)
    return {
        "n_subjects": subjects,
        "r": r,
        "reliability": _spearman_brown(r),
        "reliability_lower": _spearman_brown(lower),
        "reliability_upper": _spearman_brown(upper),
    }


def mean_correlation(correlations: Floats) -> float:
    """The mean, taken as Fisher's z, of the correlations that are not missing."""
    known = correlations[np.isfinite(correlations)]
    if not len(known):
        return math.nan
    return float(np.tanh(np.arctanh(np.clip(known, -ALMOST_ONE, ALMOST_ONE)).mean()))


def _spearman_brown(r: float) -> float:
    """The reliability of a test twice as long. A result below −1 is replaced by −1."""
    if r < -1 / 3:
        return -1.0
    return float(2 * r / (1 + r))
