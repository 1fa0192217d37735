"""The full Ratcliff model by likelihood."""

from ezdiffusion.data.sample import Sample
from ezdiffusion.fitting.interface import Estimates, Spec
from ezdiffusion.fitting.likelihood import fit_model


def estimate(sample: Sample, spec: Spec) -> Estimates:
    return fit_model(sample, spec, {})
