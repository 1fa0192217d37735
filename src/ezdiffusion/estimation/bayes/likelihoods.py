"""The two likelihoods of a hierarchical model. All that differs between them is declared here."""

from collections.abc import Collection
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Design
from ezdiffusion.engine.kernels import EXACT, NO_MODEL
from ezdiffusion.engine.likelihood import RUN_COLUMNS, Data
from ezdiffusion.engine.wiener.moments import cumulants
from ezdiffusion.engine.wiener.summary import SHAPE_STEP, SUMMARY_SIZE
from ezdiffusion.engine.wiener.truncated_moments import whole_moments
from ezdiffusion.engine.wiener.truncated_summary import ORDERS
from ezdiffusion.estimation.estimator import Estimator
from ezdiffusion.estimation.ez.edges import edges_of
from ezdiffusion.estimation.ez.estimators import PlainEZ
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.estimation.likelihood.estimators import Simple
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.searching import bound_model
from ezdiffusion.models.declaration import varies_with_time
from ezdiffusion.models.model import Model

HIGHEST_LOG_ODDS = 150  # the largest drift × boundary in `shape_table`
# With more cells or trials than these, a gradient is so slow that parallel chains save time.
MANY_CELLS = 500
MANY_TRIALS = 8000
# For moving boundaries, this takes half the time of an exact solution. With less, the gradient would
# stray so far from the density that the sampler's steps were refused.
EFFORT_OF_SOLVER = 0.7

# The compiled functions take both summaries and trials. A likelihood passes one of these
# placeholders for the kind that it does not use.
NO_SUMMARIES = np.zeros((0, SUMMARY_SIZE))
NO_TRIALS = Data(
    rt=np.ones(1),
    counts=np.ones(1),
    of_guess=np.ones(1),
    runs=np.zeros((1, RUN_COLUMNS), np.int64),
    binned=False,
    has_window=False,
    effort=EXACT,
    model=NO_MODEL,
)


class Observed(NamedTuple):
    """The data, in the order in which the compiled functions take them. See also `shape_table`."""

    trials: Data
    summaries: Floats
    shapes: Floats


class Likelihood:
    """How a subject's data depend on their parameters.

    Attributes:
        name: Its name for `--likelihood`.
        estimator: The method that fits one subject in the same way. It says which models and
            parameters are allowed, and which parameters are fixed by default.
        remedy: What most often helps if the sampler does not converge.
    """

    name: ClassVar[str]
    estimator: ClassVar[Estimator]
    remedy: ClassVar[Message | Setting]

    def observed(self, sample: Sample, design: Design, mirrored: Mask) -> Observed:
        """The data, given the `mirrored` trials."""
        raise NotImplementedError

    def bind(self, observed: Observed, model: type[Model], fixed: Collection[str]) -> Observed:
        """Add the addresses of the model's compiled functions, valid only in this process."""
        return observed

    def is_slow(self, sample: Sample) -> bool:
        """Whether chains should run in parallel.

        Between gradients each chain runs Python code, which only one thread can do at a time. So
        threads save time only if a gradient is slow.
        """
        return len(sample) > MANY_CELLS


class OfSummaries(Likelihood):
    """Each cell's accuracy, RT mean and RT variance."""

    name = "summary"
    estimator = PlainEZ()
    remedy = Message("try_cutoff", "reading the trials with a lower {--max-rt}")

    def observed(self, sample: Sample, design: Design, mirrored: Mask) -> Observed:
        cells = summarise(sample)
        with np.errstate(divide="ignore"):
            log_variance = np.log(cells.variance)
        summaries = np.column_stack([cells.trials, cells.timed, cells.mean, log_variance])
        edges = edges_of(sample, cells)
        if edges is None:
            return Observed(NO_TRIALS, summaries, shape_table())
        # The order of these columns is declared in `engine.wiener.truncated_summary`.
        columns = [summaries, edges.fastest, edges.latest_cut]
        for of_one_end in zip(edges.ends, edges.earliest_ends, edges.weights, strict=True):
            columns += of_one_end
        return Observed(NO_TRIALS, np.column_stack(columns), moment_table())


class OfTrials(Likelihood):
    """Every trial's exact density."""

    name = "trials"
    estimator = Simple()
    remedy = Setting(nondecision_range="~ 1")

    def observed(self, sample: Sample, design: Design, mirrored: Mask) -> Observed:
        trials, _ = pack(sample, design, mirrored, binned=False)
        return Observed(trials, NO_SUMMARIES, shape_table())

    def bind(self, observed: Observed, model: type[Model], fixed: Collection[str]) -> Observed:
        effort = EFFORT_OF_SOLVER if varies_with_time(model) else EXACT
        trials = observed.trials._replace(model=bound_model(model, fixed), effort=effort)
        return observed._replace(trials=trials)

    def is_slow(self, sample: Sample) -> bool:
        return len(sample) > MANY_CELLS or len(sample.rt) > MANY_TRIALS


LIKELIHOODS = {likelihood.name: likelihood for likelihood in (OfSummaries(), OfTrials())}


@cache
def shape_table() -> Floats:
    """Decision time's mean, log variance, skew and kurtosis at a boundary of 1, with their slopes."""
    log_odds = np.arange(0, HIGHEST_LOG_ODDS, SHAPE_STEP)
    k1, k2, k3, k4, k5 = cumulants(log_odds, boundary=1, orders=5)
    values = [k1, np.log(k2), k3 / k2**1.5, k4 / k2**2]
    # The slope of each cumulant is minus the log odds times the next cumulant.
    factors = [k2, k3 / k2, (k4 - 1.5 * k3**2 / k2) / k2**1.5, (k5 - 2 * k4 * k3 / k2) / k2**2]
    return np.array([values, -log_odds * np.array(factors)]).T.copy()


@cache
def moment_table() -> Floats:
    """What takes the place of `shape_table` for truncated RTs: the moments, with their slopes."""
    log_odds = np.arange(0, HIGHEST_LOG_ODDS, SHAPE_STEP)
    moments = whole_moments(log_odds, start=0.5, orders=ORDERS + 1)[1:]
    slopes = -log_odds * (moments[1:] - moments[:-1] * moments[0])
    return np.array([moments[:-1], slopes]).T.copy()
