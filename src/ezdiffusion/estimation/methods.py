"""The methods by name."""

from importlib import import_module
from typing import cast

from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.interface import Estimates, Estimator, Spec

METHODS = ("ez", "ez2", "simple", "full", "regularized")
_HOMES = {"ez": "ez.closed_form", "ez2": "ez.ez2", **{x: f"likelihood.{x}" for x in METHODS[2:]}}


def estimator(method: str) -> Estimator:
    """A method is the module of its name, imported only when it is used."""
    return cast(Estimator, import_module(f"ezdiffusion.estimation.{_HOMES[method]}"))


def estimate(sample: Sample, spec: Spec) -> Estimates:
    return estimator(spec.method).estimate(sample, spec)
