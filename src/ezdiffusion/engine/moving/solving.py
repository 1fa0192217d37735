"""Solving for one set of parameters, unless that solution is the one in store."""

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import lean
from ezdiffusion.engine.moving import curves, grid, process, storage
from ezdiffusion.engine.moving.march import march

PRECISE = 2.0  # the effort of a model's own densities, beyond that of a fit
# At an effort of 1, a solution whose total probability is further from 1 than this has failed.
MOST_MASS_ERROR = 0.03


@lean
def solve(
    settings: Floats, parameters: Floats, is_free: Mask, first: int, effort: float, scratch: Floats
) -> bool:
    """Whether the solution is sound. Its derivatives are by the free parameters from `first` on."""
    is_stored = scratch[storage.SOLVED_EFFORT] == effort and scratch[storage.SOLVED_FIRST] == first
    for k in range(int(settings[process.COUNT])):
        is_stored &= scratch[storage.SOLVED_PARAMETERS + k] == parameters[k]
        scratch[storage.SOLVED_PARAMETERS + k] = parameters[k]
    if not is_stored:
        scratch[storage.SOLVED_EFFORT] = effort
        scratch[storage.SOLVED_FIRST] = first
        scratch[storage.MASS] = 0.0
        used = process.fill_lanes(settings, parameters, is_free, first, scratch)
        nodes = grid.lay_out(settings, used, effort, scratch)
        if nodes:
            march(nodes, effort, scratch)
            curves.tabulate(nodes, effort, scratch)
    return bool(abs(scratch[storage.MASS] - 1) < MOST_MASS_ERROR / effort**2)
