"""Which model judges the effects: by default the mixed one, together with EZ wherever EZ can."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ezdiffusion.analysis.consensus import Consensus
from ezdiffusion.analysis.effects import EstimateTests
from ezdiffusion.analysis.layout import AllSubjects
from ezdiffusion.analysis.model_layout import tests_in_model
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.design.formulas import Formula, formulas_among
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.estimators import PlainEZ
from ezdiffusion.estimation.fit import Fit, fit_with
from ezdiffusion.estimation.methods import CONSENSUS
from ezdiffusion.estimation.mixed.estimator import Mixed
from ezdiffusion.estimation.options import ModelOptions

# These are the codes of the errors by which a method says that a job is beyond it.
BEYOND_EZ = ("varies_by_trial",)
BEYOND_ONE_SUBJECT = ("unidentified_term",)
BEYOND_MIXED = ("too_few_for_mixed", "too_many_coefficients")


class Judge(NamedTuple):
    """The tests, the name of their method, and what a reader must know of that."""

    tests: EstimateTests | Consensus
    method: str
    warnings: tuple[Message, ...] = ()


def without_consensus(options: ModelOptions) -> ModelOptions:
    """Naming the default is the same as naming no method."""
    return replace(options, method=None) if options.method == CONSENSUS else options


def fit_of_cells(
    trials: Trials,
    options: ModelOptions,
    jobs: int | None,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
) -> Fit:
    """Each cell's estimates.

    For the diffusion model, they are by default EZ's, without any option that only the full model has.
    """
    if options.method is not None or trials.sample.window.go_no_go:
        return fit_with(trials, options, bootstrap, seed, jobs)
    if not PlainEZ().can_fit(options.model_class):
        return _or_by_mixed(trials, options, options, jobs, bootstrap, seed)
    # Preparing first gives both models the same cells.
    trials, spec = _prepared_for_mixed(trials, options, jobs)
    parameters = {x: y for x, y in options.parameters.items() if _suits_ez(x, trials.sample, spec)}
    for_ez = replace(options, parameters=parameters, objective="likelihood")
    return _or_by_mixed(trials, for_ez, options, jobs, bootstrap, seed)


def _or_by_mixed(
    trials: Trials,
    preferred: ModelOptions,
    options: ModelOptions,
    jobs: int | None,
    bootstrap: int | None,
    seed: int,
) -> Fit:
    """The `preferred` fit of each subject alone, unless only the mixed model can do the job."""
    beyond = BEYOND_EZ if PlainEZ().can_fit(options.model_class) else BEYOND_ONE_SUBJECT
    try:
        return fit_with(trials, preferred, bootstrap, seed, jobs)
    except InputError as error:
        if error.message.code not in beyond:
            raise
    return fit_with(trials, replace(options, method=Mixed.name), bootstrap, seed, jobs)


def _suits_ez(name: str, sample: Sample, spec: Spec) -> bool:
    """Whether EZ can take what the user said of a parameter."""
    formula = formulas_among(spec.rules).get(name, Formula())
    conditions = [x for x in formula.columns if x in sample.conditions]
    if not all(varies_within(sample.cells, x) for x in conditions):
        return False  # EZ fits each subject alone.
    if (
        spec.table[name].signed
        and sample.response_coded
        and any(map(sample.tells_stimulus, conditions))
    ):
        return False  # EZ's drift points to the correct response, whatever the stimulus.
    return name in PlainEZ().parameters(spec.table)


def _prepared_for_mixed(
    trials: Trials, options: ModelOptions, jobs: int | None
) -> tuple[Trials, Spec]:
    for_mixed = replace(options, method=Mixed.name, pool_errors=False)
    return preparation.prepare(trials, for_mixed.spec(trials.sample, jobs))


def uses_model(fit: Fit, options: ModelOptions) -> bool:
    return options.method is None or fit.spec.estimator.pools_subjects


def choose(
    fit: Fit,
    options: ModelOptions,
    subjects: AllSubjects,
    of_estimates: EstimateTests,
    jobs: int | None,
) -> Judge:
    if not uses_model(fit, options) or _is_only_congruency(fit, subjects):
        return Judge(of_estimates, fit.method)
    trials, spec = _prepared_for_mixed(fit.trials, options, jobs)
    has_complete_subjects = of_estimates.problem() is None
    try:
        model = tests_in_model(trials.sample, spec, subjects, fit.scale)
    except InputError as error:
        can_do_without = has_complete_subjects and not fit.spec.estimator.pools_subjects
        if not can_do_without or error.message.code not in BEYOND_MIXED:
            raise
        warning = Message(
            "mixed_impossible",
            "{cause} So only the {method} estimates were tested, in which an effect on one "
            "parameter can leak into the others.",
            cause=error.message,
            method=fit.method,
        )
        return Judge(of_estimates, fit.method, (warning,))
    tests = Consensus(
        model=model,
        estimates=replace(of_estimates, as_in_model=True) if has_complete_subjects else None,
        asks_ez=has_complete_subjects and not fit.spec.estimator.uses_each_trial,
    )
    if has_complete_subjects and not fit.spec.estimator.pools_subjects:
        table = spec.table
        tests = replace(tests, derived=tuple(table.derived), superseded=tuple(table.superseded))
    method = CONSENSUS if options.method is None else Mixed.name
    return Judge(tests, method, tuple(_warnings(tests)))


def _is_only_congruency(fit: Fit, subjects: AllSubjects) -> bool:
    """Whether a conflict model leaves nothing to test but mean RT and accuracy."""
    design = subjects.means
    has_others = fit.sample.apart_from_congruency(list(design.within)) or design.between
    return bool(fit.sample.congruency and not (has_others or design.covariates or fit.spec.rules))


def _warnings(tests: Consensus) -> Iterator[Message]:
    main = tests.model.main
    if not main.model.converged:
        yield Message(
            "mixed_unconverged",
            "The mixed model did not converge, so its tests may be off. Look for subjects who did "
            "not do the task, or test fewer factors.",
        )
    if (is_at_limit := main.model.is_at_limit()).any():
        yield Message(
            "at_limit_in_model",
            "The mixed model fits these subjects only at a limit, as it does those who guess: "
            "{subjects}. Check whether they did the task.",
            subjects=main.model.sample.cells["subject"]
            .filter(is_at_limit)
            .unique()
            .sort()
            .to_list(),
        )
    if tests.estimates is None:
        yield Message(
            "model_alone",
            "Too few subjects have estimates in every cell, so the mixed model decided alone, and "
            "mean RT and accuracy were not tested.",
        )
    if predictors := list(main.model.structure.units.predictors):
        yield Message(
            "slopes_not_tested",
            "Conditions were compared at the mean of {predictors}. For the slopes on that, see the "
            "coefficients of a fit by {--method mixed}.",
            predictors=predictors,
        )
    if main.untestable:
        yield Message(
            "sign_changes",
            "There is no test of {names}, whose sign changes from trial to trial.",
            names=main.untestable,
        )
