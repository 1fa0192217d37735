"""The summaries of each cell's trials from which a model chooses its starting values."""

from dataclasses import dataclass

from ezdiffusion.base.arrays import Floats


@dataclass(frozen=True)
class InitialEstimates:
    """EZ's estimates from quantiles of the RTs, which outliers cannot move, at s = 1.

    Each attribute is a column with a row for each cell. So `initial.drift * [1, 2]` gives two
    starting values for each cell.

    Attributes:
        drift: EZ's drift.
        boundary: EZ's boundary.
        nondecision: EZ's non-decision time.
        mean_rt: The mean RT, estimated from the .1, .5 and .9 quantiles.
        fastest_rt: The fastest RT.
        fast_rt: The .1 quantile.
        slowest_rt: The slowest RT.
        fastest_decisions: Candidates for the fastest RT that is not a guess, one in each column.
            The first is the fastest RT of all. Where some trials may be guesses, the .02, .05 and
            .1 quantiles follow.
        omissions: The share of trials with no response, beyond those that the RTs' tail explains.

    Examples:
        >>> def starting_values(initial, fixed, binned):
        ...     return {"drift": initial.drift * [1, 2], "boundary": initial.boundary}
    """

    drift: Floats
    boundary: Floats
    nondecision: Floats
    mean_rt: Floats
    fastest_rt: Floats
    fast_rt: Floats
    slowest_rt: Floats
    fastest_decisions: Floats
    omissions: Floats
