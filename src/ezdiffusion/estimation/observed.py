"""What each cell's trials show without any model: their accuracy and RTs, and what is odd in those."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.congruency import CONGRUENT, INCONGRUENT
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.ez.summaries import CORRECT, summarise
from ezdiffusion.estimation.flags import Flag


class Performance(NamedTuple):
    """Each cell's accuracy and RTs.

    With two responses, accuracy is a share of the responses, and the RTs are those of correct ones.
    In a go/no-go task, withheld trials count toward accuracy, and the RTs are of all responses.
    """

    n_correct: Ints
    accuracy: Floats
    rt_mean: Floats
    rt_variance: Floats


def performance(sample: Sample, pool_errors: bool = False) -> Performance:
    go_no_go = sample.window.go_no_go
    summaries = summarise(sample, pool_errors or go_no_go)
    if not go_no_go:
        n_correct = sample.summary.n[:, CORRECT].astype(np.int64)
        return Performance(n_correct, summaries.accuracy, summaries.mean, summaries.variance)
    trials = sample.all_trials
    n_correct = np.bincount(trials.cell[trials.correct], minlength=len(sample))
    return Performance(
        n_correct, share(n_correct, trials.sizes), summaries.mean, summaries.variance
    )


def share(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    """A proportion, or NaN where there is nothing to take it of."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def flags_of(sample: Sample, accuracy: Floats, has_right_answer: bool) -> dict[Flag, Mask]:
    if sample.window.go_no_go:
        return _go_no_go_flags(sample, accuracy)
    sizes = sample.sizes.astype(float)
    if sample.congruency:  # congruent trials often have no errors, but are not fitted by themselves
        shared = sample.cells_over_congruency
        sizes = np.bincount(shared, sizes)[shared]
        accuracy = share(np.bincount(shared, sample.summary.n[:, CORRECT])[shared], sizes)
    raised = flags.of_accuracy(accuracy, sizes)
    if not has_right_answer:
        del raised[flags.CHANCE]
    raised[flags.ONE_RESPONSE] = sample.has_one_response() & (accuracy < 1)
    return raised


def _go_no_go_flags(sample: Sample, accuracy: Floats) -> dict[Flag, Mask]:
    """Go trials without a miss are ordinary, and so are false alarms on over half the no-go trials."""
    no_go_trials, go_trials = sample.stimulus_counts.T
    is_no_go = no_go_trials > 0
    pair = sample.shared_rts_cell

    def response_rate(trials: Ints) -> Floats:
        responses = np.bincount(pair, np.where(trials > 0, sample.sizes, 0))
        return share(responses, np.bincount(pair, trials))[pair]

    return {
        flags.PERFECT: is_no_go & (accuracy == 1),
        flags.CHANCE: response_rate(go_trials) <= response_rate(no_go_trials),
        flags.TOO_FEW: sample.all_trials.sizes < flags.FEW_TRIALS,
    }


def about_congruency(sample: Sample) -> list[Message]:
    """A warning if incongruent trials are clearly faster and no less accurate."""
    if sample.congruency is None:
        return []
    code = sample.congruency_codes[sample.cell]
    congruent, incongruent = code == CONGRUENT, code == INCONGRUENT
    if min(congruent.sum(), incongruent.sum()) < flags.FEW_TRIALS:
        return []
    shared = sample.cells_over_congruency[sample.cell]
    rt = sample.rt - share(np.bincount(shared, sample.rt), np.bincount(shared))[shared]
    error = rt.std() * np.sqrt(1 / congruent.sum() + 1 / incongruent.sum())
    is_faster = rt[congruent].mean() - rt[incongruent].mean() > 3 * error
    if not is_faster or sample.correct[incongruent].mean() < sample.correct[congruent].mean():
        return []
    warning = Message(
        "reversed_congruency",
        "The incongruent trials are faster than the congruent ones, and no less accurate. Check that "
        "the two are not swapped in the data or in {--congruency}.",
    )
    return [warning]
