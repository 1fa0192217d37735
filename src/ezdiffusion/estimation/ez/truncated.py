"""EZ for RTs that a deadline or a cut-off has truncated."""

import numpy as np

from ezdiffusion.base.arrays import Z95, Floats, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.engine.wiener import truncated_equations
from ezdiffusion.engine.wiener.truncated_moments import Edges, Truncated
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, no_interval, wald
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.models.ddm import Diffusion

DEEPER = 2.5  # with this times the widest limit, over half of all decisions are below the cut-off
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
            errors, mean_error = truncated_equations.standard_errors(
                parameters, edges, summaries.trials, summaries.timed
            )
            for name, error in zip(values, errors, strict=True):
                intervals[name] = wald(Diffusion.table[name], values[name], error)
            if np.isfinite(edges.fastest).any():
                lower, upper = _nondecision_limits(summaries, edges, mean_error)
                intervals["nondecision"] = intervals["nondecision"]._replace(
                    lower=lower, upper=upper
                )
    raised = summaries.flags_with(values["nondecision"]) | flags_of(summaries, parameters, edges)
    return Estimates(Diffusion.table, values, intervals, raised)


def _nondecision_limits(summaries: Summaries, edges: Edges, error: Floats) -> tuple[Floats, Floats]:
    """The 95% interval of non-decision time under a lower cut-off.

    The shorter the non-decision time, the less it moves the mean of the RTs above the cut-off. So
    the interval is far from symmetric. Its limits are the solutions for a mean that is lower or
    higher by 1.96 times `error`, and the lower one may cut deeper than an estimate may.
    """
    faster = summaries._replace(mean=summaries.mean - Z95 * error)
    slower = summaries._replace(mean=summaries.mean + Z95 * error)
    _, _, lower = solve(faster, edges._replace(latest_cut=DEEPER * edges.latest_cut))
    _, _, upper = solve(slower, edges)
    return lower, upper


def flags_of(summaries: Summaries, parameters: Floats, edges: Edges) -> dict[Flag, Mask]:
    """The flags of truncation, for each cell's drift, boundary and non-decision time."""
    with np.errstate(invalid="ignore", divide="ignore"):
        decisions = truncated_equations.decisions_at(parameters, edges, orders=1)
    is_unsolved = (summaries.variance > 0) & np.isnan(parameters).any(axis=0)
    return {flags.PILED_UP: is_unsolved} | flags_of_losses(decisions, edges)


def flags_of_losses(decisions: Truncated, edges: Edges) -> dict[Flag, Mask]:
    """The cells whose estimates imply that many decisions were cut off."""
    too_slow = 1 - decisions.too_fast - (edges.weights * decisions.shares).sum(axis=0)
    return {
        flags.HIGH_CUTOFF: decisions.too_fast > flags.MANY_TOO_FAST,
        flags.EARLY_END: too_slow > flags.MANY_TOO_SLOW,
    }
