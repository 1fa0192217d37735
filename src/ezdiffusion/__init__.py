"""Diffusion-model analysis of two-choice response times, from raw files to findings."""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any

from ezdiffusion.base import forks

__version__ = "0.1.0"

# Each name is imported on first use, so that plain EZ never waits for numba or matplotlib.
_HOMES = {
    "DataWarning": "base.errors",
    "Diffusion": "model.diffusion",
    "InputError": "base.errors",
    "Recipe": "data.recipe",
    "check": "inference.checks",
    "compare": "inference.comparison",
    "reliability": "inference.reliability",
    "select": "inference.selection",
    "Population": "studies.populations",
    "power": "studies.power",
    "recover": "studies.recovery",
    "replicate_power": "studies.papers",
    "replicate_recovery": "studies.papers",
    "simulate": "studies.experiments",
    "fit_bayes": "bayes.fit",
    "write_report": "report.page",
    "ez": "fitting.calculator",
    "ez_forward": "fitting.calculator",
    "ez_table": "fitting.calculator",
    "fit": "inference.fit",
    "read": "data.reading",
}
__all__ = sorted(_HOMES)
# Every other function first checks that polars can run. `read` does so itself, so that its
# warnings point to the caller's line, and the other two run without polars' threads.
_UNGUARDED = ("read", "ez_forward", "simulate")

if TYPE_CHECKING:
    from ezdiffusion.base.errors import DataWarning as DataWarning
    from ezdiffusion.base.errors import InputError as InputError
    from ezdiffusion.bayes.fit import fit_bayes as fit_bayes
    from ezdiffusion.data.reading import read as read
    from ezdiffusion.data.recipe import Recipe as Recipe
    from ezdiffusion.fitting.calculator import ez as ez
    from ezdiffusion.fitting.calculator import ez_forward as ez_forward
    from ezdiffusion.fitting.calculator import ez_table as ez_table
    from ezdiffusion.inference.checks import check as check
    from ezdiffusion.inference.comparison import compare as compare
    from ezdiffusion.inference.fit import fit as fit
    from ezdiffusion.inference.reliability import reliability as reliability
    from ezdiffusion.inference.selection import select as select
    from ezdiffusion.model.diffusion import Diffusion as Diffusion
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
