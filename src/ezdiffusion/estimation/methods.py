"""The estimators that can be asked for by name."""

from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Command, Option, Setting
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.estimator import Estimator
from ezdiffusion.estimation.ez.estimators import BiasedEZ, PlainEZ
from ezdiffusion.estimation.likelihood.estimators import Full, Regularized, Simple
from ezdiffusion.estimation.mixed.estimator import Mixed
from ezdiffusion.models.model import Model

METHODS = {x.name: x for x in (PlainEZ(), BiasedEZ(), Simple(), Full(), Regularized(), Mixed())}
DEFAULT_METHOD = PlainEZ.name
CONSENSUS = "consensus"  # the default way to test effects, which is no way to estimate


def find_estimator(method: str, model: type[Model]) -> Estimator:
    if method == CONSENSUS:
        raise InputError(
            "consensus_only_tests",
            "{given} is the way in which {compare} tests effects. For estimates, use {mixed}.",
            compare=Command("compare"),
            given=Setting(method=CONSENSUS),
            mixed=Setting(method=Mixed.name),
        )
    require_choice(Option("method"), method, METHODS)
    require_can_fit(METHODS[method], model)
    return METHODS[method]


def default_method(sample: Sample, model: type[Model]) -> str:
    if not sample.window.go_no_go:
        return usual_method(model)
    return Regularized.name if Regularized().can_fit(model) else Simple.name


def usual_method(model: type[Model]) -> str:
    """The default for a task with two responses."""
    return next(x.name for x in (PlainEZ(), Regularized(), Full()) if x.can_fit(model))


def simplest_method(sample: Sample) -> str:
    """EZ, or else the likelihood of the same model."""
    return Simple.name if sample.window.go_no_go else PlainEZ.name


def require_suits_task(estimator: Estimator, sample: Sample) -> None:
    if sample.window.go_no_go and estimator.needs_both_responses:
        raise InputError(
            "method_needs_two_responses",
            "The method {method} needs the RTs of two responses, which a go/no-go task lacks. "
            "Use one of: {choices}.",
            method=estimator.name,
            choices=[
                Setting(method=x.name) for x in METHODS.values() if not x.needs_both_responses
            ],
        )


def require_subjects_apart(estimator: Estimator) -> None:
    """Refuse shrunken estimates, for a job that takes each subject's as independent of the others'."""
    if estimator.pools_subjects:
        raise InputError(
            "method_pools_subjects",
            "This needs each subject's own estimates, but the method {method} draws them toward "
            "each other. Use one of: {choices}.",
            method=estimator.name,
            choices=[Setting(method=x.name) for x in METHODS.values() if not x.pools_subjects],
        )


def require_can_fit(estimator: Estimator, model: type[Model]) -> None:
    if not estimator.can_fit(model):
        raise InputError(
            "method_cannot_fit_model",
            "The method {method} cannot fit the model {model}. Use one of: {choices}.",
            method=estimator.name,
            model=model.__name__,
            choices=[Setting(method=x.name) for x in METHODS.values() if x.can_fit(model)],
        )
