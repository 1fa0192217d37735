"""Studies simulated from the prior or the posterior, beside the real one."""

from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.recording import as_recorded
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.estimation.bayes.hierarchy import Hierarchy
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.observed import performance, share
from ezdiffusion.models.observation import Observation
from ezdiffusion.models.simulating import Simulated, simulate_rows

MOST_POPULATIONS = 1000
MOST_REDRAWS = 20  # after this many tries at possible subjects, a new population is drawn


def from_prior(hierarchy: Hierarchy, rng: np.random.Generator) -> Floats:
    """Draw each subject's coefficients from the prior. Redraw any with impossible parameters."""
    structure = hierarchy.structure
    effects = len(hierarchy.effects)
    lowest, highest = np.transpose([parameter.limits for parameter in hierarchy.table])
    for _ in range(MOST_POPULATIONS):
        population = rng.normal(structure.prior_means, structure.prior_sds)
        sds = np.abs(population[effects:])
        coefficients = np.tile(population, (hierarchy.subjects, 1))
        to_draw: Ints = np.arange(hierarchy.subjects)
        for _ in range(MOST_REDRAWS):
            coefficients[to_draw, effects:] = sds * rng.standard_normal((len(to_draw), len(sds)))
            parameters = hierarchy.unit_parameters(coefficients)
            is_impossible = ((parameters < lowest) | (parameters > highest)).any(axis=1)
            if not is_impossible.any():
                return coefficients
            to_draw = np.unique(hierarchy.unit_subject[is_impossible])
    raise InputError(
        "impossible_priors",
        "These priors hardly ever give possible parameters. Make them narrower.",
    )


def simulated(posterior: Posterior, coefficients: Floats, rng: np.random.Generator) -> Sample:
    """Simulate the study's trials anew, for subjects with these coefficients."""
    hierarchy = posterior.hierarchy
    sample = hierarchy.sample.all_trials
    rows = hierarchy.unit_parameters(coefficients)[hierarchy.units.of_trial]
    upper_is_correct = sample.upper == sample.correct
    rows = hierarchy.table.mirrored(rows, posterior.mirrored & ~upper_is_correct)
    slowest = hierarchy.sample.slowest_rts
    drawn = Simulated(rt=np.empty(len(rows)), upper=np.empty(len(rows), bool))
    simulate_rows(hierarchy.model, Observation.in_fits(slowest[sample.cell]), rng, rows, drawn)
    return as_recorded(replace(sample, rt=drawn.rt, correct=drawn.upper == upper_is_correct))


def table(posterior: Posterior, draws: list[Floats], rng: np.random.Generator) -> pl.DataFrame:
    """Each condition's observed measures, beside those of a simulated study for each draw."""
    sample = posterior.hierarchy.sample
    condition = sample.group_cells(sample.conditions)
    studies = [_measures(simulated(posterior, draw, rng), condition) for draw in draws]
    median, lower, upper = np.nanquantile(studies, [0.5, 0.025, 0.975], axis=0)
    _, first_cells = np.unique(condition, return_index=True)
    names = list(_by_cell(sample))
    columns = {
        "measure": names * len(first_cells),
        "observed": _measures(sample, condition),
        "predicted": median,
        "predicted_lower": lower,
        "predicted_upper": upper,
    }
    return beside(sample.cells[np.repeat(first_cells, len(names))], columns).drop("subject")


def _by_cell(study: Sample) -> dict[str, Floats]:
    """Each measure's value in each cell."""
    cells = performance(study)
    measures = {
        "accuracy": cells.accuracy,
        "rt_mean": cells.rt_mean,
        "rt_sd": np.sqrt(cells.rt_variance),
    }
    if study.window.counts_timeouts:
        measures["timeouts"] = share(study.n_timeouts, study.all_trials.sizes)
    return measures


def _measures(study: Sample, condition: Ints) -> Floats:
    """The measures of each condition in turn, averaged over the subjects who have them."""
    averages = []
    for values in _by_cell(study).values():
        total = np.bincount(condition, np.nan_to_num(values))
        with np.errstate(invalid="ignore"):
            averages.append(total / np.bincount(condition, np.isfinite(values)))
    return np.column_stack(averages).ravel()
