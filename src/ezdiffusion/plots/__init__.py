"""Figures: each function takes a result, and gives a matplotlib Figure."""

from ezdiffusion.plots.findings import checks, posteriors, ranking
from ezdiffusion.plots.fits import distributions, quantile_probability
from ezdiffusion.plots.parameters import agreement, estimates, speed_accuracy
from ezdiffusion.plots.paths import process
from ezdiffusion.plots.saving import save
from ezdiffusion.plots.studies import power, recovery
from ezdiffusion.plots.time_course import conditional_accuracy, delta
from ezdiffusion.plots.timeouts import timeouts

__all__ = [
    "agreement",
    "checks",
    "conditional_accuracy",
    "delta",
    "distributions",
    "estimates",
    "posteriors",
    "power",
    "process",
    "quantile_probability",
    "ranking",
    "recovery",
    "save",
    "speed_accuracy",
    "timeouts",
]
