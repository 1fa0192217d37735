"""The three methods that maximise the likelihood of any model."""

from collections.abc import Mapping
from typing import ClassVar

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation import flags, references
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Citation, Estimator, Spec
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.models import observation
from ezdiffusion.models.declaration import varies_with_time
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Table

CITED = "Ratcliff & Tuerlinckx, 2002"  # for the treatment of contaminants, whatever the model


class _ByLikelihood(Estimator):
    """Maximum likelihood. If it `is_penalised`, each parameter's `penalty` is added."""

    uses_each_trial = True
    needs_both_responses = False
    is_penalised: ClassVar[bool] = False

    def advice(self, model: type[Model]) -> Mapping[Flag, Message]:
        if _has_penalties(model) and not self.is_penalised:
            advice = Message("try_penalties", "try {--method regularized}")
        else:
            advice = Message("try_constraints", "fix some parameters, or tie them by a formula")
        return {flags.AT_LIMIT: advice, flags.TAIL_MISSING: advice}

    def estimate(self, sample: Sample, spec: Spec) -> Estimates:
        # Imported only now, since numba is slow to import and EZ does without it.
        from ezdiffusion.estimation.likelihood.fitting import fit_by_likelihood

        return fit_by_likelihood(sample, spec, self.is_penalised)

    def prediction_error(
        self, sample: Sample, estimates: Estimates, source: Ints, spec: Spec
    ) -> Floats:
        from ezdiffusion.estimation.likelihood.deviance import deviance  # it needs numba too

        return deviance(spec.model, sample, estimates, source)


class Simple(_ByLikelihood):
    """Maximum likelihood with no variability across trials."""

    name = "simple"

    def fixed_by_default(self, table: Table) -> dict[str, float]:
        return table.defaults("variability") | observation.ASSUMED

    def citation(self, model: type[Model]) -> Citation:
        return cite(model, "the {model} without across-trial variability {source}")


class Full(_ByLikelihood):
    """Plain maximum likelihood of all parameters."""

    name = "full"

    def citation(self, model: type[Model]) -> Citation:
        return cite(model, "the {full}{model} {source}")


class Regularized(_ByLikelihood):
    """Maximum likelihood with weak normal penalties, which stabilise estimates from few trials."""

    name = "regularized"
    is_penalised = True
    second_opinion = "ez"

    def can_fit(self, model: type[Model]) -> bool:
        return _has_penalties(model)

    def fixed_for_go_no_go(self, table: Table) -> dict[str, float]:
        # With only one response timed, the data say little of how the decision varies across trials.
        # The penalties alone would then set that, and raise the drifts by 10 to 30%.
        variabilities = table.defaults("variability")
        return {name: x for name, x in variabilities.items() if not table[name].is_time}

    def citation(self, model: type[Model]) -> Citation:
        return cite(model, "the {full}{model} {source} with weak normal penalties")


def cite(model: type[Model], template: str) -> Citation:
    """The `template` has places for the model's name, for its source, and for the word "full"."""
    full = "" if varies_with_time(model) else "full "
    by_default = f"with contaminants as in {CITED}" if varies_with_time(model) else CITED
    in_text, reference = model.source or (by_default, references.RATCLIFF_2002)
    description = template.format(model=model.label, source=f"({in_text})", full=full)
    return Citation(description, (reference,))


def _has_penalties(model: type[Model]) -> bool:
    return any(parameter.penalty for parameter in model.parameters)
