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
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Table

CITED = "(Ratcliff & Tuerlinckx, 2002)"  # for the treatment of contaminants, whatever the model


class _ByLikelihood(Estimator):
    """Maximum likelihood. If it `is_penalised`, each parameter's `penalty` is added."""

    uses_each_trial = True
    needs_both_responses = False
    is_penalised: ClassVar[bool] = False

    def advice(self, model: type[Model]) -> Mapping[Flag, Message]:
        if _has_penalties(model) and not self.is_penalised:
            return {flags.AT_LIMIT: Message("try_penalties", "try {--method regularized}")}
        advice = Message("try_constraints", "fix some parameters, or tie them by a formula")
        return {flags.AT_LIMIT: advice}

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
        description = f"the {model.label} without across-trial variability {CITED}"
        return Citation(description, (references.RATCLIFF_2002,))


class Full(_ByLikelihood):
    """Plain maximum likelihood of all parameters."""

    name = "full"

    def citation(self, model: type[Model]) -> Citation:
        return Citation(f"the full {model.label} {CITED}", (references.RATCLIFF_2002,))


class Regularized(_ByLikelihood):
    """Maximum likelihood with weak normal penalties, which stabilise estimates from few trials."""

    name = "regularized"
    is_penalised = True
    second_opinion = "ez"

    def can_fit(self, model: type[Model]) -> bool:
        return _has_penalties(model)

    def citation(self, model: type[Model]) -> Citation:
        description = f"the full {model.label} {CITED} with weak normal penalties"
        return Citation(description, (references.RATCLIFF_2002,))


def _has_penalties(model: type[Model]) -> bool:
    return any(parameter.penalty for parameter in model.parameters)
