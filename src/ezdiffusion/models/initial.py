"""What a model is told of each cell's trials, to choose where a search starts."""

from dataclasses import dataclass

from ezdiffusion.base.arrays import Floats


@dataclass(frozen=True)
class InitialEstimates:
    """EZ's estimates from quantiles of the RTs, which outliers cannot move, at s = 1.

    Each is a column with a row for each cell. So `initial.drift * [1, 2]` is two starts a cell.

    Attributes:
        drift: EZ's drift.
        boundary: EZ's boundary.
        nondecision: EZ's non-decision time.
        mean_rt: The mean RT, estimated from the .1, .5 and .9 quantiles.
        fastest_rt: The fastest RT.
        fast_rt: The .1 quantile.
        slowest_rt: The slowest RT.
        fastest_decisions: Columns of RTs that may be the fastest which the model must explain. The
            first is the fastest of all. Where some trials may be guesses, the .02, .05 and .1
            quantiles follow.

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
