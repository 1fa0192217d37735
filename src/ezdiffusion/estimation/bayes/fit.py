"""`fit_bayes`: a hierarchical model of all subjects at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, require_choice, require_whole
from ezdiffusion.base.messages import Option, Setting, count, listing
from ezdiffusion.base.parallel import cores
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.design import coding
from ezdiffusion.design.formulas import Formula
from ezdiffusion.design.matrices import INTERCEPT
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.bayes import priors as prior_rules
from ezdiffusion.estimation.bayes import sampler
from ezdiffusion.estimation.bayes.evidence import WIDTHS, bayes_factors
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.bayes.result import BayesFit, subject_sds
from ezdiffusion.estimation.bayes.structure import Hierarchy, build, natural
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.estimators import PlainEZ
from ezdiffusion.estimation.likelihood.estimators import Simple
from ezdiffusion.estimation.options import ParameterOptions

WORST_R_HAT, LEAST_EFFECTIVE = 1.01, 400
MOST_NUMBERS = 500_000_000  # of all draws together


def fit_bayes(
    trials: Trials,
    *,
    likelihood: Literal["summary", "trials"] = "summary",
    priors: Mapping[str, float | Sequence[float]] | None = None,
    draws: int = 1000,
    warmup: int = 400,
    chains: int = 4,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **parameters: Any,
) -> BayesFit:
    """Estimate population effects, with each subject drawn from the population.

    Args:
        trials: The result of `read`.
        likelihood: Each cell's accuracy, RT mean and RT variance; or every trial's exact density.
        priors: Changes to the defaults, such as `{"drift_effect": 0.05, "boundary": (0.1, 0.1)}`.
        draws: For each chain.
        warmup: Steps of each chain that tune the sampler.
        parameters: `scale`, and a number or a formula for any parameter, as in `fit`.
    """
    require_trials(trials)
    require_choice(Option("likelihood"), likelihood, ("summary", "trials"))
    for option, value, least in (
        ("--draws", draws, 10),
        ("--warmup", warmup, 10),
        ("--chains", chains, 2),
        ("--seed", seed, 0),
    ):
        require_whole(option, value, least)
    options = ParameterOptions.of(parameters)
    model, priors_used = hierarchy_for(trials, options, likelihood, priors or {})
    posterior, scale = Posterior.of(model, likelihood), options.shown_scale
    if len(posterior.start) * draws * chains > MOST_NUMBERS:
        raise InputError("That is too many draws to hold for so large a model. Lower --draws.")
    # Threads take turns in Python between gradients, which only pays if a gradient is slow.
    slow = len(model.sample) > 500 or (likelihood == "trials" and len(model.sample.rt) > 8000)
    found = sampler.sample(
        posterior.density, posterior.start, draws=draws, warmup=warmup, chains=chains, seed=seed,
        cores=(jobs or cores()) if slow else 1, slow=slow or likelihood == "trials",
    )  # fmt: skip

    effects = _coefficients(posterior, found.draws, scale)
    prior_sds = np.array([np.nan if x.term == INTERCEPT else x.prior[1] for x in model.effects])
    prior_sds = model.to_scale(model.effects, prior_sds, scale)
    subjects = len(model.structure.first_unit) - 1
    factors = [
        dict.fromkeys(WIDTHS)
        if np.isnan(sd)
        else bayes_factors(effects[..., k].ravel(), sd, subjects - 1)
        for k, sd in enumerate(prior_sds)
    ]
    table = _summary(model.effects, effects).hstack(
        pl.DataFrame(factors, dict.fromkeys(WIDTHS, pl.Float64))
    )
    spreads = _summary(model.deviations, subject_sds(model, found.draws, scale))
    trouble = _trouble(
        pl.concat([table[spreads.columns], spreads]),
        table.height,
        found.divergences,
        draws,
        likelihood,
    )
    notes = (
        f"Hierarchical model of {count(subjects, 'subject')} with the {likelihood} likelihood, "
        f"at scale s = {scale:g}; "
        f"{chains} chains of {draws:,} draws (seed {seed}).",
        coding.describe(model.sample, posterior.mirrored),
        prior_rules.describe(
            model.model.table, priors_used, [x.parameter for x in model.deviations], scale
        ),
    )
    result = BayesFit(
        table=table.with_columns(scale=scale), notes=notes, inputs=trials.inputs, scale=scale,
        model=model.model,
        spreads=spreads.with_columns(scale=scale), converged=not trouble, divergences=found.divergences,
        effects=effects, prior_sds=prior_sds, _posterior=posterior, _chains=found, _seed=seed,
    )  # fmt: skip
    if "nondecision" in result.subjects.columns and (
        negative := (result.subjects["nondecision"] < 0).sum()
    ):
        trouble.append(
            f"{count(int(negative), 'cell')} got a negative non-decision time, mostly due to "
            "very slow RTs. Try --likelihood trials."
        )
    coded = preparation.coded_numbers(model.sample, Spec(PlainEZ(), options.settings()))
    return replace(result, warnings=(*trouble, *coded))


def hierarchy_for(
    trials: Trials,
    options: ParameterOptions,
    likelihood: str,
    priors: Mapping[str, float | Sequence[float]],
) -> tuple[Hierarchy, prior_rules.Priors]:
    model = options.model_class
    table = model.table
    settings = options.settings()
    by_trial = likelihood == "trials"
    # A subject's likelihood is that of one of these two estimators, and starts from its defaults.
    estimator = Simple() if by_trial else PlainEZ()
    known = estimator.parameters(table)
    others = [x for x in settings if x not in known and settings[x] != table[x].default]
    if others or not estimator.can_fit(model):
        raise InputError(
            "needs_trials",
            "{option} needs {remedy}.",
            option=Option(others[0] if estimator.can_fit(model) else "model"),
            remedy=Setting(likelihood="trials"),
        )
    conditions = trials.sample.conditions  # not those that formulas add, which may be covariates
    trials, spec = preparation.prepare(trials, Spec(estimator, settings, model))
    sample, filled = trials.sample, np.flatnonzero(trials.sample.sizes)
    sample = replace(
        sample,
        cells=sample.cells[filled],
        offsets=np.append(sample.offsets[filled], len(sample.rt)),
    )
    sample = replace(sample, response_coded=sample.response_coded and by_trial)
    if sample.cells["subject"].n_unique() < 2:
        raise InputError(
            "A hierarchical model needs several subjects. Check --subject, or use `fit`."
        )
    assumed = table.defaults("variability", "observation") | estimator.fixed_by_default(table)
    if not sample.response_coded:
        assumed |= table.defaults("bias")
    fixed = {name: x for name, x in (assumed | spec.fixed).items() if name not in spec.rules}
    formulas = {
        name: x if isinstance(x := spec.rules.get(name), Formula) else None
        for name in table.names
        if name not in fixed
    }
    if not any(table[name].is_tested for name in formulas):
        raise InputError("Every main parameter is fixed, so subjects cannot differ. Free one.")
    pace = prior_rules.pace_of(float(np.median(sample.rt)))
    resolved = prior_rules.resolve(table, priors, options.scale, pace)
    return build(model, sample, conditions, formulas, fixed, resolved), resolved


def _coefficients(posterior: Posterior, draws: Floats, scale: float) -> Floats:
    """As in `fit`: an intercept is the value at the reference levels, and at 0 of any number."""
    model, at = posterior.model, posterior.coordinates
    beta = at.centre + draws[..., : len(at.centre)] @ at.root.T
    intercepts = np.tile(model.structure.fixed, (*beta.shape[:2], 1))
    for k, column in enumerate(model.effects):
        intercepts[..., model.structure.parameter_index[k]] += beta[..., k] * (
            1 if column.term == INTERCEPT else -column.mean
        )
    intercepts = natural(intercepts, model.structure.ceilings, model.model.table)
    for k, column in enumerate(model.effects):
        if column.term == INTERCEPT:
            beta[..., k] = intercepts[..., model.structure.parameter_index[k]]
    return model.to_scale(model.effects, beta, scale)


def _summary(columns: Sequence[Any], draws: Floats) -> pl.DataFrame:
    found = (
        draws.mean(axis=(0, 1)),
        draws.std(axis=(0, 1)),
        *np.quantile(draws, [0.025, 0.975], axis=(0, 1)),
    )
    numbers = zip(
        ("mean", "sd", "lower", "upper", "r_hat", "ess_bulk"),
        (*found, *sampler.diagnostics(draws)),
        strict=True,
    )
    return pl.DataFrame(
        {
            "parameter": [x.parameter for x in columns],
            "term": [x.term for x in columns],
            **dict(numbers),
        }
    )


def _trouble(
    table: pl.DataFrame, coefficients: int, divergences: int, draws: int, likelihood: str
) -> list[str]:
    """`table` has the coefficients, and then the SDs, of which less is asked."""
    r_hat, effective = table["r_hat"].to_numpy(), table["ess_bulk"].to_numpy()[:coefficients]
    signs = [count(divergences, "divergence")] * (divergences > 0)
    if not (r_hat[:coefficients].max() <= WORST_R_HAT and r_hat.max() <= 1.05):
        signs.append(f"R-hat up to {r_hat.max():.3f}")
    if not effective.min() >= LEAST_EFFECTIVE:
        signs.append(f"as few as {effective.min():.0f} effective draws")
    other = '--nondecision-range "~ 1"' if likelihood == "trials" else "--max-rt"
    remedy = (
        f'Try --draws {3 * draws} --warmup 1500; then simpler formulas, such as "~ 1", or {other}.'
    )
    return [
        f"The sampler did not converge ({listing(signs)}), so do not report these numbers. {remedy}"
    ] * bool(signs)
