"""Replacing each subject's likelihood by the normal one that is closest to it where it matters.

The gradient and the curvature of the log likelihood are averaged over the subject's posterior, as in
Gaussian variational inference. Those at the mode alone would bias a cell by an amount that depends
on its number of trials, and that bias would pass for an effect wherever cells are unequal.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask, matrix_times_vector
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.engine.likelihood import Data, evaluate_units
from ezdiffusion.estimation.mixed.links import Links
from ezdiffusion.estimation.mixed.population import Gaussians
from ezdiffusion.estimation.mixed.structure import Structure
from ezdiffusion.models.parameters import Table

# An impossible point is moved toward a possible one, until it has these shares of its distance.
RETREATS = (0.7, 0.45, 0.2, 0)


class Evaluation(NamedTuple):
    """Each unit's log likelihood at some points. The first two axes are points by units.

    The curvature is the sum of the outer products of the trials' gradients.
    """

    points: Floats
    loglik: Floats
    gradient: Floats
    curvature: Floats

    @property
    def is_impossible(self) -> Mask:
        return np.asarray(~np.isfinite(self.loglik + self.gradient.sum(axis=-1)))


@dataclass(frozen=True)
class UnitLikelihood:
    """The likelihood of each unit's trials, as a function of its linear predictors.

    Attributes:
        table: All the model's parameters.
        constants: Their fixed values, on the scale of the search.
    """

    data: Data
    table: Table
    constants: Floats
    links: Links
    jobs: int | None

    def evaluate(self, points: Floats, possible: Floats) -> Evaluation:
        """A point that makes its unit's trials impossible is moved toward its row of `possible`."""
        result = self._at(points.copy())
        for share in RETREATS:
            is_impossible = result.is_impossible
            if not is_impossible.any():
                return result
            nearer = possible + share * (points - possible)
            # The engine skips a unit whose parameters are NaN.
            again = self._at(np.where(is_impossible[..., None], nearer, np.nan))
            for old, new in zip(result, again, strict=True):
                old[is_impossible] = new[is_impossible]
        if result.is_impossible.any():
            raise InputError(
                "impossible_rts",
                "The fixed parameters make some RTs impossible. Free them, or allow contaminants.",
            )
        return result

    def _at(self, points: Floats) -> Evaluation:
        free = np.array([self.table.index(name) for name in self.links.table.names])
        rows = np.tile(self.constants, (*points.shape[:-1], 1))
        rows[..., free] = self.links.values(points)
        results = list(map_on_threads(partial(evaluate_units, self.data), list(rows), self.jobs))

        gradient = np.array([x.gradient for x in results])[..., free]
        curvature = np.array([x.curvature for x in results])[..., free[:, None], free]
        # Where a square is negative, the log likelihood goes on as a parabola.
        gradient -= matrix_times_vector(curvature, self.links.below_zero(points))
        slopes = self.links.slopes(points)
        return Evaluation(
            points=points,
            loglik=np.array([x.loglik for x in results]),
            gradient=gradient * slopes,
            curvature=curvature * slopes[..., :, None] * slopes[..., None, :],
        )


def as_gaussians(
    likelihood: UnitLikelihood,
    structure: Structure,
    coefficients: Floats,
    covariances: Floats,
    possible: Floats,
) -> Gaussians:
    """Each subject's likelihood, averaged over a normal posterior with these moments."""
    linear = structure.linear_predictors(coefficients)
    centres = likelihood.evaluate(linear[None], possible).points[0]
    # A formula with no intercept can leave a unit's parameter at exactly zero, with no variance.
    spreads = structure.unit_covariances(covariances) + 1e-14 * np.eye(linear.shape[1])
    offsets = np.linalg.cholesky(spreads) @ _cubature(linear.shape[1]).T
    around = likelihood.evaluate(centres + np.moveaxis(offsets, -1, 0), centres)

    slopes = structure.by_unit(structure.to_parameters)
    information = structure.summed(around.curvature.mean(axis=0) @ slopes)
    gradient = structure.summed(around.gradient.mean(axis=0)[..., None])[..., 0]
    return Gaussians(information, gradient + matrix_times_vector(information, coefficients))


def _cubature(dimensions: int) -> Floats:
    """Nodes over which the mean of any cubic is its mean under the standard normal.

    They are the rows of a cosine transform and their opposites, so no coordinate is far out.
    """
    middles = np.arange(dimensions) + 0.5
    rows = np.sqrt(2) * np.cos(np.pi * np.outer(middles, middles) / dimensions)
    return np.vstack([rows, -rows])
