"""The simple model by likelihood: no variability across trials."""

from ezdiffusion.data.sample import Sample
from ezdiffusion.fitting.interface import Estimates, Spec
from ezdiffusion.fitting.likelihood import fit_model


def estimate(sample: Sample, spec: Spec) -> Estimates:
    return fit_model(sample, spec, {"drift_sd": 0.0, "start_range": 0.0, "nondecision_range": 0.0})
