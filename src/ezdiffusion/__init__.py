"""Diffusion-model analysis of two-choice response times, from raw files to findings."""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any

from ezdiffusion.base import forks

__version__ = "0.1.0"

# Each name is imported on first use, so that plain EZ never waits for numba or matplotlib.
_HOMES = {
    "DataWarning": "base.errors",
    "Diffusion": "models.ddm",
    "InputError": "base.errors",
    "Recipe": "data.recipe",
    "check": "estimation.ez.checks",
    "compare": "analysis.comparison",
    "reliability": "analysis.reliability",
    "select": "analysis.selection",
    "Population": "studies.populations",
    "power": "studies.power",
    "recover": "studies.recovery",
    "replicate_power": "studies.papers",
    "replicate_recovery": "studies.papers",
    "simulate": "studies.experiments",
    "fit_bayes": "estimation.bayes.fit",
    "write_report": "report.page",
    "ez": "estimation.ez.calculator",
    "ez_forward": "estimation.ez.calculator",
    "ez_table": "estimation.ez.calculator",
    "fit": "estimation.fit",
    "read": "reading.read",
}
__all__ = sorted(_HOMES)
# Every other function first checks that polars can run. `read` does so itself, so that its
# warnings point to the caller's line, and the other two run without polars' threads.
_UNGUARDED = ("read", "ez_forward", "simulate")

if TYPE_CHECKING:
    from ezdiffusion.analysis.comparison import compare as compare
    from ezdiffusion.analysis.reliability import reliability as reliability
    from ezdiffusion.analysis.selection import select as select
    from ezdiffusion.base.errors import DataWarning as DataWarning
    from ezdiffusion.base.errors import InputError as InputError
    from ezdiffusion.data.recipe import Recipe as Recipe
    from ezdiffusion.estimation.bayes.fit import fit_bayes as fit_bayes
    from ezdiffusion.estimation.ez.calculator import ez as ez
    from ezdiffusion.estimation.ez.calculator import ez_forward as ez_forward
    from ezdiffusion.estimation.ez.calculator import ez_table as ez_table
    from ezdiffusion.estimation.ez.checks import check as check
    from ezdiffusion.estimation.fit import fit as fit
    from ezdiffusion.models.ddm import Diffusion as Diffusion
    from ezdiffusion.reading.read import read as read
    from ezdiffusion.report.page import write_report as write_report
    from ezdiffusion.studies.experiments import simulate as simulate
    from ezdiffusion.studies.papers import replicate_power as replicate_power
    from ezdiffusion.studies.papers import replicate_recovery as replicate_recovery
    from ezdiffusion.studies.populations import Population as Population
    from ezdiffusion.studies.power import power as power
    from ezdiffusion.studies.recovery import recover as recover


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("ezdiffusion.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'ezdiffusion' has no attribute '{name}'")
    value = getattr(import_module(f"ezdiffusion.{_HOMES[name]}"), name)
    if isinstance(value, FunctionType) and name not in _UNGUARDED:
        value = forks.guarded(value)
        value.__module__ = __name__  # where pickle looks for it, to send it to a worker
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return __all__
