"""Fitting any model by likelihood: from the design to each cell's estimates and flags."""

from collections.abc import Mapping

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.design import coding
from ezdiffusion.design.blocks import Design, separate_cells
from ezdiffusion.design.formulas import Formula, Rule
from ezdiffusion.design.grouping import Covariance, WeightedSums
from ezdiffusion.design.tying import tied_cells
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.collecting import Collector, free_parameters
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.estimation.likelihood.searching import LEAST_TRIALS, PatternSearch, Search
from ezdiffusion.models.observation import CONTAMINANTS
from ezdiffusion.models.parameters import Table, from_search


def fit_by_likelihood(sample: Sample, spec: Spec, is_penalised: bool) -> Estimates:
    table = spec.table
    fixed = _fixed_values(sample, spec)
    free = free_parameters(table.names, fixed)
    unusable = _unusable_cells(sample, spec, free)
    design = _design(sample, spec, free, usable=~np.any(list(unusable.values()), axis=0))
    mirrored = coding.mirrored_trials(sample, design, table)
    batches = []
    lower_bounds = np.zeros((len(sample), len(table)))
    if design.patterns:  # there are none if no cell can be fitted
        search = Search(sample, spec, design, mirrored, fixed, is_penalised)
        batches = search.run()
        lower_bounds = search.lower

    collector = Collector(sample, table, free)
    loglik = np.full(len(sample), np.nan)
    at_bound = np.zeros(len(sample), bool)
    for batch in batches:
        cells, first_units, rows = design.cell_rows(batch.pattern)
        covariance = _covariance(batch, is_penalised) if spec.intervals else None
        found = batch.found
        collector.add(batch.pattern, cells, rows, found.coefficients, covariance, found.converged)
        loglik[cells] = np.add.reduceat(found.loglik, first_units, axis=1)
        at_bound[cells] = _at_bound(batch, rows, table)

    values = collector.values(fixed)
    values |= _with_exact_zeros(values, free, table, lower_bounds)
    raised = unusable | {flags.UNCONVERGED: ~collector.converged}
    if CONTAMINANTS.name in free:
        raised[flags.GUESSES] = values[CONTAMINANTS.name] > flags.MANY_GUESSES
    raised[flags.AT_LIMIT] = at_bound | spec.model.at_joint_limit(values, free)
    return Estimates(
        table=table,
        values=values,
        intervals=collector.intervals(),
        flags=raised,
        statistics={"loglik": loglik, **collector.information_criteria(-2 * loglik)},
        coefficients=collector.coefficients(),
        notes=(coding.describe(sample, bool(mirrored.any())),),
        toward_upper=sample.response_coded and not mirrored.any(),
        mirrored=bool(mirrored.any()),
    )


def _fixed_values(sample: Sample, spec: Spec) -> dict[str, float]:
    """What the user fixed, and what is fixed unless the user gave it a formula."""
    assumed = spec.estimator.fixed_by_default(spec.table)
    if not sample.response_coded:
        assumed = spec.table.defaults("bias") | assumed
    return {name: x for name, x in assumed.items() if name not in spec.rules} | spec.fixed


def _unusable_cells(sample: Sample, spec: Spec, free: list[str]) -> dict[Flag, Mask]:
    """The cells that cannot be fitted, by their reason."""
    has_own_parameter = not spec.tied or any(
        name in free and name not in spec.rules for name in spec.table.with_role("main")
    )
    if not has_own_parameter:  # the cells share their parameters, so even one trial is of use
        return {flags.TOO_FEW: sample.sizes == 0}
    too_few = sample.sizes < LEAST_TRIALS
    first_rt = sample.rt[np.minimum(sample.offsets[:-1], len(sample.rt) - 1)]
    varies = np.bincount(sample.cell, sample.rt != first_rt[sample.cell], len(sample)) > 0
    return {flags.TOO_FEW: too_few, flags.NO_VARIANCE: ~varies & ~too_few}


def _design(sample: Sample, spec: Spec, free: list[str], usable: Mask) -> Design:
    has_formula = any(isinstance(rule, Formula) for rule in spec.rules.values())
    if not spec.tied or not (sample.conditions or has_formula):
        return separate_cells(sample, spec.table, free, usable)
    rules: dict[str, Rule] = {}
    for name in free:
        if name in spec.rules:
            rules[name] = spec.rules[name]
        elif spec.table[name].role == "main":
            rules[name] = sample.conditions
        elif spec.table[name].role == "bias":  # a bias is set before the stimulus is seen
            rules[name] = [x for x in sample.conditions if not sample.tells_stimulus(x)]
        else:
            rules[name] = []
    return tied_cells(sample, spec.table, rules, usable)


def _covariance(batch: PatternSearch, is_penalised: bool) -> Covariance:
    # The precision of a uniform prior between the bounds, 12 / width², is added to the information.
    # Near zero drift, a start range has the same effect as a shorter non-decision time. Without
    # this prior, the standard error of non-decision time would then be infinite.
    bounds = batch.bounds
    grouping = batch.pattern.grouping
    prior = grouping.on_diagonal(bounds.precision + 12 / (bounds.upper - bounds.lower) ** 2)
    covariance = grouping.covariance(batch.found.information + prior)
    if not is_penalised:
        return covariance
    # Penalties bias the estimates. Widen the covariance to allow for that bias, supposing that the
    # true values have twice the SD of the penalties. The factor 3 is 2² − 1.
    return covariance.widened(3 * bounds.precision)


def _at_bound(batch: PatternSearch, rows: WeightedSums, table: Table) -> Mask:
    """Blocks by cells: whether a coefficient of the cell ended at a bound that it should not reach.

    A variability of zero is an ordinary result, and the share of guesses has a flag of its own.
    """
    x = batch.found.coefficients
    index = batch.pattern.parameter_index
    is_of_model = np.array([parameter.role != "observation" for parameter in table])
    too_high = (x >= batch.bounds.upper) & is_of_model[index]
    too_low = (x <= batch.bounds.lower) & table.where("is_tested")[index]
    is_at_bound = (too_high | too_low)[..., None].astype(float)
    return rows.grouping.times(np.abs(rows.matrix), is_at_bound)[..., 0] > 0


def _with_exact_zeros(
    values: Mapping[str, Floats], free: list[str], table: Table, lower_bounds: Floats
) -> dict[str, Floats]:
    """Report as 0 the estimates that ended at a tiny lower bound.

    Those bounds are not 0 itself, because the derivatives do not exist there.
    """
    rounded = {}
    for name in free:
        if table[name].default == 0 and table[name].bounds[0] > 0:
            floor = 2 * from_search(table[name], lower_bounds[:, table.index(name)])
            rounded[name] = np.where(values[name] < floor, 0, values[name])
    return rounded
