"""EZ with parameters tied or fixed: weighted least squares on each cell's summaries.

The summaries are logit accuracy, RT mean and log RT variance. Their weights are the inverse of
their exact covariance at the cell's own EZ estimates, so all models of a data set share them.
"""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Pattern, separate_cells, tied_cells
from ezdiffusion.design.grouping import Rows
from ezdiffusion.engine.wiener import equations
from ezdiffusion.engine.wiener.moments import cumulants, logit, summary_covariance
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.collecting import Collector, free_parameters
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.models.ddm import Diffusion

MOST_STEPS = 200
CLOSE_ENOUGH = 1e-10  # the fall in χ² that a further step promises


@dataclass(frozen=True)
class Targets:
    """For each cell; the last axes are summaries or parameters.

    Attributes:
        own: Its plain EZ estimates.
        whitener: Makes its residuals independent, with variance 1.
    """

    observed: Floats
    own: Floats
    whitener: Floats
    perfect: Mask

    @classmethod
    def of(cls, summaries: Summaries) -> "Targets":
        accuracy, mean, variance, trials, timed = summaries
        with np.errstate(invalid="ignore", divide="ignore"):
            p, variance = (
                equations.off_the_edge(accuracy, trials),
                np.where(variance > 0, variance, np.nan),
            )
            own = np.stack(equations.inverse(p, mean, variance), axis=-1)
            covariance = summary_covariance(p, cumulants(own[:, 0], own[:, 1]), trials, timed)
            observed = np.stack([logit(p), mean, np.log(variance)], axis=-1)
        covariance[np.isnan(own[:, 0])] = np.eye(3)
        return cls(observed, own, np.linalg.inv(np.linalg.cholesky(covariance)), accuracy == 1)

    def at(self, cells: Ints) -> "Targets":
        return Targets(
            self.observed[cells], self.own[cells], self.whitener[cells], self.perfect[cells]
        )

    def residuals(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Whitened residuals, and the derivatives of the whitened predictions."""
        v, a, t = np.moveaxis(parameters, -1, 0)
        a = np.where(a > 0, a, np.nan)
        k1, k2, k3 = cumulants(v, a, orders=3)
        residuals = self.observed - np.stack([v * a, t + k1, np.log(k2)], axis=-1)
        # No errors speak for an accuracy at least as high as the corrected one, not against a higher.
        tells = ~(self.perfect & (residuals[..., 0] < -1e-6))
        residuals[..., 0] *= tells
        rows = [
            [a * tells, v * tells, 0 * v],
            [-v * k2, (2 * k1 - v * v * k2) / a, 0 * v + 1],
            [-v * k3 / k2, (4 - v * v * k3 / k2) / a, 0 * v],
        ]
        jacobian = np.moveaxis(np.array(rows), (0, 1), (-2, -1))
        return (self.whitener @ residuals[..., None])[..., 0], self.whitener @ jacobian


def estimate(sample: Sample, summaries: Summaries, spec: Spec) -> Estimates:
    free = free_parameters(EZ_PARAMETERS, spec.fixed)
    targets = Targets.of(summaries)
    usable = np.isfinite(targets.own[:, 0])
    if spec.tied:
        rules = {name: spec.rules.get(name, sample.conditions) for name in free}
        design = tied_cells(sample, spec.table, rules, usable)
    else:
        design = separate_cells(sample, spec.table, free, usable)
    fixed = np.array([spec.fixed.get(name, 0.0) for name in EZ_PARAMETERS])
    collector = Collector(sample, spec.table, free)
    cell_chi2, block_chi2, df = np.full((3, len(sample)), np.nan)
    for pattern in design.patterns:
        cells = pattern.units
        x, squares, information, converged = _minimise(
            pattern, targets.at(cells), fixed, summaries.timed[cells]
        )
        covariance = pattern.grouping.covariance(information) if spec.intervals else None
        rows = Rows(pattern.grouping, pattern.matrix)
        collector.add(pattern, cells, rows, x, covariance, converged)
        cell_chi2[cells] = squares
        block_chi2[cells] = squares.sum(axis=1)[:, None]
        df[cells] = len(EZ_PARAMETERS) * cells.shape[1] - pattern.size
    values = collector.values(spec.fixed)
    raised = {
        flags.TOO_FEW: summaries.timed < flags.FEW_CORRECT,
        flags.NO_VARIANCE: summaries.variance == 0,
        flags.NEGATIVE: values["nondecision"] < 0,
        flags.UNCONVERGED: ~collector.converged,
    }
    statistics = collector.information_criteria(cell_chi2)
    if spec.intervals:
        from scipy.special import chdtrc  # only now, since SciPy is slow to import

        p = chdtrc(np.where(df > 0, df, np.nan), block_chi2)
        statistics = {"fit_chi2": block_chi2, "fit_df": df, "fit_p": p} | statistics
        raised[flags.MISFIT] = p < 0.05
    return Estimates(
        spec.table, values, collector.intervals(), raised, statistics, collector.coefficients()
    )


def _minimise(
    pattern: Pattern, targets: Targets, fixed: Floats, sizes: Floats
) -> tuple[Floats, Floats, Floats, Mask]:
    """Gauss-Newton on all blocks at once: coefficients, each cell's χ², information, convergence."""
    grouping, slots = pattern.grouping, pattern.matrix.shape[1]
    parameters = np.array([Diffusion.table.index(name) for name in EZ_PARAMETERS])
    spread = pattern.matrix[:, None, :] * (pattern.slot_parameter == parameters[:, None])
    owned = pattern.parameter_index[:, None] == parameters

    def measure(blocks: Ints, x: Floats) -> tuple[Floats, Floats, Floats]:
        values = fixed + grouping.times(pattern.matrix, x[..., None] * owned)
        residuals, jacobian = targets.at(blocks).residuals(values)
        design = grouping.by_group(jacobian @ spread).reshape(len(x), grouping.count, -1, slots)
        misses = grouping.by_group(residuals).reshape(len(x), grouping.count, -1, 1)
        return (residuals**2).sum(axis=-1), design.mT @ design, design.mT @ misses

    x = pattern.project(targets.own[:, None], sizes)[:, 0]
    blocks, lengths = np.arange(len(x)), np.ones(len(x))
    squares, information, pull = measure(blocks, x)
    done = np.zeros(len(x), bool)
    for _ in range(MOST_STEPS):
        ridge = information[blocks] * (1 + 1e-12 * np.eye(slots)) + 1e-200 * np.eye(slots)
        step = grouping.solve(ridge, pull[blocks])
        gain = (step * grouping.total(pull[blocks])).sum(axis=(1, 2))
        done[blocks] = gain * lengths[blocks] < CLOSE_ENOUGH * (1 + squares[blocks].sum(axis=1))
        going = ~done[blocks] & np.isfinite(gain)
        if not len(blocks := blocks[going]):
            break
        trial = x[blocks] + lengths[blocks, None] * step[going, :, 0]
        found = measure(blocks, trial)
        better = found[0].sum(axis=1) < squares[blocks].sum(axis=1)
        for kept, new in zip((x, squares, information, pull), (trial, *found), strict=True):
            kept[blocks[better]] = new[better]
        lengths[blocks] = np.where(better, np.minimum(2 * lengths[blocks], 1), lengths[blocks] / 3)
    return x, squares, information, done
