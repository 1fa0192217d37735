"""Studies simulated from the prior or the posterior, beside the real one."""

from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.bayes.structure import Hierarchy
from ezdiffusion.models.model import Simulated, simulate_rows
from ezdiffusion.models.observation import Observation

MEASURES = ("accuracy", "rt_mean", "rt_sd")


def from_prior(model: Hierarchy, rng: np.random.Generator) -> Floats:
    """One draw of each subject's [β, u]. Subjects with impossible parameters are drawn again."""
    structure, fixed = model.structure, len(model.effects)
    subjects = len(structure.first_unit) - 1
    for _ in range(1000):
        values = np.tile(rng.normal(*structure.priors), (subjects, 1))
        sigma, redraw = np.abs(values[0, fixed:]), np.arange(subjects)
        for _ in range(20):
            values[redraw, fixed:] = sigma * rng.standard_normal((len(redraw), len(sigma)))
            rows = model.parameters(values[None], structure.matrix, model.unit_subject)[0]
            lowest, highest = np.transpose([parameter.limits for parameter in model.model.table])
            redraw = np.unique(model.unit_subject[((rows < lowest) | (rows > highest)).any(axis=1)])
            if not len(redraw):
                return values
    raise InputError("These priors hardly ever give possible parameters. Make them narrower.")


def simulated(posterior: Posterior, values: Floats, rng: np.random.Generator) -> Sample:
    """The study run again on subjects with these [β, u]."""
    model, sample = posterior.model, posterior.model.sample
    rows = model.parameters(values[None], model.structure.matrix, model.unit_subject)[0][
        model.design.trial_unit
    ]
    called = sample.upper == sample.correct  # for the upper response
    rows = model.model.table.mirrored(rows, posterior.mirrored & ~called)
    slowest = np.maximum.reduceat(sample.rt, sample.offsets[:-1])
    rt, upper = drawn = Simulated(np.empty(len(rows)), np.empty(len(rows), bool))
    simulate_rows(model.model, Observation.in_fits(slowest[sample.cell]), rng, rows, drawn)
    return replace(sample, rt=rt, correct=upper == called)


def table(posterior: Posterior, draws: list[Floats], rng: np.random.Generator) -> pl.DataFrame:
    """Each condition's accuracy, and mean and SD of correct RTs, averaged over subjects."""
    sample = posterior.model.sample
    level = sample.group_cells(sample.conditions)

    def measures(study: Sample) -> Floats:
        n, mean, variance, _ = (x[:, 1] for x in study.summary)
        cells = n / study.sizes, mean, np.sqrt(variance)
        with np.errstate(invalid="ignore"):
            return np.array(
                [
                    np.bincount(level, np.nan_to_num(x)) / np.bincount(level, np.isfinite(x))
                    for x in cells
                ]
            ).T.ravel()

    predicted = np.nanquantile(
        [measures(simulated(posterior, x, rng)) for x in draws], [0.5, 0.025, 0.975], axis=0
    )
    first = np.unique(level, return_index=True)[1]
    columns = {"measure": MEASURES * len(first), "observed": measures(sample)}
    columns |= dict(
        zip(("predicted", "predicted_lower", "predicted_upper"), predicted, strict=True)
    )
    return beside(sample.cells[np.repeat(first, len(MEASURES))], columns).drop("subject")
