"""The nonparametric bootstrap, for any estimator."""

from dataclasses import replace

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, require_whole
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.base.seeds import generator
from ezdiffusion.data.sample import STIMULUS_CLASSES, Sample, sort_by_cell
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, Interval
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.methods import require_subjects_apart

LEAST_RESAMPLES = 20
MOST_DRAWS = 100_000_000  # limits resamples × cells, since all those estimates stay in memory
MOST_RESAMPLES = 1_000_000
# A cell gets an interval if over half of the resamples give an estimate, and a flag if under 95% do.
ENOUGH_FOR_INTERVAL = 0.5
ENOUGH_FOR_NO_FLAG = 0.95


def with_bootstrap(
    sample: Sample, spec: Spec, fitted: Estimates, resamples: int, seed: int
) -> Estimates:
    """Replace the intervals by percentiles over trials redrawn within each cell."""
    require_subjects_apart(spec.estimator)
    require_whole(Option("bootstrap"), resamples, LEAST_RESAMPLES)
    if resamples > MOST_RESAMPLES or resamples * len(sample) > MOST_DRAWS:
        raise InputError(
            "too_many_resamples",
            "{given} is too many for this study; 2,000 is plenty.",
            given=Setting(bootstrap=resamples),
        )
    names = fitted.estimated
    draws = _resampled_estimates(sample, spec, names, resamples, seed)
    solved = np.isfinite(draws).mean(axis=0)
    usable = (solved > ENOUGH_FOR_INTERVAL) & np.isfinite([fitted.values[name] for name in names])
    draws = np.where(usable, draws, 0)  # NumPy would warn of a cell with nothing but NaN
    errors = np.where(usable, np.nanstd(draws, axis=0, ddof=1), np.nan)
    lower, upper = np.where(usable, np.nanquantile(draws, [0.025, 0.975], axis=0), np.nan)
    note = Message(
        "bootstrap",
        "The cells' intervals are percentiles of {resamples:,} bootstrap resamples (seed {seed}).",
        resamples=resamples,
        seed=seed,
    )
    unstable = (solved.min(axis=0) < ENOUGH_FOR_NO_FLAG) & fitted.has_estimate
    return replace(
        fitted,
        intervals={name: Interval(errors[k], lower[k], upper[k]) for k, name in enumerate(names)},
        flags=fitted.flags | {flags.UNSTABLE: unstable},
        notes=(*fitted.notes, note),
    )


def _resampled_estimates(
    sample: Sample, spec: Spec, names: list[str], resamples: int, seed: int
) -> Floats:
    """The estimates from each resample, as an array of resamples by parameters by cells.

    Each trial is replaced by one from its own stratum (the same cell and stimulus), so that a cell
    keeps its number of trials of each stimulus.
    """
    trials = sample.all_trials
    order, offsets = sort_by_cell(trials.strata(), STIMULUS_CLASSES * len(sample))
    sizes = np.diff(offsets)
    stratum_start = np.repeat(offsets[:-1], sizes)
    stratum_size = np.repeat(sizes, sizes)
    without_intervals = replace(spec, intervals=False, jobs=1)

    def refit(resample: int) -> Floats:
        uniform = generator(seed, resample).random(len(order))
        drawn = order[stratum_start + (uniform * stratum_size).astype(np.int64)]
        values = without_intervals.estimate(
            trials.take(drawn, trials.offsets).timeouts_apart()
        ).values
        return np.array([values[name] for name in names])

    return np.array(list(map_on_threads(refit, range(resamples), spec.jobs, "Resampling")))
