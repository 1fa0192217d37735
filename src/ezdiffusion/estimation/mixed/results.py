"""What `fit` shows of a mixed model: each cell's estimates, and the population."""

import numpy as np
import polars as pl
from scipy import special

from ezdiffusion.base.arrays import Z95, Floats, matrix_times_vector
from ezdiffusion.base.messages import Command, Message
from ezdiffusion.design import coding
from ezdiffusion.design.formulas import formulas_among
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, Interval
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.mixed.model import MixedModel
from ezdiffusion.models.observation import CONTAMINANTS, OMISSIONS
from ezdiffusion.models.parameters import from_search

POPULATION = "population"  # the column `subject` of the coefficients has this
QUANTILES = special.ndtri((np.arange(400) + 0.5) / 400)  # these stand for a standard normal

SHRUNKEN = Message(
    "shrunken",
    "Each subject's estimates are drawn toward the population's, so they must not go into a test. "
    "{compare} tests conditions in the model.",
    compare=Command("compare"),
)


def estimates_of(model: MixedModel, spec: Spec) -> Estimates:
    sample, structure = model.sample, model.structure
    of_units = structure.linear_predictors(model.population.coefficients)
    at_estimates = model.likelihood.evaluate(of_units[None], model.possible)
    loglik = np.bincount(structure.cell, at_estimates.loglik[0], minlength=len(sample))
    linear, covariances = _cell_posteriors(model, at_estimates.curvature[0])
    errors = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    found = _in_cells(model, linear)
    lower = _in_cells(model, linear - _t95(model) * errors)
    upper = _in_cells(model, linear + _t95(model) * errors)
    is_fitted = np.isin(np.arange(len(sample)), structure.cell)
    values = found | {name: np.where(is_fitted, x, np.nan) for name, x in model.fixed.items()}
    raised = {flags.TOO_FEW: ~is_fitted, flags.UNCONVERGED: is_fitted & (not model.converged)}
    raised[flags.AT_LIMIT] = model.is_at_limit()
    if CONTAMINANTS.name in found:
        raised[flags.GUESSES] = found[CONTAMINANTS.name] > flags.MANY_GUESSES
    shown = [x for x in spec.table.names if x != OMISSIONS.name or sample.window.counts_timeouts]
    return Estimates(
        table=spec.table,
        values={name: values[name] for name in shown},
        intervals={
            x: Interval((upper[x] - lower[x]) / (2 * Z95), lower[x], upper[x]) for x in found
        },
        flags=raised,
        statistics={"loglik": np.where(is_fitted, loglik, np.nan)},
        coefficients=_coefficients(model, spec),
        population=_population(model),
        notes=(coding.describe(sample, model.mirrored), SHRUNKEN),
        toward_upper=model.toward_upper,
        mirrored=model.mirrored,
        congruency=sample.congruency_codes,
        covariances=_on_scale_of_search(model, spec, linear, covariances),
    )


def _on_scale_of_search(
    model: MixedModel, spec: Spec, linear: Floats, covariances: Floats
) -> Floats:
    """The covariances of the linear predictors, in the form that `Estimates` holds."""
    slopes = model.likelihood.links.slopes(linear) * _t95(model) / Z95
    free = np.array([spec.table.index(name) for name in model.structure.table.names])
    of_all = np.zeros((len(linear), len(spec.table), len(spec.table)))
    of_all[:, free[:, None], free] = covariances * slopes[:, :, None] * slopes[:, None, :]
    return of_all


def _t95(model: MixedModel) -> float:
    """Half an interval in standard errors, given that the population's spread is only estimated."""
    return float(special.stdtrit(model.df, 0.975))


def _cell_posteriors(model: MixedModel, curvature: Floats) -> tuple[Floats, Floats]:
    """For each cell, the means and the covariances of the linear predictors.

    `curvature` is each unit's at its estimates. The mean over the posterior, which the fit uses, is
    too great for an interval, since some of the points come close to the fastest RT.
    """
    structure, population = model.structure, model.population
    information = structure.summed(curvature @ structure.by_unit(structure.to_parameters))
    precision = np.linalg.inv(population.covariance)
    covariances = np.linalg.inv(precision + information)
    # The effects are uncertain too, and each subject's coefficients move with them.
    by_effects = covariances @ precision @ structure.to_coefficients
    covariances += by_effects @ model.covariance() @ by_effects.mT

    slopes = structure.cell_means(structure.by_unit(structure.to_parameters))
    subject = np.zeros(len(slopes), np.int64)
    subject[structure.cell] = structure.subject
    means = matrix_times_vector(slopes, population.coefficients[subject])
    return means, slopes @ covariances[subject] @ slopes.mT


def _own_scales(model: MixedModel, linear: Floats) -> dict[str, Floats]:
    links = model.likelihood.links
    # The lower bound of a square is tiny, and stands for zero.
    values = np.where(links.below_zero(linear) < 0, 0, links.values(linear))
    return {x.name: from_search(x, values[..., k]) for k, x in enumerate(model.structure.table)}


def _in_cells(model: MixedModel, linear: Floats) -> dict[str, Floats]:
    """Each parameter's values, with the guesses counted only up to each cell's slowest RT.

    That is their range in every other method, and in predictions.
    """
    values = _own_scales(model, linear)
    if CONTAMINANTS.name in values:
        slowest = model.sample.slowest_rts
        values[CONTAMINANTS.name] *= slowest / model.guesses_until
    return values


def _coefficients(model: MixedModel, spec: Spec) -> pl.DataFrame | None:
    """The population's effects in the formulas of the tested parameters."""
    names = [name for name in formulas_among(spec.rules) if spec.table[name].is_tested]
    errors = np.sqrt(np.diag(model.covariance()))
    steps = _t95(model) * errors
    table = pl.DataFrame(
        {
            "subject": POPULATION,
            "parameter": [effect.parameter for effect in model.structure.effects],
            "term": [effect.term for effect in model.structure.effects],
            "estimate": model.population.effects,
            "se": errors,
            "lower": model.population.effects - steps,
            "upper": model.population.effects + steps,
            "p": 2 * special.stdtr(model.df, -np.abs(model.population.effects) / errors),
        }
    )
    return table.filter(pl.col("parameter").is_in(names)) if names else None


def _population(model: MixedModel) -> pl.DataFrame:
    """The distribution over subjects of each parameter's mean over a subject's conditions."""
    structure = model.structure
    table = structure.table
    to_levels = structure.by_unit(structure.to_parameters).mean(axis=0)
    coefficients = (structure.to_coefficients @ model.population.effects)[structure.subject]
    means = matrix_times_vector(structure.by_unit(structure.to_parameters), coefficients)
    covariance = to_levels @ model.population.covariance @ to_levels.T
    sds = np.sqrt(np.diag(covariance))
    people = _own_scales(model, means.mean(axis=0) + np.outer(QUANTILES, sds))
    correlations = covariance / np.outer(sds, sds)
    return pl.DataFrame(
        {
            "parameter": list(table.names),
            "mean": [people[name].mean() for name in table.names],
            "sd": [people[name].std() for name in table.names],
            **{f"r_{name}": x for name, x in zip(table.names, correlations, strict=True)},
        }
    )
