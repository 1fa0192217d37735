"""The full Ratcliff model by likelihood."""

from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.interface import Estimates, Spec
from ezdiffusion.estimation.likelihood.fitting import fit_model


def estimate(sample: Sample, spec: Spec) -> Estimates:
    return fit_model(sample, spec, {})
