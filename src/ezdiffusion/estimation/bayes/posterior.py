"""A model joined to its data, in coordinates fit for sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.design.coding import mirrored_trials
from ezdiffusion.engine import hierarchy
from ezdiffusion.engine.kernels import EXACT, NO_MODEL
from ezdiffusion.engine.likelihood import Data
from ezdiffusion.engine.wiener.moments import cumulants
from ezdiffusion.engine.wiener.summary import SHAPE_STEP
from ezdiffusion.estimation.bayes.structure import Hierarchy, natural
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.estimation.likelihood.initial import initial_estimates, starting_values
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.searching import bound_model

STRONGEST_ODDS = 150
ROUNDS = 25


@cache
def shape_table() -> Floats:
    """Decision time's mean, log variance, skew and kurtosis at a boundary of 1, with their slopes."""
    odds = np.arange(0, STRONGEST_ODDS, SHAPE_STEP)
    k1, k2, k3, k4, k5 = cumulants(odds, 1, orders=5)
    values = [k1, np.log(k2), k3 / k2**1.5, k4 / k2**2]
    by_drift = [k2, k3 / k2, (k4 - 1.5 * k3**2 / k2) / k2**1.5, (k5 - 2 * k4 * k3 / k2) / k2**2]
    return np.array([values, -odds * np.array(by_drift)]).T.copy()


@dataclass(frozen=True)
class Posterior:
    """`evidence` is what the kernels take: trials, summaries and the table of shapes.

    Attributes:
        start: A point near the mode.
        mirrored: Whether drift changes sign with the stimulus.
    """

    model: Hierarchy
    evidence: tuple[Data, Floats, Floats]
    coordinates: hierarchy.Coordinates
    start: Floats
    mirrored: bool

    @classmethod
    def of(cls, model: Hierarchy, likelihood: str) -> "Posterior":
        sample = model.sample
        table = model.model.table
        mirrored = mirrored_trials(sample, model.design, table)
        typical = _typical_values(model)
        initial = initial_estimates(sample, sample.upper ^ mirrored, typical)
        if likelihood == "trials":
            data = pack(sample, model.design, mirrored, initial.slowest_rt[:, 0], binned=False)[0]
            summaries = np.zeros((0, 4))
        else:
            no_runs = np.zeros((1, 4), np.int64)
            data = Data(np.ones(1), np.ones(1), np.ones(1), no_runs, False, EXACT, NO_MODEL)
            cells = summarise(sample)
            with np.errstate(divide="ignore"):
                summaries = np.column_stack(
                    [cells.trials, cells.timed, cells.mean, np.log(cells.variance)]
                )
        evidence = data, summaries, shape_table()
        # The second start, where there is one, does not take the very fastest RT for a decision.
        starts = starting_values(model.model, initial, typical, binned=False)[:, :2]
        first = starts[model.design.unit_cell, -1]
        coordinates, start = _approximate(model, _bound(model, evidence), first)
        return cls(model, evidence, coordinates, start, bool(mirrored.any()))

    def density(self) -> Callable[[Floats], tuple[float, Floats]]:
        """The log density with its gradient. Each has scratch space of its own, so give one to each chain."""
        structure = self.model.structure
        evidence = _bound(self.model, self.evidence)
        work = hierarchy.linearise(self.values(self.start[None])[0], structure, *evidence)[1]
        arguments = structure, self.coordinates, *evidence, work
        return lambda x: hierarchy.log_posterior(x, *arguments)

    def values(self, draws: Floats) -> Floats:
        """Draws by subjects by [β, u]."""
        out = np.empty(
            (len(draws), len(self.coordinates.normal), len(self.model.structure.parameter_index))
        )
        hierarchy.unfold(np.ascontiguousarray(draws), self.model.structure, self.coordinates, out)
        return out


def _typical_values(model: Hierarchy) -> dict[str, float]:
    """Each parameter that is the same for all subjects: its fixed value, or its prior's centre."""
    structure = model.structure
    linear = structure.fixed.copy()
    for column in model.effects:
        linear[model.model.table.index(column.parameter)] += column.prior[0]
    values = natural(linear, structure.ceilings, model.model.table)
    by_subject = {column.parameter for column in model.deviations}
    named = zip(model.model.table.names, values.tolist(), strict=True)
    return {name: value for name, value in named if name not in by_subject}


def _bound(model: Hierarchy, evidence: tuple[Data, Floats, Floats]) -> tuple[Data, Floats, Floats]:
    """With the trials bound to the model's kernels. They are never stored so, as results pickle."""
    data, summaries, shapes = evidence
    if len(summaries):
        return evidence
    free = {column.parameter for column in model.effects}
    fixed = [name for name in model.model.table.names if name not in free]
    return data._replace(model=bound_model(model.model, fixed)), summaries, shapes


def _approximate(
    model: Hierarchy, evidence: tuple[Data, Floats, Floats], rough: Floats
) -> tuple[hierarchy.Coordinates, Floats]:
    """A normal approximation near the mode, by Fisher scoring with EM steps for the SDs."""
    structure, fixed = model.structure, len(model.effects)
    (mean, sd), sigma = structure.priors[:, :fixed], structure.priors[1, fixed:] / 3
    values = _first_values(model, rough)

    def log_prior(x: Floats) -> float:
        return (
            -float((((x[0, :fixed] - mean) / sd) ** 2).sum() + ((x[:, fixed:] / sigma) ** 2).sum())
            / 2
        )

    for _ in range(12):
        loglik, work = hierarchy.linearise(values, structure, *evidence)
        if np.isfinite(loglik):
            break
        values[:, model.model.table.where("is_time")[structure.parameter_index]] *= (
            0.7  # an RT may be below its non-decision time
        )
    else:
        raise InputError(
            "The fixed parameters make some RTs impossible. Free them, or allow contaminants."
        )
    for _ in range(ROUNDS):
        information, score = _by_subject(model, work.parameters, work.gradient, work.curvature)
        pull = score + (information @ values[..., None])[..., 0]
        normal = np.concatenate([information[:, fixed:], pull[:, fixed:, None]], axis=-1)
        inverse = np.linalg.inv(information[:, fixed:, fixed:] + np.diag(sigma**-2.0))
        passed = information[:, :fixed, fixed:] @ inverse
        precision = (information[:, :fixed, :fixed] - passed @ information[:, fixed:, :fixed]).sum(
            axis=0
        ) + np.diag(sd**-2.0)
        beta = np.linalg.solve(
            precision,
            (pull[:, :fixed] - (passed @ pull[:, fixed:, None])[..., 0]).sum(axis=0) + mean / sd**2,
        )
        deviations = (
            inverse @ (pull[:, fixed:] - information[:, fixed:, :fixed] @ beta)[..., None]
        )[..., 0]
        step = np.hstack([np.tile(beta, (len(values), 1)), deviations]) - values
        for length in 0.5 ** np.arange(8):
            found = hierarchy.linearise(trial := values + length * step, structure, *evidence)
            if found[0] + log_prior(trial) > loglik + log_prior(values):
                values, (loglik, work) = trial, found
                break
        sigma = np.sqrt((values[:, fixed:] ** 2 + np.diagonal(inverse, 0, 1, 2)).mean(axis=0))
    root = np.linalg.cholesky(np.linalg.inv((precision + precision.T) / 2))
    coordinates = hierarchy.Coordinates(
        values[0, :fixed].copy(), np.ascontiguousarray(root), np.ascontiguousarray(normal)
    )
    # Start at `values`, which are known to be possible.
    factor = np.linalg.cholesky(information[:, fixed:, fixed:] + np.diag(sigma**-2.0))
    residual = (
        normal[..., -1]
        - (information[:, fixed:] @ values[..., None])[..., 0]
        - values[:, fixed:] / sigma**2
    )
    z = -np.linalg.solve(factor, residual[..., None])
    return coordinates, np.concatenate([np.zeros(fixed), np.log(sigma), z.ravel()])


def _first_values(model: Hierarchy, rough: Floats) -> Floats:
    """Each subject's own level of each parameter, and no effects."""
    fixed, subject = len(model.effects), model.unit_subject
    values = np.zeros((subject.max() + 1, len(model.structure.parameter_index)))
    values[:, :fixed] = model.structure.priors[0, :fixed]
    labels = [x[:2] for x in model.effects]
    for k, column in enumerate(model.deviations, fixed):
        if (column.values == 1).all():
            own = rough[:, model.structure.parameter_index[k]]
            summary = np.min if model.model.table[column.parameter].is_time else np.median
            levels = np.array([summary(x) for x in np.split(own, model.structure.first_unit[1:-1])])
            values[:, labels.index(column[:2])], values[:, k] = (
                levels.mean(),
                levels - levels.mean(),
            )
    return values


def _by_subject(
    model: Hierarchy, parameters: Floats, gradient: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    """Each subject's information about [β, u], and score."""
    matrix, parameter_index, first_unit, _, ceilings, _ = model.structure
    linked = parameters
    slopes = np.where(ceilings > 0, linked * (1 - linked / np.where(ceilings > 0, ceilings, 1)), 1)
    rows, curvature = (
        matrix * slopes[:, parameter_index],
        curvature.reshape(-1, len(ceilings), len(ceilings)),
    )
    information = np.empty((len(first_unit) - 1, len(parameter_index), len(parameter_index)))
    for k in range(len(parameter_index)):
        information[:, k] = np.add.reduceat(
            rows[:, k, None] * rows * curvature[:, parameter_index[k], parameter_index],
            first_unit[:-1],
        )
    return information, np.add.reduceat(rows * gradient[:, parameter_index], first_unit[:-1])
