"""Fitting by likelihood: what the simple, full and regularized methods share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.parallel import spread
from ezdiffusion.data.sample import Sample
from ezdiffusion.design import coding
from ezdiffusion.design.blocks import (
    VARIABILITIES,
    Design,
    Pattern,
    separate_cells,
    tied_cells,
)
from ezdiffusion.design.formulas import Formula, Rule
from ezdiffusion.design.grouping import Rows
from ezdiffusion.engine import objective
from ezdiffusion.engine.fitting import Fitted, fit_blocks
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.collecting import SQUARED, Collector
from ezdiffusion.estimation.interface import Estimates, Spec
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.starts import (
    BINNED_STARTS,
    FULL_STARTS,
    SIMPLE_STARTS,
    Rough,
)
from ezdiffusion.models.parameters import CORE, PARAMETERS

LEAST_TRIALS = 8
TASK_TRIALS = 6000  # about 20 ms of the full model

# Each parameter's centre and SD, on the kernels' scale.
Penalties = Callable[[Rough, Mask], Floats]


def fit_model(
    sample: Sample, spec: Spec, defaults: Mapping[str, float], penalties: Penalties | None = None
) -> Estimates:
    """`defaults` are the parameters that the method fixes, unless the user says otherwise."""
    unbiased = {} if sample.response_coded else {"start": 0.5}
    given = {**unbiased, **defaults, **spec.parameters}
    fixed = {name: x for name, x in given.items() if isinstance(x, float)}
    if not (free := [name for name in PARAMETERS if name not in fixed]):
        raise InputError("Every parameter is fixed, so there is nothing to fit. Free one.")
    design, unusable = _design(sample, spec, free, given)
    mirrored = coding.mirrored_trials(sample, design)
    sizes = np.bincount(design.trial_unit, minlength=len(design.unit_cell))
    collector = Collector(sample, free)
    loglik, spent, trials = np.full((3, len(sample)), np.nan)
    converged, limited = np.ones(len(sample), bool), np.zeros(len(sample), bool)
    for batch in _search(sample, spec, design, mirrored, fixed, sizes, penalties):
        pattern, found = batch.pattern, batch.found
        cells, first_units, rows = design.cell_rows(pattern, sizes)
        covariance = None
        if spec.intervals:
            # Bounds count as information. Near zero drift, a start range first acts just like a
            # shorter non-decision time, and only its bounds keep that one's error finite.
            lower, upper, _, precision = batch.limits.transpose(1, 0, 2)
            penalty = pattern.grouping.on_diagonal(precision + 12 / (upper - lower) ** 2)
            covariance = pattern.grouping.covariance(found.information + penalty)
            # Allow for the bias that penalties cause if the truth spreads twice as wide as they do.
            if penalties:
                covariance = covariance.widened(3 * precision)
        collector.add(pattern, cells, rows, found.coefficients, covariance)
        loglik[cells] = np.add.reduceat(found.loglik, first_units, axis=1)
        spent[cells] = pattern.size / cells.shape[1]
        trials[cells] = sample.sizes[cells].sum(axis=1)[:, None]
        converged[cells], limited[cells] = found.converged[:, None], batch.at_limit(rows)
    values = collector.values(fixed)
    return Estimates(
        values,
        collector.intervals(),
        unusable
        | {
            flags.UNCONVERGED: ~converged,
            flags.GUESSES: (values["contaminants"] > flags.MANY_GUESSES) & ("contaminants" in free),
            flags.AT_LIMIT: limited | _ranges_full(values, free),
        },
        {"loglik": loglik, "aic": 2 * (spent - loglik), "bic": spent * np.log(trials) - 2 * loglik},
        collector.coefficients(),
        (coding.describe(sample, bool(mirrored.any())),),
        toward_upper=sample.response_coded and not mirrored.any(),
        mirrored=bool(mirrored.any()),
    )


def _design(
    sample: Sample, spec: Spec, free: list[str], given: Mapping[str, float | Rule]
) -> tuple[Design, dict[str, Mask]]:
    """The design, and the flags of the cells that it leaves out."""
    alone = not spec.tied or any(name in free and name not in given for name in CORE)
    few = sample.sizes < (LEAST_TRIALS if alone else 1)
    starts = np.minimum(sample.offsets[:-1], len(sample.rt) - 1)
    varies = np.bincount(sample.cell, sample.rt != sample.rt[starts][sample.cell], len(sample)) > 0
    unusable = {flags.TOO_FEW: few, flags.NO_VARIANCE: ~varies & ~few & alone}
    usable = ~few & ~unusable[flags.NO_VARIANCE]
    lone = not sample.conditions and not any(isinstance(x, Formula) for x in spec.rules.values())
    if lone or not spec.tied:
        return separate_cells(sample, free, usable), unusable
    rules: dict[str, Rule] = {}
    for name in free:
        if name in spec.rules:
            rules[name] = spec.rules[name]
        elif name == "start":  # it is set before the stimulus is seen
            rules[name] = [x for x in sample.conditions if not sample.tells_stimulus(x)]
        else:
            rules[name] = [] if name in VARIABILITIES else sample.conditions
    return tied_cells(sample, rules, usable), unusable


@dataclass(frozen=True)
class Batch:
    """The searches of one pattern."""

    pattern: Pattern
    limits: Floats
    found: Fitted

    def at_limit(self, rows: Rows) -> Mask:
        """Blocks by cells. A variability of zero is an ordinary result, and does not count."""
        x, lower, upper = self.found.coefficients, self.limits[:, 0], self.limits[:, 1]
        owner = self.pattern.owner  # the share of contaminants has a flag of its own
        pressed = ((x >= upper) & (owner < 7)) | ((x <= lower) & (owner < 4))
        return (
            rows.grouping.times(np.abs(rows.matrix), pressed[..., None].astype(float))[..., 0] > 0
        )


def _search(
    sample: Sample,
    spec: Spec,
    design: Design,
    mirrored: Mask,
    fixed: dict[str, float],
    sizes: Ints,
    penalties: Penalties | None,
) -> list[Batch]:
    if not design.patterns:
        return []
    rough = Rough.of(sample, sample.upper ^ mirrored)
    data, runs = pack(sample, design, mirrored, rough.slowest, spec.objective == "quantile")
    simple = all(name in fixed for name in ("drift_sd", "start_range", "nondecision_range"))
    table = SIMPLE_STARTS[: 4 if fixed.get("contaminants") != 0 else 1] if simple else FULL_STARTS
    table = BINNED_STARTS if data.binned else table
    starts, bounds = rough.starts(table, fixed), rough.bounds(fixed)
    priors = penalties(rough, sample.sizes >= LEAST_TRIALS) if penalties else None
    constants = np.array([fixed.get(name, 0.0) ** (1 + (name in SQUARED)) for name in PARAMETERS])

    batches, tasks = [], list[Callable[[], None]]()
    for pattern in design.patterns:
        cells, unit_sizes = design.unit_cell[pattern.units], sizes[pattern.units]
        (blocks, units), size = pattern.units.shape, len(pattern.owner)
        grouping, slots = pattern.grouping, pattern.matrix.shape[1]
        limits = _limits(pattern, bounds[cells], priors)
        first = pattern.project(starts[cells].transpose(0, 2, 1, 3), unit_sizes)
        first = np.ascontiguousarray(np.clip(first, limits[:, None, 0], limits[:, None, 1]))
        found = Fitted(
            np.full((blocks, size), np.nan),
            np.full((blocks, units), np.nan),
            np.zeros(blocks, bool),
            np.full((blocks * spec.intervals, grouping.count, slots, slots), np.nan),
        )
        batches.append(Batch(pattern, limits, found))
        kernel_design = objective.Design(
            np.ascontiguousarray(pattern.matrix),
            pattern.owner,
            constants,
            grouping.group,
            grouping.local,
        )
        cost = (unit_sizes.sum() / blocks + 300 * units) / (30 if simple else 1)
        agreeing = len(table) if simple else 2 if penalties else 3
        # With so few trials the model is flagged and undetermined, and more starts only cost time.
        if unit_sizes.sum(axis=1).max() < flags.FEW_TRIALS and not simple:
            first = first[:, :3].copy()
        for part in _slices(blocks, int(TASK_TRIALS / cost) + 1):
            own = runs[part.start : part.stop + 1]
            subset = data._replace(runs=data.runs[own[0] : own[-1] + 1])
            out = Fitted._make(x[part] for x in found)
            arguments = (
                subset,
                kernel_design,
                own - own[0],
                limits[part],
                first[part],
                agreeing,
                out,
            )
            tasks.append(partial(fit_blocks, *arguments))
        runs = runs[blocks:]
    for _ in spread(lambda task: task(), tasks, spec.jobs, "Fitting" if spec.intervals else ""):
        pass
    return batches


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def _limits(pattern: Pattern, bounds: Floats, priors: Floats | None) -> Floats:
    """Blocks by (lower, upper, centre, precision) by coefficients, from each unit's bounds."""
    lower, upper = bounds[:, :, 0].min(axis=1), bounds[:, :, 1].max(axis=1)
    limits = np.zeros((len(bounds), 4, len(pattern.owner)))
    limits[:, 1] = upper[:, pattern.owner]
    limits[:, 0] = np.where(pattern.direct, lower[:, pattern.owner], -limits[:, 1])
    if priors is not None:
        limits[:, 2], limits[:, 3] = (
            priors[0, pattern.owner],
            pattern.direct / priors[1, pattern.owner] ** 2,
        )
    return limits


def _ranges_full(values: Mapping[str, Floats], free: list[str]) -> Mask:
    room = 2 * np.minimum(values["start"], 1 - values["start"])
    start = (values["start_range"] > 0.98 * room) & bool({"start", "start_range"} & {*free})
    return np.asarray(start | (values["nondecision_range"] > 1.98 * values["nondecision"]))
