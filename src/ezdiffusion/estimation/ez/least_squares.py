"""EZ with parameters tied or fixed: weighted least squares on each cell's summaries.

The summaries are logit accuracy, RT mean and log RT variance. Their weights are the inverse of
their exact covariance at the cell's own EZ estimates, so all models of a data set share them.
The residual of accuracy is scaled so that its share of χ² is the binomial deviance.
`design.blocks` explains the words block, pattern, group and slot.
"""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Design, Pattern, separate_cells
from ezdiffusion.design.grouping import Covariance, WeightedSums
from ezdiffusion.design.tying import tied_cells
from ezdiffusion.engine.wiener.truncated_moments import Edges
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.collecting import Collector, free_parameters
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez import truncated
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.estimation.ez.targets import Targets
from ezdiffusion.models.ddm import Diffusion

MOST_STEPS = 200
CLOSE_ENOUGH = 1e-10  # a search stops once a further step would lower χ² by less than this share
MISFIT_ALPHA = 0.05
IN_TABLE = np.array([Diffusion.table.index(name) for name in EZ_PARAMETERS])


class _Point(NamedTuple):
    """The current state of each block's search.

    Attributes:
        coefficients: Blocks by coefficients.
        chi2: The χ² of each cell, as blocks by cells.
        information: Each group's share of the left side of the normal equations.
        score: Each group's share of the right side.
    """

    coefficients: Floats
    chi2: Floats
    information: Floats
    score: Floats


def estimate(sample: Sample, summaries: Summaries, edges: Edges | None, spec: Spec) -> Estimates:
    """Each cell's estimates under the ties and fixed values, with each block's test of fit."""
    free = free_parameters(EZ_PARAMETERS, spec.fixed)
    targets = Targets.of(summaries, edges)
    has_estimate = np.asarray(np.isfinite(targets.plain_ez).all(axis=-1))
    design = _design(sample, spec, free, usable=has_estimate)
    fixed = np.array([spec.fixed.get(name, 0.0) for name in EZ_PARAMETERS])
    collector = Collector(sample, spec.table, free)
    cell_chi2 = np.full(len(sample), np.nan)
    block_chi2 = np.full(len(sample), np.nan)
    df = np.full(len(sample), np.nan)
    for pattern in design.patterns:
        cells = pattern.units  # no predictor varies within a cell here, so each unit is a cell
        best, converged = _minimise(pattern, targets.at(cells), fixed, summaries.timed[cells])
        covariance = (
            _covariance(pattern, targets.at(cells), fixed, best) if spec.intervals else None
        )
        rows = WeightedSums(pattern.grouping, pattern.matrix)
        collector.add(pattern, cells, rows, best.coefficients, covariance, converged)
        cell_chi2[cells] = best.chi2
        block_chi2[cells] = best.chi2.sum(axis=1, keepdims=True)
        df[cells] = len(EZ_PARAMETERS) * cells.shape[1] - pattern.size
    values = collector.values(spec.fixed)
    raised = summaries.flags_with(values["nondecision"])
    raised[flags.UNCONVERGED] = ~collector.converged
    if edges is not None:
        parameters = np.array([values[name] for name in EZ_PARAMETERS])
        raised |= truncated.flags_of(summaries, has_estimate, parameters, edges)
    statistics = collector.information_criteria(cell_chi2)
    if spec.intervals:
        from scipy.special import chdtrc  # only now, since SciPy is slow to import

        p = chdtrc(np.where(df > 0, df, np.nan), block_chi2)
        statistics = {"fit_chi2": block_chi2, "fit_df": df, "fit_p": p} | statistics
        raised[flags.MISFIT] = p < MISFIT_ALPHA
    return Estimates(
        spec.table, values, collector.intervals(), raised, statistics, collector.coefficients()
    )


def _design(sample: Sample, spec: Spec, free: list[str], usable: Mask) -> Design:
    """A parameter without a formula has a value of its own in each cell."""
    if not spec.tied:
        return separate_cells(sample, spec.table, free, usable)
    rules = {name: spec.rules.get(name, sample.conditions) for name in free}
    return tied_cells(sample, spec.table, rules, usable)


def _minimise(
    pattern: Pattern, targets: Targets, fixed: Floats, sizes: Floats
) -> tuple[_Point, Mask]:
    """Gauss-Newton on all blocks at once. Gives where each ended, and whether it converged."""
    grouping = pattern.grouping
    start = pattern.project(targets.plain_ez[:, None], sizes)[:, 0]
    best = _evaluate(pattern, targets, fixed, start)
    searching = np.arange(len(sizes))  # the blocks that have not finished
    step_length = np.ones(len(sizes))
    converged = np.zeros(len(sizes), bool)
    identity = np.eye(pattern.matrix.shape[1])
    for _ in range(MOST_STEPS):
        # A tiny ridge keeps the equations solvable if the data say nothing of a coefficient.
        information = best.information[searching] * (1 + 1e-12 * identity) + 1e-200 * identity
        step = grouping.solve(information, best.score[searching])[..., 0]
        gain = (step * grouping.total(best.score[searching])[..., 0]).sum(axis=1)
        negligible = CLOSE_ENOUGH * (1 + best.chi2[searching].sum(axis=1))
        converged[searching] = gain * step_length[searching] < negligible
        goes_on = ~converged[searching] & np.isfinite(gain)
        searching = searching[goes_on]
        if not len(searching):
            break
        length = step_length[searching]
        coefficients = best.coefficients[searching] + length[:, None] * step[goes_on]
        candidate = _evaluate(pattern, targets.at(searching), fixed, coefficients)
        is_better = candidate.chi2.sum(axis=1) < best.chi2[searching].sum(axis=1)
        for old, new in zip(best, candidate, strict=True):
            old[searching[is_better]] = new[is_better]
        step_length[searching] = np.where(is_better, np.minimum(2 * length, 1), length / 3)
    return best, converged


def _covariance(pattern: Pattern, targets: Targets, fixed: Floats, best: _Point) -> Covariance:
    """The covariance of each block's coefficients."""
    if targets.edges is not None:
        targets = targets.as_held(_cell_parameters(pattern, fixed, best.coefficients))
        best = _evaluate(pattern, targets, fixed, best.coefficients)
    return pattern.grouping.covariance(best.information)


def _cell_parameters(pattern: Pattern, fixed: Floats, coefficients: Floats) -> Floats:
    """The parameters of some blocks, as blocks by cells by parameters."""
    by_parameter = coefficients[..., None] * (pattern.parameter_index[:, None] == IN_TABLE)
    return np.asarray(fixed + pattern.grouping.times(pattern.matrix, by_parameter))


def _evaluate(pattern: Pattern, targets: Targets, fixed: Floats, coefficients: Floats) -> _Point:
    """The χ² of some blocks at their `coefficients`, and the normal equations for the next step."""
    grouping = pattern.grouping
    residuals, jacobian = targets.residuals(_cell_parameters(pattern, fixed, coefficients))
    # These are the derivatives of each cell's parameters by the slots.
    slopes = pattern.matrix[:, None, :] * (pattern.slot_parameter == IN_TABLE[:, None])
    # Within each group, all the summaries of all its cells become the rows of one regression.
    shape = (len(coefficients), grouping.count, -1)
    predictors = grouping.by_group(jacobian @ slopes).reshape(*shape, pattern.matrix.shape[1])
    outcome = grouping.by_group(residuals).reshape(*shape, 1)
    return _Point(
        coefficients=coefficients,
        chi2=(residuals**2).sum(axis=-1),
        information=predictors.mT @ predictors,
        score=predictors.mT @ outcome,
    )
