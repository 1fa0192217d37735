"""The nonparametric bootstrap, for any estimator."""

from dataclasses import replace

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError, require_whole
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.base.parallel import spread
from ezdiffusion.base.seeds import generator
from ezdiffusion.data.sample import Sample, sort_by_cell
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, Interval
from ezdiffusion.estimation.estimator import Spec

MOST_DRAWS = 100_000_000  # resamples × cells, all of which are held for their percentiles


def strata(sample: Sample) -> tuple[Ints, Ints, Ints]:
    """An order that sorts trials by stratum; in that order, each one's stratum's start and size."""
    order, offsets = sort_by_cell(sample.strata(), 3 * len(sample))
    sizes = np.diff(offsets)
    return order, np.repeat(offsets[:-1], sizes), np.repeat(sizes, sizes)


def with_bootstrap(
    sample: Sample, spec: Spec, fitted: Estimates, resamples: int, seed: int
) -> Estimates:
    """Replace the intervals by percentiles over trials redrawn within each cell."""
    require_whole(Option("bootstrap"), resamples, 20)
    if resamples * max(len(sample), 100) > MOST_DRAWS:
        raise InputError(f"--bootstrap {resamples:,} is too many for this study; 2,000 is plenty.")
    order, starts, sizes = strata(sample)
    quick = replace(spec, intervals=False, jobs=1)
    names = list(fitted.intervals)

    def refit(replicate: int) -> Floats:
        drawn = starts + (generator(seed, replicate).random(len(order)) * sizes).astype(np.int64)
        values = quick.estimate(sample.take(order[drawn], sample.offsets)).values
        return np.array([values[name] for name in names])

    draws = np.array(list(spread(refit, range(resamples), spec.jobs, "Resampling")))
    solved = np.isfinite(draws).mean(axis=0)
    usable = (solved > 0.5) & np.isfinite([fitted.values[name] for name in names])
    draws = np.where(usable, draws, 0)
    ends = np.nanquantile(draws, [0.025, 0.975], axis=0)
    spreads = np.where(usable, [np.nanstd(draws, axis=0, ddof=1), *ends], np.nan)
    note = Message(
        "bootstrap",
        "The cells' intervals are percentiles of {resamples:,} bootstrap resamples (seed {seed}).",
        resamples=resamples,
        seed=seed,
    )
    unstable = (solved.min(axis=0) < 0.95) & fitted.has_estimate
    return replace(
        fitted,
        intervals={name: Interval(*spreads[:, i]) for i, name in enumerate(names)},
        flags=fitted.flags | {flags.UNSTABLE: unstable},
        notes=(*fitted.notes, note),
    )
