"""The three summaries of a cell that EZ works from."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Moments, Sample
from ezdiffusion.engine.wiener.equations import off_the_edge
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.flags import Flag

EZ_PARAMETERS = ("drift", "boundary", "nondecision")
ERRORS, CORRECT = range(2)  # the classes of trials in `Sample.summary`


class Summaries(NamedTuple):
    """What EZ needs of each cell.

    Attributes:
        accuracy: The proportion of correct responses.
        mean: The mean RT.
        variance: The variance of RT.
        trials: The number of trials.
        timed: The number of trials behind the mean and the variance, usually the correct ones.
    """

    accuracy: Floats
    mean: Floats
    variance: Floats
    trials: Floats
    timed: Floats

    @property
    def usable_accuracy(self) -> Floats:
        """Accuracy, with half a trial's correction where it is 0 or 1."""
        return off_the_edge(self.accuracy, self.trials)

    @property
    def usable_variance(self) -> Floats:
        """The variance, with NaN where it is zero, so that such a cell gets no estimate."""
        return np.where(self.variance > 0, self.variance, np.nan)

    def at(self, cells: Ints) -> "Summaries":
        """The summaries of some cells, as arrays with the shape of `cells`."""
        return Summaries._make(values[cells] for values in self)

    def flags_with(self, nondecision: Floats) -> dict[Flag, Mask]:
        """The flags that every EZ method raises, given its estimates of non-decision time."""
        return {
            flags.TOO_FEW: self.timed < flags.FEW_CORRECT,
            flags.NO_VARIANCE: self.variance == 0,
            flags.NEGATIVE: nondecision < 0,
        }


def of_class(moments: Moments, which: int) -> Moments:
    """Each cell's moments for one class of its trials."""
    return Moments._make(values[:, which] for values in moments)


def summarise(sample: Sample, pool_errors: bool = False) -> Summaries:
    """Each cell's summaries. RTs are those of correct responses, unless errors are pooled in."""
    trials = sample.sizes.astype(float)
    timed = of_class(sample.summary, CORRECT)
    accuracy = timed.n / np.where(trials > 0, trials, np.nan)
    if pool_errors:
        one_class = np.zeros_like(sample.correct)
        timed = of_class(sample.moments(one_class, count=1), which=0)
    return Summaries(accuracy, timed.mean, timed.variance, trials, timed.n)
