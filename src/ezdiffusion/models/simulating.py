"""Drawing trials from any model, as they would be observed."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.models import observation
from ezdiffusion.models.checking import require_consistent_functions
from ezdiffusion.models.observation import Observation
from ezdiffusion.models.solvable import require_solved

if TYPE_CHECKING:
    from ezdiffusion.models.model import Model


class Simulated(NamedTuple):
    """Simulated trials.

    Attributes:
        rt: RTs in seconds. That of an omission is infinite.
        upper: Whether each trial ended at the upper boundary.
    """

    rt: Floats
    upper: Mask


def simulate_rows(
    model: "type[Model]",
    observed: Observation,
    rng: np.random.Generator,
    rows: Floats,
    out: Simulated,
) -> None:
    """Fill `out` with the same number of consecutive trials for each row of parameters at s = 1."""
    if len(rows):
        require_consistent_functions(model, rows[0])
    model.kernels().simulate(rng, rows, out.rt, out.upper)
    require_solved(model, out.rt)
    observed.add_guesses(rng, out.rt, out.upper, observation.share_of_guesses(model.table, rows))
    omissions = observation.share_of_omissions(model.table, rows)
    observation.add_omissions(rng, out.rt, out.upper, omissions)
