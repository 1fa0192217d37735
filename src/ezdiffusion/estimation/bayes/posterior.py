"""`Posterior`: a hierarchical model with its data. It turns the sampler's draws into coefficients.

A *point* is one draw in the sampler's own coordinates, which `engine.hierarchy` explains.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.design.coding import mirrored_trials
from ezdiffusion.engine.hierarchy import Coordinates, linearise, log_posterior, unfold
from ezdiffusion.estimation.bayes.approximation import approximate
from ezdiffusion.estimation.bayes.hierarchy import Hierarchy
from ezdiffusion.estimation.bayes.likelihoods import Observed
from ezdiffusion.estimation.likelihood.initial import initial_estimates, starting_values


@dataclass(frozen=True)
class Posterior:
    """What the sampler draws from.

    Attributes:
        hierarchy: The model.
        observed: The data. They are stored without the memory addresses of compiled functions, so
            that they can be pickled and used in another process.
        coordinates: What is needed to turn a point into coefficients.
        start: A point near the mode.
        mirrored: Whether drift changes sign with the stimulus.
    """

    hierarchy: Hierarchy
    observed: Observed
    coordinates: Coordinates
    start: Floats
    mirrored: bool

    @classmethod
    def of(cls, hierarchy: Hierarchy) -> "Posterior":
        sample = hierarchy.sample
        mirrored = mirrored_trials(sample, hierarchy.design, hierarchy.table)
        common = _common_values(hierarchy)
        initial = initial_estimates(sample, mirrored, common)
        observed = hierarchy.likelihood.observed(sample, hierarchy.design, mirrored)
        starts = starting_values(hierarchy.model, initial, common, binned=False)
        # Prefer the second set of starting values, which allows that the fastest RT is a guess.
        chosen = 1 if starts.shape[1] > 1 else 0
        coordinates, start = approximate(
            hierarchy, _with_kernels(hierarchy, observed), starts[hierarchy.units.cell, chosen]
        )
        return cls(hierarchy, observed, coordinates, start, bool(mirrored.any()))

    def density(self) -> Callable[[Floats], tuple[float, Floats]]:
        """A function that gives the log density of a point, and its gradient.

        It has scratch space of its own, so each chain needs a new one.
        """
        structure = self.hierarchy.structure
        observed = _with_kernels(self.hierarchy, self.observed)
        (at_start,) = self.coefficients(self.start[None])
        _, work = linearise(at_start, structure, *observed)
        arguments = (structure, self.coordinates, *observed, work)
        return lambda point: log_posterior(point, *arguments)

    def coefficients(self, points: Floats) -> Floats:
        """Draws by subjects by coefficients, at s = 1, from a row of `points` for each draw."""
        structure = self.hierarchy.structure
        out = np.empty((len(points), self.hierarchy.subjects, len(structure.parameter_index)))
        unfold(np.ascontiguousarray(points), structure, self.coordinates, out)
        return out

    def effects(self, points: Floats, scale: float) -> Floats:
        """Chains by draws by the population's effects, at `scale`.

        As in `fit`, an intercept is the value at the reference levels, with any numeric
        predictor at 0.
        """
        hierarchy = self.hierarchy
        index = hierarchy.structure.parameter_index
        standardised = points[..., : len(hierarchy.effects)]
        effects = self.coordinates.centre + standardised @ self.coordinates.root.T
        # The sampler's intercepts are those of centred columns, so undo the centring.
        linear = np.tile(hierarchy.structure.fixed, (*effects.shape[:-1], 1))
        for k, effect in enumerate(hierarchy.effects):
            at_reference = 1 if effect.is_intercept else -effect.column_mean
            linear[..., index[k]] += effects[..., k] * at_reference
        intercepts = hierarchy.from_linear(linear)
        for k, effect in enumerate(hierarchy.effects):
            if effect.is_intercept:
                effects[..., k] = intercepts[..., index[k]]
        return hierarchy.to_scale(hierarchy.effects, effects, scale)

    def subject_sds(self, points: Floats, scale: float) -> Floats:
        """Chains by draws by the SD across subjects of each deviation, at `scale`."""
        deviations = self.hierarchy.deviations
        first = len(self.hierarchy.effects)
        log_sds = points[..., first : first + len(deviations)]
        return self.hierarchy.to_scale(deviations, np.exp(log_sds), scale)


def _common_values(hierarchy: Hierarchy) -> dict[str, float]:
    """Each parameter that is the same for all subjects: its fixed value, or its prior's centre."""
    linear = hierarchy.structure.fixed.copy()
    for effect in hierarchy.effects:
        linear[hierarchy.table.index(effect.parameter)] += effect.prior_mean
    values = zip(hierarchy.table.names, hierarchy.from_linear(linear).tolist(), strict=True)
    return {name: value for name, value in values if name not in hierarchy.varying}


def _with_kernels(hierarchy: Hierarchy, observed: Observed) -> Observed:
    """The data, with the addresses that the model's compiled functions have in this process."""
    return hierarchy.likelihood.bind(observed, hierarchy.model, hierarchy.fixed)
