"""EZ with a biased start: each stimulus has its own drift and non-decision time.

Each of two cells gives accuracy, RT mean and RT variance. For any start, a cell's accuracy fixes
drift × boundary, and then its variance fixes the boundary. The start is where the two cells agree.
Arrays have the stimulus (lower, upper) on their first axis, and face its correct response.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import listing
from ezdiffusion.data.sample import Sample
from ezdiffusion.design import coding
from ezdiffusion.engine.wiener.equations import off_the_edge
from ezdiffusion.engine.wiener.moments import (
    cumulants,
    expit,
    logit,
    summary_covariance,
    upper_logit,
)
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, wald
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.summaries import Summaries, summarise

GRID = np.linspace(0.02, 0.98, 25)
NUDGE = 1e-5


def by_stimulus(sample: Sample) -> Sample:
    """The trials with a cell for each stimulus."""
    if sample.stimulus is None or (sample.stimulus < 0).any() or sample.stimulus.all():
        raise InputError(
            "ez2 needs to know each trial's stimulus, of two. Add --response and --stimulus."
        )
    if not any(map(sample.tells_stimulus, sample.conditions)):
        name = "stimulus_class" if "stimulus" in sample.conditions else "stimulus"
        labels = pl.Series(name, list(sample.responses) * len(sample))
        cells = sample.cells[np.arange(2 * len(sample)) // 2].with_columns(labels)
        sample = sample.regroup(2 * sample.cell + sample.stimulus, cells)
    return replace(sample, response_coded=True)


def estimate(sample: Sample, spec: Spec) -> Estimates:
    summaries, pairs = summarise(sample, spec.pool_errors), _pairs(sample)
    paired = Summaries(*(x[pairs] for x in summaries))
    with np.errstate(invalid="ignore", divide="ignore"):
        solution = solve(paired, spec.pool_errors)
        errors = (
            _standard_errors(solution, paired, spec.pool_errors)
            if spec.intervals
            else solution * np.nan
        )
    solution[0] *= -1  # toward the upper response
    values, intervals = {}, {}
    for name, rows in {
        "drift": [0, 1],
        "boundary": [4, 4],
        "nondecision": [2, 3],
        "start": [5, 5],
    }.items():
        values[name], error = np.full((2, len(sample)), np.nan)
        values[name][pairs], error[pairs] = solution[rows], errors[rows]
        intervals[name] = wald(spec.table[name], values[name], error)
    raised = {
        flags.TOO_FEW: summaries.timed < flags.FEW_CORRECT,
        flags.NO_VARIANCE: summaries.variance == 0,
        flags.NEGATIVE: values["nondecision"] < 0,
        flags.NO_SOLUTION: np.isnan(values["start"]),
    }
    note = coding.describe(sample, mirrored=False)
    return Estimates(spec.table, values, intervals, raised, notes=(note,), toward_upper=True)


def _pairs(sample: Sample) -> Ints:
    """The two cells of each subject and condition that has both stimuli."""
    telling = [name for name in sample.conditions if sample.tells_stimulus(name)]
    group = sample.group_cells([name for name in sample.cells.columns if name not in telling])
    cell, side = np.nonzero(sample.stimulus_counts)
    if len(np.unique(2 * group[cell] + side)) < len(cell):
        raise InputError(
            f"ez2 pairs one cell for each stimulus, but {listing(telling)} splits a stimulus into "
            "several. Leave it out of --by, or use --method simple with formulas."
        )
    pairs = np.full((2, group.max() + 1), -1)
    pairs[side, group[cell]] = cell
    return pairs[:, (pairs >= 0).all(axis=0)]


def solve(summaries: Summaries, pooled: bool = False) -> Floats:
    """Two drifts, two non-decision times, the boundary and the start (first axis)."""
    odds = logit(off_the_edge(summaries.accuracy, summaries.trials))
    log_variance = np.log(np.where(summaries.variance > 0, summaries.variance, np.nan))

    def fitted(start: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cell's drift × boundary, log boundary and first cumulant over boundary²."""
        w = np.stack([1 - start, start])
        product = _product(odds[:, None], w)
        kappa = _cumulants(product, w, pooled)[0]
        return product, (log_variance[:, None] - np.log(kappa[1])) / 4, kappa[0]

    def gap(start: Floats) -> Floats:
        return np.asarray(np.subtract(*fitted(start)[1]))

    # Of several solutions, take the least biased; then close in by false position (Illinois).
    gaps, pair = gap(GRID[:, None] + 0 * odds[0]), np.arange(odds.shape[1])
    distance = np.where(
        gaps[:-1] * gaps[1:] <= 0, np.abs(GRID[:-1] + GRID[1:] - 1)[:, None], np.inf
    )
    step = distance.argmin(axis=0)
    old, new = GRID[step], np.where(np.isfinite(distance.min(axis=0)), GRID[step + 1], np.nan)
    old_gap, new_gap = gaps[step, pair], gaps[step + 1, pair]
    for _ in range(40):
        if not (np.abs(new_gap) > 1e-14)[np.isfinite(new)].any():
            break
        guess = np.where(new_gap == old_gap, new, new - new_gap * (new - old) / (new_gap - old_gap))
        guess_gap = gap(guess[None])[0]
        crossed = guess_gap * new_gap < 0
        old, old_gap = np.where(crossed, new, old), np.where(crossed, new_gap, old_gap / 2)
        new, new_gap = guess, guess_gap
    product, log_boundary, mean = (x[:, 0] for x in fitted(new[None]))
    boundary = np.exp(log_boundary.mean(axis=0))
    return np.vstack([product / boundary, summaries.mean - mean * boundary**2, boundary, new])


def _product(odds: Floats, w: Floats) -> Floats:
    """The drift × boundary that gives these log odds; they rise smoothly with it."""
    x = odds - logit(w)
    for _ in range(30):
        here = upper_logit(x, 1, w)
        step = (odds - here) * NUDGE / (upper_logit(x + NUDGE, 1, w) - here)
        x = x + step
        if not (np.abs(step) > 1e-11).any():
            break
    return x


def _cumulants(product: Floats, w: Floats, pooled: bool) -> tuple[Floats, Floats]:
    """Four cumulants at a boundary of 1; and how the first two moments differ for errors."""
    correct = cumulants(product, 1, w)
    if not pooled:
        return correct, np.zeros_like(correct[:2])
    p = expit(upper_logit(product, 1, w))
    k1, k2, k3, k4 = np.stack([correct, cumulants(product, 1, 1 - w)], axis=1)
    d = k1 - (mean := p * k1[0] + (1 - p) * k1[1])
    central = [
        k2 + d**2,
        k3 + 3 * k2 * d + d**3,
        k4 + 3 * k2**2 + 4 * k3 * d + 6 * k2 * d**2 + d**4,
    ]
    m2, m3, m4 = (p * x[0] + (1 - p) * x[1] for x in central)
    return np.array([mean, m2, m3, m4 - 3 * m2**2]), np.array(
        [np.subtract(*x) for x in (k1, central[0])]
    )


def _standard_errors(solution: Floats, summaries: Summaries, pooled: bool) -> Floats:
    def predicted(x: Floats) -> Floats:
        w = np.stack([1 - x[5], x[5]])
        kappa = _cumulants(x[:2] * x[4], w, pooled)[0]
        parts = (
            upper_logit(x[:2], x[4], w),
            x[2:4] + kappa[0] * x[4] ** 2,
            np.log(kappa[1] * x[4] ** 4),
        )
        return np.stack(parts, axis=1).reshape(6, -1).T

    nudges = NUDGE * np.eye(6)[..., None]
    jacobian = np.stack(
        [predicted(solution + x) - predicted(solution - x) for x in nudges], axis=-1
    ) / (2 * NUDGE)
    boundary, start = solution[4:]
    kappa, differences = _cumulants(solution[:2] * boundary, np.stack([1 - start, start]), pooled)
    powers = boundary ** (2 * np.arange(1, 5)[:, None, None])
    accuracy = off_the_edge(summaries.accuracy, summaries.trials)
    each = summary_covariance(accuracy, kappa * powers, summaries.trials, summaries.timed)
    each[..., 0, 1] = each[..., 1, 0] = differences[0] * boundary**2 / summaries.trials
    each[..., 0, 2] = each[..., 2, 0] = differences[1] / kappa[1] / summaries.trials
    covariance = np.zeros((len(boundary), 6, 6))
    covariance[:, :3, :3], covariance[:, 3:, 3:] = each
    inverse = np.linalg.inv(
        np.where(np.abs(np.linalg.det(jacobian))[:, None, None] > 0, jacobian, np.eye(6))
    )
    return np.asarray(np.sqrt(((inverse @ covariance) * inverse).sum(axis=-1)).T)
