"""Which estimates get their intervals from the profile likelihood, and how high the profile is cut.

`design.blocks` explains the terms block, pattern, group and slot.
"""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.design.blocks import Design, Pattern
from ezdiffusion.engine.profile import Profiles
from ezdiffusion.models.parameters import Table, from_search

# Each limit takes a search over the whole block. So that the time grows only in proportion to the
# number of cells, a parameter with more values than this in a block keeps its Wald intervals.
MOST_VALUES = 12
# These are the 95% points of χ² with ¼, ½, 1, 1½ and 2 degrees of freedom. An ordinary limit has
# one degree. A variability that falls to zero between the estimate and the limit adds half a degree,
# since the limit then has one parameter less to fit the data with. One that leaves zero halves them.
CRITICAL_DEVIANCES = np.array([1.4188, 2.4202, 3.8415, 4.9802, 5.9915])
# With few trials the coefficients fit noise, and the deviance at the true values exceeds χ². So the
# critical values are multiplied by 1 + excess × coefficients / trials, as in Bartlett's correction.
# The excess is larger for a time, which hangs on the few fastest RTs. Both numbers come from
# simulations of the diffusion model with 50 to 1,000 trials.
EXCESS, EXCESS_OF_TIME = 2.5, 5.5


@dataclass(frozen=True)
class PatternProfiles:
    """The profiles of the blocks that share one pattern.

    Attributes:
        wanted: The sums whose limits are sought, and then the same sums with the opposite sign.
        sum_of_cell: For each parameter that has profiles, the sum that is its value in each cell.
    """

    wanted: Profiles
    sum_of_cell: dict[str, Ints]

    def of_blocks(self, part: slice) -> Profiles:
        wanted = self.wanted
        return wanted._replace(critical=wanted.critical[part], limits=wanted.limits[part])

    def limits(self, table: Table, name: str) -> tuple[Floats, Floats]:
        """A parameter's lower and upper limits, as blocks by cells."""
        upper, minus_lower = np.split(self.wanted.limits, 2, axis=1)
        sums = self.sum_of_cell[name]
        parameter = table[name]
        return from_search(parameter, -minus_lower[:, sums]), from_search(parameter, upper[:, sums])


def plan_profiles(design: Design, pattern: Pattern, table: Table) -> PatternProfiles | None:
    """The profiles of the tested parameters, or None if Wald intervals must do for all."""
    is_variability = np.isin(table.names, table.with_role("variability"))[pattern.parameter_index]
    is_variability &= pattern.direct  # this leaves out the slots that a group does not use
    if not is_variability.any():
        return None  # the log likelihood is then close to a parabola

    _, _, rows = design.cell_rows(pattern)
    local = pattern.grouping.local
    shared: list[Floats] = []
    excess = []
    sum_of_cell: dict[str, Ints] = {}
    for index, parameter in enumerate(table):
        own = rows.matrix * (pattern.slot_parameter == index)
        if not parameter.is_tested or own[:, :local].any() or not own.any(axis=1).all():
            continue
        distinct, of_cell = np.unique(own[:, local:], axis=0, return_inverse=True)
        if len(distinct) <= MOST_VALUES:
            sum_of_cell[parameter.name] = len(shared) + of_cell.ravel()
            shared.extend(distinct)
            excess += [EXCESS_OF_TIME if parameter.is_time else EXCESS] * len(distinct)
    if not shared:
        return None

    # The groups' own coefficients come first, and have no weight.
    weights = np.pad(shared, ((0, 0), (pattern.grouping.unused.size, 0)))
    trials = design.unit_sizes[pattern.units].sum(axis=1)
    of_observation = np.isin(table.names, table.with_role("observation"))[pattern.parameter_index]
    coefficients = pattern.size - np.sum(of_observation & pattern.direct)  # the model's own
    inflation = 1 + np.outer(coefficients / trials, np.tile(excess, 2))
    wanted = Profiles(
        weights=np.vstack([weights, -weights]),
        is_variability=is_variability,
        critical=inflation[..., None] * CRITICAL_DEVIANCES,
        limits=np.full((len(trials), 2 * len(weights)), np.nan),
    )
    return PatternProfiles(wanted, sum_of_cell)
