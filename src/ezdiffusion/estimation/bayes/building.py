"""From a user's options and formulas to a `Hierarchy`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Command, Option, Setting
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.design.blocks import first_identified, units_of
from ezdiffusion.design.formulas import Formula, formulas_among, saturated
from ezdiffusion.design.matrices import INTERCEPT, Matrix
from ezdiffusion.estimation import defaults, preparation
from ezdiffusion.estimation.bayes.hierarchy import Coefficient, Hierarchy
from ezdiffusion.estimation.bayes.likelihoods import Likelihood, OfTrials
from ezdiffusion.estimation.bayes.priors import Priors, pace_of, resolve
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.options import ParameterOptions
from ezdiffusion.models.declaration import varies_with_time
from ezdiffusion.models.parameters import GroupPrior, Parameter, Prior

MOST_DEVIATIONS = 120


def hierarchy_for(
    trials: Trials,
    options: ParameterOptions,
    likelihood: Likelihood,
    prior_changes: Mapping[str, float | Sequence[float]],
) -> Hierarchy:
    """The model that the options ask for."""
    # A formula may add conditions, which must not become factors of the other parameters.
    conditions = trials.sample.conditions
    if trials.sample.window.go_no_go and likelihood.estimator.needs_both_responses:
        raise InputError(
            "needs_trials",
            "A go/no-go task needs {remedy}.",
            remedy=Setting(likelihood=OfTrials.name),
        )
    trials, spec = preparation.prepare(trials, _spec(options, likelihood))
    sample = _sample(trials.sample, spec)
    fixed = _fixed_values(sample, spec)
    priors = resolve(spec.table, prior_changes, options.scale, pace_of(float(np.median(sample.rt))))
    formulas = formulas_among(spec.rules)
    units = units_of(sample, list(formulas.values()))
    within = {*units.predictors, *(x for x in sample.conditions if varies_within(sample.cells, x))}
    stimulus_conditions = {
        x for x in sample.conditions if sample.response_coded and sample.tells_stimulus(x)
    }

    effects = []
    deviations = []
    for parameter in spec.table:
        name = parameter.name
        if name in fixed:
            continue
        prior = _prior_for(name, priors, formulas.get(name))
        intercept = Coefficient(
            parameter=name,
            term=INTERCEPT,
            column=np.ones(len(units.cell)),
            column_mean=0,
            prior_mean=prior.mean,
            prior_sd=prior.sd,
        )
        effects.append(intercept)
        if prior.subject_sd:
            deviations.append(intercept._replace(prior_mean=0, prior_sd=prior.subject_sd))
        if isinstance(prior, Prior):
            if name in formulas:
                choices = [formulas[name]]
            else:
                choices = _default_formulas(parameter, sample, conditions)
            matrix = first_identified(name, choices, sample, units)
            own_effects, own_deviations = _slopes(
                name, matrix, prior, within, stimulus_conditions if parameter.signed else set()
            )
            effects += own_effects
            deviations += own_deviations
    _require_few(deviations)
    return Hierarchy(spec.model, likelihood, sample, units, priors, fixed, effects, deviations)


def _spec(options: ParameterOptions, likelihood: Likelihood) -> Spec:
    """The options as a `Spec`. Refuses a model or a parameter that the likelihood cannot fit."""
    model = options.model_class
    settings = options.settings()
    if likelihood.estimator.can_fit(model):
        known = likelihood.estimator.parameters(model.table)
        refused = [x for x in settings if x not in known and settings[x] != model.table[x].default]
    else:
        refused = ["model"]
    if refused:
        raise InputError(
            "needs_trials",
            "{option} needs {remedy}.",
            option=Option(refused[0]),
            remedy=Setting(likelihood=OfTrials.name),
        )
    return Spec(likelihood.estimator, settings, model, congruency=options.congruency)


def _sample(sample: Sample, spec: Spec) -> Sample:
    """The cells that have trials to fit. For summaries, the upper boundary is the correct response."""
    trials = sample.all_trials
    filled = np.flatnonzero(sample.has_trials_to_fit)
    if len(filled) < len(sample):
        is_kept = np.isin(trials.cell, filled)
        offsets = np.append(0, np.cumsum(trials.sizes[filled]))
        trials = trials.take(is_kept, offsets, sample.cells[filled])
    response_coded = sample.response_coded and spec.estimator.uses_each_trial
    sample = replace(trials, response_coded=response_coded).timeouts_apart()
    if sample.cells["subject"].n_unique() < 2:
        raise InputError(
            "one_subject",
            "A hierarchical model needs several subjects. Check {--subject}, or use {command}.",
            command=Command("fit"),
        )
    return sample


def _fixed_values(sample: Sample, spec: Spec) -> dict[str, float]:
    """What the user fixed, and what is fixed unless the user gave it a formula."""
    table = spec.table
    also = table.defaults("variability")
    if not spec.estimator.uses_each_trial:
        also |= table.defaults("observation")
    fixed = defaults.fixed_values(sample, spec, also)
    if varies_with_time(spec.model):  # these models fit badly without their variabilities
        for name in table.with_role("variability"):
            if name not in spec.fixed and table[name].prior:
                fixed.pop(name, None)
    if all(parameter.name in fixed for parameter in table if parameter.is_tested):
        raise InputError(
            "all_fixed", "Every main parameter is fixed, so subjects cannot differ. Free one."
        )
    return fixed


def _prior_for(name: str, priors: Priors, formula: Formula | None) -> Prior | GroupPrior:
    """A free parameter's prior, which must suit its formula."""
    if name not in priors:
        raise InputError(
            "no_prior",
            "{name} has no prior. Give it one in the model's table, or fix it.",
            name=name,
        )
    prior = priors[name]
    if formula and isinstance(prior, GroupPrior) and formula.terms:
        raise InputError(
            "one_value_for_group",
            'In a hierarchical model, {option} takes "~ 1" or a number.',
            option=Option(name),
        )
    if formula and not formula.intercept:
        raise InputError(
            "intercept_needed",
            "In a hierarchical model, {option} takes a formula with an intercept.",
            option=Option(name),
        )
    return prior


def _default_formulas(parameter: Parameter, sample: Sample, conditions: list[str]) -> list[Formula]:
    names = [x for x in conditions if sample.cells[x].n_unique() > 1]
    return saturated(defaults.conditions_for(parameter, sample, names))


def _slopes(
    name: str, matrix: Matrix, prior: Prior, within: set[str], reversing: set[str]
) -> tuple[list[Coefficient], list[Coefficient]]:
    """The effects that follow the intercept, and deviations for those that vary `within` subjects.

    The `reversing` conditions change the parameter's sign, so their effect is twice its size.
    """
    effects = []
    deviations = []
    for k in range(1, len(matrix.names)):
        column = matrix.values[:, k]
        # A slope's prior is for a change of two SDs, which is about that between two levels.
        change = 1 if np.isin(column, (0, 1)).all() else 2 * column.std()
        effect_sd = 2 * prior.sd if reversing.issuperset(matrix.terms[k]) else prior.effect_sd
        effect = Coefficient(
            parameter=name,
            term=matrix.names[k],
            column=column - column.mean(),
            column_mean=column.mean(),
            prior_mean=0,
            prior_sd=effect_sd / change,
        )
        effects.append(effect)
        if within.issuperset(matrix.terms[k]):
            deviations.append(effect._replace(prior_sd=prior.subject_sd / change))
    return effects, deviations


def _require_few(deviations: list[Coefficient]) -> None:
    if len(deviations) > MOST_DEVIATIONS:
        raise InputError(
            "too_many_coefficients",
            'Each subject would have {effects} effects. Give simpler formulas, such as "~ 1".',
            effects=len(deviations),
        )
