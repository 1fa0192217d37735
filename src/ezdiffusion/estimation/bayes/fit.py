"""`fit_bayes`: a hierarchical model of all subjects at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from ezdiffusion.base.errors import InputError, require_choice, require_whole
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.base.parallel import cores
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.design import coding
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.bayes import priors as prior_rules
from ezdiffusion.estimation.bayes import sampler, tables
from ezdiffusion.estimation.bayes.building import hierarchy_for
from ezdiffusion.estimation.bayes.likelihoods import LIKELIHOODS, OfSummaries, OfTrials
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.bayes.result import BayesFit
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.options import ParameterOptions
from ezdiffusion.models.declaration import varies_with_time

MOST_NUMBERS = 500_000_000  # limits coordinates × draws × chains, which must all fit into memory


def fit_bayes(
    trials: Trials,
    *,
    likelihood: Literal["summary", "trials"] | None = None,
    priors: Mapping[str, float | Sequence[float]] | None = None,
    draws: int = 1000,
    warmup: int = 400,
    chains: int = 4,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **parameters: Any,
) -> BayesFit:
    """Estimate population effects, with each subject drawn from the population.

    A main parameter without a formula has all the main effects and interactions of the conditions.
    Each intercept, and each effect that varies within subjects, may differ from subject to subject.
    This needs the extra `bayes`.

    Args:
        trials: The result of `read`, with at least two subjects.
        likelihood: "summary" uses each cell's accuracy, RT mean and RT variance. "trials" uses
            every trial's exact density. It is slower, but allows a start, variability across
            trials, contaminants, predictors that vary by trial, and other models. The default is
            "summary", or "trials" for a go/no-go task and for any other model.
        priors: Changes to the default priors, such as `{"boundary": (0.1, 0.1)}`. A parameter's name
            takes the mean and the SD of the prior on the population's average. With `_effect` it
            takes the SD of the prior on each effect, and with `_subjects` the scale of the prior on
            each SD across subjects. A prior on drift or boundary needs `scale`.
        draws: The number of draws that each chain keeps.
        warmup: The number of steps before those, which tune the sampler.
        chains: The number of chains, at least 2.
        seed: The seed of the sampler, and of the result's `predictive`.
        jobs: The most cores to use; by default, all. It does not change the draws.
        **parameters: `scale`, `model`, and a number or a formula for any parameter, as in `fit`. A
            formula needs an intercept, and may name conditions that vary between subjects. A
            variability, or `contaminants`, takes only "~ 1", which is one value for all subjects.

    Returns:
        A `BayesFit`. Its table has a row for each of the population's coefficients: `parameter` and
            `term`; the posterior's `mean` and `sd`, and its central 95% interval, `lower` and
            `upper`; `r_hat` and `ess_bulk`; `bf10`, the Bayes factor for an effect, which
            `bf10_half_width` and `bf10_double_width` repeat for a prior half and twice as wide; and
            `scale`. Check its `converged` before you report any of these.

    Raises:
        InputError: If there is only one subject, an option does not suit the likelihood, a prior is
            malformed, or a formula cannot be read or identified. Chains that do not converge give
            a warning in the result, and raise nothing.

    Examples:
        So few draws only serve as an illustration.

        >>> trials = ezd.read("examples/study", by="condition")
        >>> fit = ezd.fit_bayes(trials, boundary="~ 1", nondecision="~ 1", draws=20, warmup=50, chains=2)
        >>> fit.table.filter(parameter="drift")["term"].to_list()
        ['Intercept', 'condition[hard]']
    """
    require_trials(trials)
    notes = []
    if likelihood is None and trials.sample.window.go_no_go:
        likelihood = "trials"
        notes.append(
            Message(
                "likelihood_gave_way",
                "Summaries cannot describe a go/no-go task, so the likelihood of trials was used.",
            )
        )
    options = ParameterOptions.of(parameters)
    if likelihood is None:
        is_summarised = OfSummaries.estimator.can_fit(options.model_class)
        likelihood = "summary" if is_summarised else "trials"
    require_choice(Option("likelihood"), likelihood, LIKELIHOODS)
    require_whole(Option("draws"), draws, least=10)
    require_whole(Option("warmup"), warmup, least=10)
    require_whole(Option("chains"), chains, least=2)
    require_whole(Option("seed"), seed, least=0)
    if jobs is not None:
        require_whole(Option("jobs"), jobs, least=1)
    posterior = Posterior.of(hierarchy_for(trials, options, LIKELIHOODS[likelihood], priors or {}))
    sampled = _sample(posterior, draws=draws, warmup=warmup, chains=chains, seed=seed, jobs=jobs)
    result = _summarised(posterior, sampled, options.shown_scale, seed)
    warnings = (*result.warnings, *_warnings_on_data(result, posterior, options))
    return replace(result, notes=(*notes, *result.notes), warnings=warnings, inputs=trials.inputs)


def _sample(
    posterior: Posterior, *, draws: int, warmup: int, chains: int, seed: int, jobs: int | None
) -> sampler.Chains:
    """Run the chains, in parallel if that is faster."""
    if len(posterior.start) * draws * chains > MOST_NUMBERS:
        raise InputError(
            "too_many_draws",
            "That is too many draws to hold for so large a model. Lower {--draws}.",
        )
    is_solved = varies_with_time(posterior.hierarchy.model)
    is_slow = is_solved or posterior.hierarchy.likelihood.is_slow(posterior.hierarchy.sample)
    return sampler.sample(
        posterior.density,
        posterior.start,
        draws=draws,
        warmup=warmup,
        chains=chains,
        seed=seed,
        cores=(jobs or cores()) if is_slow else 1,
        is_curved=is_solved,
    )


def _summarised(posterior: Posterior, sampled: sampler.Chains, scale: float, seed: int) -> BayesFit:
    """The result, with a warning if the chains did not converge."""
    hierarchy = posterior.hierarchy
    chains, draws, _ = sampled.draws.shape
    effects = posterior.effects(sampled.draws, scale)
    table = tables.effects_table(hierarchy, effects, scale)
    spreads = tables.summary_table(
        hierarchy.deviations, posterior.subject_sds(sampled.draws, scale)
    )
    warning = tables.convergence_warning(table, spreads, sampled.divergences, draws, hierarchy)
    description = Message(
        "hierarchical_model",
        "Hierarchical model of {subjects:subject(s)} with the {likelihood} likelihood, at scale "
        "s = {scale:g}; {chains} chains of {draws:,} draws (seed {seed}).",
        subjects=hierarchy.subjects,
        likelihood=hierarchy.likelihood.name,
        scale=scale,
        chains=chains,
        draws=draws,
        seed=seed,
    )
    notes = (
        description,
        coding.describe(hierarchy.sample, posterior.mirrored),
        prior_rules.describe(hierarchy.table, hierarchy.priors, hierarchy.varying, scale),
    )
    return BayesFit(
        table=table.with_columns(scale=scale),
        notes=notes,
        warnings=(warning,) if warning else (),
        model=hierarchy.model,
        scale=scale,
        spreads=spreads.with_columns(scale=scale),
        converged=warning is None,
        divergences=sampled.divergences,
        effects=effects,
        prior_sds=tables.prior_sds(hierarchy, scale),
        _posterior=posterior,
        _chains=sampled,
        _seed=seed,
    )


def _warnings_on_data(
    result: BayesFit, posterior: Posterior, options: ParameterOptions
) -> list[Message]:
    """Warn of negative non-decision times, and of numeric predictors that may really be factors."""
    hierarchy = posterior.hierarchy
    warnings = []
    if "nondecision" in hierarchy.varying:
        negative = int((result.subjects["nondecision"] < 0).sum())
        if negative:
            warnings.append(
                Message(
                    "negative_nondecision",
                    "{cells:cell(s)} got a negative non-decision time, mostly due to very slow "
                    "RTs. Try {remedy}.",
                    cells=negative,
                    remedy=Setting(likelihood=OfTrials.name),
                )
            )
    spec = Spec(hierarchy.likelihood.estimator, options.settings(), hierarchy.model)
    return warnings + preparation.coded_numbers(hierarchy.sample, spec)
