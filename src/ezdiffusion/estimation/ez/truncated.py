"""EZ for RTs that a deadline or a cut-off has truncated."""

import numpy as np

from ezdiffusion.base.arrays import Z95, Floats, Mask, expit, logit
from ezdiffusion.base.messages import Message
from ezdiffusion.engine.wiener import truncated_equations
from ezdiffusion.engine.wiener.truncated_moments import Edges, Truncated
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, Interval, no_interval, wald
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.models.ddm import Diffusion

# For the lower end of an interval, the cut-off's limit is multiplied by this. Over half of all
# decisions may then be below the cut-off.
DEEPER = 2.5
NOTE = Message(
    "ez_truncated",
    "EZ's equations were solved for the truncated RTs, which corrects for the deadline and any "
    "cut-offs.",
)


def solve(summaries: Summaries, edges: Edges) -> Floats:
    """Each cell's drift, boundary and non-decision time (first axis)."""
    with np.errstate(invalid="ignore", divide="ignore"):
        accuracy = summaries.usable_accuracy
    return truncated_equations.solve(accuracy, summaries.mean, summaries.usable_variance, edges)


def estimate(summaries: Summaries, edges: Edges, with_intervals: bool) -> Estimates:
    """Each cell's estimates, with intervals by the delta method."""
    parameters = solve(summaries, edges)
    values = dict(zip(EZ_PARAMETERS, parameters, strict=True))
    intervals = dict.fromkeys(values, no_interval(values["drift"]))
    with np.errstate(invalid="ignore", divide="ignore"):
        if with_intervals:
            errors, change = truncated_equations.standard_errors(
                parameters, edges, summaries.trials, summaries.timed
            )
            for name, error in zip(values, errors, strict=True):
                intervals[name] = wald(Diffusion.table[name], values[name], error)
            intervals["nondecision"] = _under_cutoff(
                intervals["nondecision"], summaries, edges, change
            )
    raised = summaries.flags_with(values["nondecision"])
    raised |= flags_of(summaries, np.isfinite(values["drift"]), parameters, edges)
    return Estimates(Diffusion.table, values, intervals, raised)


def _under_cutoff(
    symmetric: Interval, summaries: Summaries, edges: Edges, change: Floats
) -> Interval:
    """The interval of non-decision time, in the cells that have RTs near a lower cut-off.

    The shorter the non-decision time, the less it moves the RTs above the cut-off, so the interval
    is far from symmetric. Its limits are the solutions for summaries that differ by 1.96 times
    `change`, and the lower one may cut deeper into the decisions than an estimate may.
    """
    cells = np.flatnonzero(edges.latest_cut > 0)
    summaries = summaries.at(cells)
    edges = edges.at(cells)

    def limit(fallback: Floats, z: float, within: Edges) -> Floats:
        of_log_odds, of_mean, of_log_variance = z * change[:, cells]
        _, _, nondecision = truncated_equations.solve(
            expit(logit(summaries.usable_accuracy) + of_log_odds),
            summaries.mean + of_mean,
            summaries.variance * np.exp(of_log_variance),
            within,
        )
        limits = fallback.copy()
        limits[cells] = np.where(np.isnan(nondecision), fallback[cells], nondecision)
        return limits

    deeper = edges._replace(latest_cut=DEEPER * edges.latest_cut)
    return Interval(
        symmetric.se, limit(symmetric.lower, -Z95, deeper), limit(symmetric.upper, Z95, edges)
    )


def flags_of(
    summaries: Summaries, is_solved: Mask, parameters: Floats, edges: Edges
) -> dict[Flag, Mask]:
    """The flags of truncation. `is_solved` tells the cells whose own equations have a solution."""
    with np.errstate(invalid="ignore", divide="ignore"):
        decisions = truncated_equations.decisions_at(parameters, edges, orders=1)
    raised = {flags.PILED_UP: (summaries.variance > 0) & ~is_solved}
    return raised | flags_of_losses(decisions, edges)


def flags_of_losses(decisions: Truncated, edges: Edges) -> dict[Flag, Mask]:
    """The cells whose estimates imply that many decisions were cut off."""
    too_slow = 1 - decisions.too_fast - (edges.weights * decisions.shares).sum(axis=0)
    return {
        flags.HIGH_CUTOFF: decisions.too_fast > flags.MANY_TOO_FAST,
        flags.EARLY_END: too_slow > flags.MANY_TOO_SLOW,
    }
