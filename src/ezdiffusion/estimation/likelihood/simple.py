"""The simple model by likelihood: no variability across trials."""

from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.interface import Estimates, Spec
from ezdiffusion.estimation.likelihood.fitting import fit_model

# Fixed, since in so rigid a model an estimated share soaks up the misfit of real data; and small,
# since a share of 0.02 already biases clean data enough to spoil the intervals.
CONTAMINANTS = 0.005


def estimate(sample: Sample, spec: Spec) -> Estimates:
    steady = {"drift_sd": 0.0, "start_range": 0.0, "nondecision_range": 0.0}
    return fit_model(sample, spec, steady | {"contaminants": CONTAMINANTS})
