"""The methods by name."""

from importlib import import_module
from typing import cast

from ezdiffusion.data.sample import Sample
from ezdiffusion.fitting.interface import Estimates, Estimator, Spec

METHODS = ("ez", "ez2", "simple", "full", "regularized")


def estimator(method: str) -> Estimator:
    """A method is the module of its name, imported only when it is used."""
    return cast(Estimator, import_module(f"ezdiffusion.fitting.{method}"))


def estimate(sample: Sample, spec: Spec) -> Estimates:
    return estimator(spec.method).estimate(sample, spec)
