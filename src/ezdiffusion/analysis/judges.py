"""Which model judges the effects: by default the mixed one, together with EZ wherever EZ can."""

from dataclasses import replace
from typing import NamedTuple

from ezdiffusion.analysis.consensus import Consensus
from ezdiffusion.analysis.effects import EstimateTests
from ezdiffusion.analysis.layout import AllSubjects
from ezdiffusion.analysis.model_layout import tests_in_model
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.estimators import PlainEZ
from ezdiffusion.estimation.fit import Fit, fit_with
from ezdiffusion.estimation.methods import CONSENSUS
from ezdiffusion.estimation.mixed.estimator import Mixed
from ezdiffusion.estimation.options import ModelOptions

# These are the codes of the errors by which a method says that a job is beyond it.
BEYOND_EZ = ("method_cannot_fit_model", "varies_by_trial")
BEYOND_MIXED = ("too_few_for_mixed", "too_many_coefficients")

UNSETTLED = Message(
    "mixed_unconverged",
    "The mixed model did not converge, so its tests may be off. Look for subjects who did not do "
    "the task, or test fewer factors.",
)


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
    """Each cell's estimates. By default they are EZ's, without any option that only the full model has."""
    if options.method is not None or trials.sample.window.go_no_go:
        return fit_with(trials, options, bootstrap, seed, jobs)
    trials, _ = _prepared_for_mixed(
        trials, options, jobs
    )  # so that both models have the same cells
    known = PlainEZ().parameters(options.model_class.table)
    parameters = {name: x for name, x in options.parameters.items() if name in known}
    try:
        for_ez = replace(options, parameters=parameters, objective="likelihood")
        return fit_with(trials, for_ez, bootstrap, seed, jobs)
    except InputError as error:
        if error.message.code not in BEYOND_EZ:
            raise
    return fit_with(trials, replace(options, method=Mixed.name), bootstrap, seed, jobs)


def _prepared_for_mixed(
    trials: Trials, options: ModelOptions, jobs: int | None
) -> tuple[Trials, Spec]:
    for_mixed = replace(options, method=Mixed.name, pool_errors=False)
    return preparation.prepare(trials, for_mixed.spec(trials.sample, jobs))


def choose(
    fit: Fit,
    options: ModelOptions,
    subjects: AllSubjects,
    of_estimates: EstimateTests,
    jobs: int | None,
) -> Judge:
    is_default = options.method is None
    if not (is_default or fit.spec.estimator.pools_subjects):
        return Judge(of_estimates, fit.method)
    trials, spec = _prepared_for_mixed(fit.trials, options, jobs)
    try:
        model = tests_in_model(trials.sample, spec, subjects, fit.scale)
    except InputError as error:
        if fit.spec.estimator.pools_subjects or error.message.code not in BEYOND_MIXED:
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
        estimates=replace(of_estimates, as_in_model=True),
        asks_ez=not fit.spec.estimator.uses_each_trial,
    )
    warnings = () if model.main.model.converged else (UNSETTLED,)
    return Judge(tests, CONSENSUS if is_default else Mixed.name, warnings)
