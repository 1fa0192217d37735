"""Setting up the search of each block, and sharing the searches among threads.

`design.blocks` explains the terms block, unit, pattern and slot.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Design, Pattern
from ezdiffusion.engine import objective
from ezdiffusion.engine.fitting import BoundsAndPenalties, Fitted, Strategy, fit_blocks
from ezdiffusion.engine.kernels import COARSE, BoundModel
from ezdiffusion.engine.likelihood import Data
from ezdiffusion.engine.profile import Profiles, find_limits
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.likelihood import initial
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.profiles import PatternProfiles, plan_profiles
from ezdiffusion.models.checking import require_consistent_functions
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import from_search

LEAST_TRIALS = 8
SHRINKING = 0.7  # starting times that make an RT impossible are multiplied by this
# Threads take the blocks in tasks of about 20 ms each. A cost of 1 is the time that one trial takes
# in a model with variabilities, and each unit costs UNIT_COST on top of its trials.
TASK_COST = 6000
UNIT_COST = 300
SPEED_WITHOUT_VARIABILITIES = 30
# Below FEW_TRIALS the fit is poorly determined anyway, so only the first few starts are tried.
STARTS_FOR_FEW_TRIALS = 3


@dataclass(frozen=True)
class PatternSearch:
    """The searches of the blocks that share one pattern."""

    pattern: Pattern
    bounds: BoundsAndPenalties
    found: Fitted
    profiles: PatternProfiles | None = None


def bound_model(model: type[Model], fixed: Collection[str]) -> BoundModel:
    is_signed = model.table.where("signed")[: len(model.parameters)]
    is_free = ~np.isin(model.table.names, list(fixed))
    congruency = [model.table.index(name) for name in model.table.with_role("design")]
    return model.kernels().bind(is_signed, is_free, *congruency)


class Search:
    """The searches of all blocks of one design."""

    def __init__(
        self,
        sample: Sample,
        spec: Spec,
        design: Design,
        mirrored: Mask,
        fixed: Mapping[str, float],
        is_penalised: bool,
    ) -> None:
        self.spec = spec
        self.design = design
        self.is_penalised = is_penalised
        self.constants = spec.table.constants_for_search(fixed)
        self.has_variability = spec.table.has_variability(fixed)

        estimates = initial.initial_estimates(sample, mirrored, fixed)
        self.starts = initial.starting_values(spec.model, estimates, fixed, spec.binned)
        first_start = zip(spec.table, self.starts[sample.sizes.argmax(), 0], strict=True)
        require_consistent_functions(
            spec.model, [from_search(x, value) for x, value in first_start]
        )
        self.lower, self.upper = initial.search_bounds(spec.model, estimates, fixed)
        self.centres = np.zeros(len(spec.table))
        self.precisions = np.zeros(len(spec.table))
        if is_penalised:
            self.centres, self.precisions = initial.penalties(
                spec.table, estimates, sample.sizes >= LEAST_TRIALS, sample.response_coded
            )
        data, self.first_runs = pack(sample, design, mirrored, spec.binned)
        self.data = data._replace(model=bound_model(spec.model, fixed))

    def run(self) -> list[PatternSearch]:
        batches = [self._empty_batch(pattern) for pattern in self.design.patterns]
        tasks = []
        first_runs = self.first_runs
        for batch in batches:
            tasks += self._tasks(batch, first_runs)
            first_runs = first_runs[len(batch.pattern.units) :]
        label = "Fitting" if self.spec.intervals else ""
        for _ in map_on_threads(lambda task: task(), tasks, self.spec.jobs, label):
            pass
        return batches

    def _empty_batch(self, pattern: Pattern) -> PatternSearch:
        blocks, units = pattern.units.shape
        slots = pattern.matrix.shape[1]
        blocks_with_information = blocks if self.spec.intervals else 0
        found = Fitted(
            coefficients=np.full((blocks, len(pattern.parameter_index)), np.nan),
            loglik=np.full((blocks, units), np.nan),
            converged=np.zeros(blocks, bool),
            information=np.full(
                (blocks_with_information, pattern.grouping.count, slots, slots), np.nan
            ),
        )
        profiles = None
        if self.spec.intervals and not self.is_penalised:
            profiles = plan_profiles(self.design, pattern, self.spec.table)
        return PatternSearch(pattern, self._bounds(pattern), found, profiles)

    def _bounds(self, pattern: Pattern) -> BoundsAndPenalties:
        """A coefficient has the widest bounds of its block's cells. A slope may have either sign."""
        cells = self.design.unit_cell[pattern.units]
        index = pattern.parameter_index
        lower = self.lower[cells].min(axis=1)[:, index]
        upper = self.upper[cells].max(axis=1)[:, index]
        widest = np.maximum(np.abs(lower), np.abs(upper))
        lower = np.where(pattern.direct, lower, -widest)
        upper = np.where(pattern.direct, upper, widest)
        centres = np.broadcast_to(self.centres[index], upper.shape)
        precisions = np.broadcast_to(
            np.where(pattern.direct, self.precisions[index], 0), upper.shape
        )
        return BoundsAndPenalties._make(
            np.array(x, order="C") for x in (lower, upper, centres, precisions)
        )

    def _starts(self, batch: PatternSearch, unit_sizes: Ints) -> Floats:
        """The starting values, within their bounds, as blocks by starts by coefficients."""
        cells = self.design.unit_cell[batch.pattern.units]
        starts = batch.pattern.project(self.starts[cells].transpose(0, 2, 1, 3), unit_sizes)
        if self.has_variability and unit_sizes.sum(axis=1).max() < flags.FEW_TRIALS:
            starts = starts[:, :STARTS_FOR_FEW_TRIALS]
        within = np.clip(starts, batch.bounds.lower[:, None], batch.bounds.upper[:, None])
        return np.ascontiguousarray(within)

    def _strategy(self, pattern: Pattern) -> Strategy:
        # A deadline adds a poor optimum, at which the time-outs count as omissions.
        most_dissenting = 1 if self.data.has_window else 0
        if not self.has_variability:
            agreeing = self.starts.shape[1]  # these searches are quick, so all starts are tried
        elif self.is_penalised:
            # Under penalties, a second optimum seldom means that there are more.
            agreeing = 2
            most_dissenting = 2
        else:
            agreeing = 3
        table = self.spec.table
        initial_bound_share = np.array(
            [parameter.initial_bound_share for parameter in table], float
        )
        index = pattern.parameter_index
        # A squared spread of times shrinks faster than the times, so that it comes to fit into them.
        of_times = np.where(table.where("is_squared"), SHRINKING**4, SHRINKING)
        shrinking = np.where(table.where("is_time"), of_times, 1.0)
        return Strategy(agreeing, most_dissenting, shrinking[index], initial_bound_share[index])

    def _tasks(self, batch: PatternSearch, first_runs: Ints) -> list[Callable[[], None]]:
        pattern = batch.pattern
        blocks, units = pattern.units.shape
        unit_sizes = self.design.unit_sizes[pattern.units]
        starts = self._starts(batch, unit_sizes)
        strategy = self._strategy(pattern)
        block_design = objective.BlockDesign(
            matrix=np.ascontiguousarray(pattern.matrix),
            parameter_index=pattern.parameter_index,
            fixed=self.constants,
            group=pattern.grouping.group,
            local=pattern.grouping.local,
        )
        cost = unit_sizes.sum() / blocks + UNIT_COST * units
        if not self.has_variability:
            cost /= SPEED_WITHOUT_VARIABILITIES
        blocks_per_task = int(TASK_COST / cost) + 1

        tasks: list[Callable[[], None]] = []
        for first in range(0, blocks, blocks_per_task):
            part = slice(first, min(first + blocks_per_task, blocks))
            own_runs = first_runs[part.start : part.stop + 1]
            data: Data = self.data._replace(runs=self.data.runs[own_runs[0] : own_runs[-1] + 1])
            bounds = BoundsAndPenalties._make(x[part] for x in batch.bounds)
            out = Fitted._make(x[part] for x in batch.found)
            runs = own_runs - own_runs[0]
            profiles = batch.profiles.of_blocks(part) if batch.profiles else None
            task = partial(
                _fit, data, block_design, runs, bounds, starts[part], strategy, out, profiles
            )
            tasks.append(task)
        return tasks


def _fit(
    data: Data,
    design: objective.BlockDesign,
    first_runs: Ints,
    bounds: BoundsAndPenalties,
    starts: Floats,
    strategy: Strategy,
    out: Fitted,
    profiles: Profiles | None,
) -> None:
    """Fit some blocks, and find the limits of their profiles if those are wanted."""
    values = fit_blocks(data, design, first_runs, bounds, starts, strategy, out)
    if profiles is not None:
        optima = starts  # each search has left its end in place of its start
        coarse = data._replace(effort=COARSE)
        find_limits(coarse, design, first_runs, bounds, optima, values, profiles)
