"""Fitting the mixed model: from the trials to its likelihood, its priors and its first values."""

from dataclasses import replace

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.screening import truncated_at_fences
from ezdiffusion.design import coding
from ezdiffusion.design.blocks import Design, Pattern
from ezdiffusion.design.formulas import Rule
from ezdiffusion.engine.kernels import COARSE
from ezdiffusion.estimation import defaults
from ezdiffusion.estimation.collecting import free_parameters
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.likelihood.fitting import fit_by_likelihood
from ezdiffusion.estimation.likelihood.initial import initial_estimates, search_bounds
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.searching import bound_model
from ezdiffusion.estimation.mixed.alternating import alternate
from ezdiffusion.estimation.mixed.links import Links, is_logit
from ezdiffusion.estimation.mixed.model import MixedModel
from ezdiffusion.estimation.mixed.population import (
    Gaussians,
    Hyperprior,
)
from ezdiffusion.estimation.mixed.structure import (
    PopulationDesign,
    Structure,
    structure_of,
    within_part,
)
from ezdiffusion.estimation.mixed.subjects import UnitLikelihood
from ezdiffusion.models.parameters import Table, for_search

LEAST_SUBJECTS = 3
LEAST_SIZE = 1e-4  # of a parameter, as a share of the distance between its bounds
# These are in units of a parameter's typical size, which is 1 on a logit scale.
PRIOR_SD_OF_OTHERS = 1.5
PRIOR_SD_OF_TESTED = 10.0


def fit_mixed(sample: Sample, spec: Spec, population_design: PopulationDesign) -> MixedModel:
    _require_subjects(sample, population_design.is_included & sample.has_trials_to_fit)
    fixed = defaults.fixed_values(sample, spec, also={})
    free = Table(spec.table[name] for name in free_parameters(spec.table.names, fixed))
    conditions = population_design.conditions
    rules = {x.name: defaults.rule_for(x, sample, spec, conditions) for x in free}
    structure = structure_of(sample, free, rules, population_design)

    design = _as_one_block(structure, spec.table)
    mirrored = coding.mirrored_trials(sample, design, spec.table)
    # All cells share one range of guesses. If each range ended at its cell's slowest RT, that RT would
    # always look like a guess, and the tail of the decisions would seem too short.
    guesses_until = float(sample.slowest_rts[structure.cell].max())
    data, _ = pack(truncated_at_fences(sample), design, mirrored, spec.binned, guesses_until)
    first = _first_values(sample, spec, rules, fixed, bool(mirrored.any()))[structure.cell]
    links = _links(sample, spec, structure, mirrored, fixed, first)
    likelihood = UnitLikelihood(
        data=data._replace(model=bound_model(spec.model, fixed), effort=COARSE),
        table=spec.table,
        constants=spec.table.constants_for_search(fixed),
        links=links,
        jobs=spec.jobs,
    )
    possible = links.linear(first)
    prior = _hyperprior(structure, possible, links.sizes)
    population, converged = alternate(likelihood, structure, prior, possible)
    return MixedModel(
        sample=sample,
        structure=structure,
        likelihood=likelihood,
        prior=prior,
        population=population,
        fixed=fixed,
        possible=possible,
        guesses_until=guesses_until,
        mirrored=bool(mirrored.any()),
        converged=converged,
    )


def _require_subjects(sample: Sample, usable: Mask) -> None:
    if sample.cells["subject"].filter(usable).n_unique() < LEAST_SUBJECTS:
        raise InputError(
            "too_few_for_mixed",
            "The mixed model needs at least {least} subjects; if there are more, check {--subject}.",
            least=LEAST_SUBJECTS,
        )


def _as_one_block(structure: Structure, table: Table) -> Design:
    """The population's effects, as a design in which the whole study is one block."""
    whole_study = Pattern(
        units=structure.fitted[None],
        matrix=structure.effect_columns,
        parameter_index=np.array([table.index(x.parameter) for x in structure.effects]),
        direct=np.zeros(len(structure.effects), bool),
    )
    return Design([whole_study], structure.units.of_trial, structure.units.cell)


def _links(
    sample: Sample,
    spec: Spec,
    structure: Structure,
    mirrored: Mask,
    fixed: dict[str, float],
    first: Floats,
) -> Links:
    """All subjects share the bounds, which are the widest that any cell's own fit would have."""
    lower, upper = search_bounds(spec.model, initial_estimates(sample, mirrored, fixed), fixed)
    free = [spec.table.index(name) for name in structure.table.names]
    lower = lower[structure.cell].min(axis=0)[free]
    upper = upper[structure.cell].max(axis=0)[free]
    sizes = np.maximum(np.sqrt(np.mean(first**2, axis=0)), LEAST_SIZE * (upper - lower))
    return Links(structure.table, lower, upper, np.where(is_logit(structure.table), 1, sizes))


def _first_values(
    sample: Sample, spec: Spec, rules: dict[str, Rule], fixed: dict[str, float], mirrored: bool
) -> Floats:
    """Cells by free parameters, from a penalised fit of each subject alone."""
    parameters = {name: within_part(sample, rule) for name, rule in rules.items()} | fixed
    alone = fit_by_likelihood(
        sample, replace(spec, parameters=parameters, intervals=False), is_penalised=True
    )
    columns = []
    for name in rules:
        values = alone.values[name]
        if spec.table[name].signed and alone.mirrored != mirrored:
            values = values * coding.sign_of_correct(sample)
        columns.append(for_search(spec.table[name], values))
    values = np.column_stack(columns)
    is_known = np.isfinite(values.sum(axis=1))
    typical = np.median(values[is_known], axis=0) if is_known.any() else np.nan
    return np.where(is_known[:, None], values, typical)


def _hyperprior(structure: Structure, linear: Floats, sizes: Floats) -> Hyperprior:
    """Each unit's mean is weakly drawn toward the median of its parameter's first values."""
    table = structure.table
    sds = np.where(table.where("is_tested"), PRIOR_SD_OF_TESTED, PRIOR_SD_OF_OTHERS) * sizes
    index = np.array([table.index(effect.parameter) for effect in structure.effects])
    columns = structure.effect_columns / sds[index]
    information = columns.T @ columns / len(columns) * np.equal.outer(index, index)
    target = columns.mean(axis=0) * (np.median(linear, axis=0) / sds)[index]
    of_coefficients = [table.index(name) for name in structure.coefficient_parameter]
    is_level = np.diff(of_coefficients, prepend=-1) > 0
    effects_of_parameter = np.bincount(of_coefficients)[of_coefficients] - 1
    return Hyperprior(
        effects=Gaussians(information, target),
        widest_sds=sizes[of_coefficients],
        sd_powers=~is_level / np.maximum(effects_of_parameter, 1),  # a parameter's add up to 1
    )
