"""Studies simulated from the prior or the posterior, beside the real one."""

from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.estimation.bayes.hierarchy import Hierarchy
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.models.observation import Observation
from ezdiffusion.models.simulating import Simulated, simulate_rows

MEASURES = ("accuracy", "rt_mean", "rt_sd")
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
    sample = hierarchy.sample
    rows = hierarchy.unit_parameters(coefficients)[hierarchy.units.of_trial]
    upper_is_correct = sample.upper == sample.correct
    rows = hierarchy.table.mirrored(rows, posterior.mirrored & ~upper_is_correct)
    slowest = np.maximum.reduceat(sample.rt, sample.offsets[:-1])
    drawn = Simulated(rt=np.empty(len(rows)), upper=np.empty(len(rows), bool))
    simulate_rows(hierarchy.model, Observation.in_fits(slowest[sample.cell]), rng, rows, drawn)
    return replace(sample, rt=drawn.rt, correct=drawn.upper == upper_is_correct)


def table(posterior: Posterior, draws: list[Floats], rng: np.random.Generator) -> pl.DataFrame:
    """Each condition's observed measures, beside those of a simulated study for each draw."""
    sample = posterior.hierarchy.sample
    condition = sample.group_cells(sample.conditions)
    studies = [_measures(simulated(posterior, draw, rng), condition) for draw in draws]
    median, lower, upper = np.nanquantile(studies, [0.5, 0.025, 0.975], axis=0)
    _, first_cells = np.unique(condition, return_index=True)
    columns = {
        "measure": MEASURES * len(first_cells),
        "observed": _measures(sample, condition),
        "predicted": median,
        "predicted_lower": lower,
        "predicted_upper": upper,
    }
    return beside(sample.cells[np.repeat(first_cells, len(MEASURES))], columns).drop("subject")


def _measures(study: Sample, condition: Ints) -> Floats:
    """The `MEASURES` of each condition in turn, averaged over the subjects who have them."""
    cells = summarise(study)
    averages = []
    for values in (cells.accuracy, cells.mean, np.sqrt(cells.variance)):
        total = np.bincount(condition, np.nan_to_num(values))
        with np.errstate(invalid="ignore"):
            averages.append(total / np.bincount(condition, np.isfinite(values)))
    return np.column_stack(averages).ravel()
