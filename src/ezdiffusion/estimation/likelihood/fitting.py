"""Fitting any model by likelihood: from the design to each cell's estimates and flags."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.design import coding
from ezdiffusion.design.blocks import Design, separate_cells
from ezdiffusion.design.formulas import formulas_among
from ezdiffusion.design.grouping import WeightedSums
from ezdiffusion.design.tying import tied_cells
from ezdiffusion.estimation import defaults, flags, prediction
from ezdiffusion.estimation.collecting import Collector, free_parameters
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.estimation.likelihood.intervals import intervals_of, uncertainty_of
from ezdiffusion.estimation.likelihood.searching import LEAST_TRIALS, PatternSearch, Search
from ezdiffusion.models.observation import CONTAMINANTS, OMISSIONS
from ezdiffusion.models.parameters import Table, from_search

# With 400 trials of the full model, 5% past the deadline raise the mean estimate of drift by 11%.
MUCH_PAST_END = 0.03
# A standard error above this share of its estimate is large. The boundary's is otherwise about 7%.
LARGE_ERROR = 0.1


def fit_by_likelihood(sample: Sample, spec: Spec, is_penalised: bool) -> Estimates:
    table = spec.table
    fixed = defaults.fixed_values(sample, spec, also={})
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
    uncertainties = [uncertainty_of(x, table, is_penalised) for x in batches if spec.intervals]
    for batch, uncertainty in zip_longest(batches, uncertainties):
        cells, first_units, rows = design.cell_rows(batch.pattern)
        covariance = uncertainty.covariance if uncertainty else None
        found = batch.found
        collector.add(batch.pattern, cells, rows, found.coefficients, covariance, found.converged)
        loglik[cells] = np.add.reduceat(found.loglik, first_units, axis=1)
        at_bound[cells] = _at_bound(batch, rows, table)

    values = collector.values(fixed)
    values |= _with_exact_zeros(values, free, table, lower_bounds)
    if not sample.window.counts_timeouts:
        del values[OMISSIONS.name]  # it means nothing without time-outs
    raised = unusable | {flags.UNCONVERGED: ~collector.converged}
    if CONTAMINANTS.name in free:
        raised[flags.GUESSES] = values[CONTAMINANTS.name] > flags.MANY_GUESSES
    raised[flags.AT_LIMIT] = at_bound | spec.model.at_joint_limit(values, free)
    estimates = Estimates(
        table=table,
        values=values,
        intervals=intervals_of(collector, design, batches, uncertainties, values),
        flags=raised,
        statistics={"loglik": loglik, **collector.information_criteria(-2 * loglik)},
        coefficients=collector.coefficients(),
        notes=(coding.describe(sample, bool(mirrored.any())),),
        toward_upper=sample.response_coded and not mirrored.any(),
        mirrored=bool(mirrored.any()),
        congruency=sample.congruency_codes,
        covariances=collector.covariances,
    )
    if is_penalised or not spec.intervals:
        return estimates
    return replace(estimates, flags=raised | _tail_flag(sample, spec, estimates))


def _tail_flag(sample: Sample, spec: Spec, estimates: Estimates) -> dict[Flag, Mask]:
    """Flag the cells whose decisions vary across trials by an amount that only their tail could show."""
    varying = [x for x in estimates.estimated if spec.table[x].role == "variability"]
    shows_early = [spec.table[x].is_time or spec.table[x].is_weak for x in varying]
    if all(shows_early) or np.isinf(sample.window.end).all():
        return {}
    is_uncertain = np.zeros(len(sample), bool)
    for name in estimates.tested:
        if spec.table[name].link == "log":  # only a positive parameter has a relative error
            is_uncertain |= estimates.intervals[name].se > LARGE_ERROR * estimates.values[name]
    is_cut = prediction.share_past_end(spec.model, sample, estimates) > MUCH_PAST_END
    return {flags.TAIL_MISSING: is_cut & is_uncertain}


def _unusable_cells(sample: Sample, spec: Spec, free: list[str]) -> dict[Flag, Mask]:
    """The cells that cannot be fitted, by their reason."""
    timed = sample.shared_rts
    is_empty = ~sample.has_trials_to_fit
    has_own_parameter = not spec.tied or any(
        name in free and name not in spec.rules for name in spec.table.with_role("main")
    )
    if spec.table.has_congruency:
        shared = (
            sample.cells_over_congruency if has_own_parameter else sample.group_cells(["subject"])
        )
        too_few = is_empty | (np.bincount(shared, sample.sizes)[shared] < LEAST_TRIALS)
        codes = sample.congruency_codes
        kinds = sum(np.bincount(shared, ~is_empty & (codes == x)) > 0 for x in np.unique(codes))
        return {flags.TOO_FEW: too_few, flags.ONE_KIND: np.asarray(kinds)[shared] < 2}
    if not has_own_parameter:  # the cells share their parameters, so even one trial is of use
        return {flags.TOO_FEW: is_empty}
    too_few = (timed.sizes < LEAST_TRIALS)[sample.shared_rts_cell] | is_empty
    first_rt = timed.rt[np.minimum(timed.offsets[:-1], len(timed.rt) - 1)]
    varies = np.bincount(timed.cell, timed.rt != first_rt[timed.cell], len(timed)) > 0
    return {flags.TOO_FEW: too_few, flags.NO_VARIANCE: ~varies[sample.shared_rts_cell] & ~too_few}


def _design(sample: Sample, spec: Spec, free: list[str], usable: Mask) -> Design:
    is_tied = spec.tied or sample.window.go_no_go
    if not is_tied or not (sample.conditions or formulas_among(spec.rules)):
        return separate_cells(sample, spec.table, free, usable)
    rules = {
        name: defaults.rule_for(spec.table[name], sample, spec, sample.conditions) for name in free
    }
    return tied_cells(sample, spec.table, rules, usable)


def _at_bound(batch: PatternSearch, rows: WeightedSums, table: Table) -> Mask:
    """Blocks by cells: whether a coefficient of the cell ended at a bound that it should not reach.

    A variability or a collapse of zero is an ordinary result. The share of guesses has a flag of its
    own, and so has a weak parameter.
    """
    x = batch.found.coefficients
    index = batch.pattern.parameter_index
    is_of_model = np.array([parameter.role != "observation" for parameter in table])
    is_tested = table.where("is_tested")
    upper_counts = is_tested | (is_of_model & ~table.where("is_weak"))
    lower_counts = is_tested & ~table.where("may_be_absent")
    too_high = (x >= batch.bounds.upper) & upper_counts[index]
    too_low = (x <= batch.bounds.lower) & lower_counts[index]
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
