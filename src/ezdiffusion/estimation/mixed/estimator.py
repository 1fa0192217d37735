"""The method `mixed`."""

from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Citation, Spec
from ezdiffusion.estimation.likelihood.estimators import Regularized, cite
from ezdiffusion.models.model import Model


class Mixed(Regularized):
    """Like `Regularized`, but the study's own population takes the place of the penalties."""

    name = "mixed"
    pools_subjects = True

    def can_fit(self, model: type[Model]) -> bool:
        return True

    def citation(self, model: type[Model]) -> Citation:
        return cite(
            model,
            "the {model} {source} as a mixed-effects model with correlated random effects of "
            "subjects on all parameters",
        )

    def estimate(self, sample: Sample, spec: Spec) -> Estimates:
        # Imported only now, since numba is slow to import and EZ does without it.
        from ezdiffusion.estimation.mixed.fitting import fit_mixed
        from ezdiffusion.estimation.mixed.results import estimates_of
        from ezdiffusion.estimation.mixed.structure import PopulationDesign

        return estimates_of(fit_mixed(sample, spec, PopulationDesign.of(sample)), spec)
