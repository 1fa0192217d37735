"""Diffusion-model analysis of two-choice response times, from raw files to findings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Importing `forks` records the id of this process. A forked copy of the process, in which polars
# could hang, is later recognised by its different id.
from ezdiffusion.base import forks as forks

__version__ = "0.1.0"

# Each public name is imported from its module on first use, so that an EZ analysis does not wait
# for the slow imports of numba and matplotlib.
_MODULE_OF_NAME = {
    "Model": "models.model",
    "Parameter": "models.parameters",
    "Prior": "models.parameters",
    "GroupPrior": "models.parameters",
    "InitialEstimates": "models.initial",
    "Message": "base.messages",
    "Flag": "estimation.flags",
    "Result": "base.result",
    "Trials": "data.trials",
    "Fit": "estimation.fit",
    "EZ": "estimation.ez.calculator",
    "Checks": "estimation.ez.checks",
    "BayesFit": "estimation.bayes.result",
    "Comparison": "analysis.comparison",
    "Selection": "analysis.selection",
    "Reliability": "analysis.reliability",
    "Recovery": "studies.recovery",
    "Power": "studies.power",
    "Analysis": "report.analysis",
    "Cancelled": "base.watching",
    "Progress": "base.watching",
    "watch": "base.watching",
    "DataWarning": "base.errors",
    "Diffusion": "models.ddm",
    "DMC": "models.dmc",
    "SSP": "models.ssp",
    "Collapsing": "models.collapsing",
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
__all__ = sorted(_MODULE_OF_NAME)

if TYPE_CHECKING:
    from ezdiffusion.analysis.comparison import Comparison as Comparison
    from ezdiffusion.analysis.comparison import compare as compare
    from ezdiffusion.analysis.reliability import Reliability as Reliability
    from ezdiffusion.analysis.reliability import reliability as reliability
    from ezdiffusion.analysis.selection import Selection as Selection
    from ezdiffusion.analysis.selection import select as select
    from ezdiffusion.base.errors import DataWarning as DataWarning
    from ezdiffusion.base.errors import InputError as InputError
    from ezdiffusion.base.messages import Message as Message
    from ezdiffusion.base.result import Result as Result
    from ezdiffusion.base.watching import Cancelled as Cancelled
    from ezdiffusion.base.watching import Progress as Progress
    from ezdiffusion.base.watching import watch as watch
    from ezdiffusion.data.recipe import Recipe as Recipe
    from ezdiffusion.data.trials import Trials as Trials
    from ezdiffusion.estimation.bayes.fit import fit_bayes as fit_bayes
    from ezdiffusion.estimation.bayes.result import BayesFit as BayesFit
    from ezdiffusion.estimation.ez.calculator import EZ as EZ
    from ezdiffusion.estimation.ez.calculator import ez as ez
    from ezdiffusion.estimation.ez.calculator import ez_forward as ez_forward
    from ezdiffusion.estimation.ez.calculator import ez_table as ez_table
    from ezdiffusion.estimation.ez.checks import Checks as Checks
    from ezdiffusion.estimation.ez.checks import check as check
    from ezdiffusion.estimation.fit import Fit as Fit
    from ezdiffusion.estimation.fit import fit as fit
    from ezdiffusion.estimation.flags import Flag as Flag
    from ezdiffusion.models.collapsing import Collapsing as Collapsing
    from ezdiffusion.models.ddm import Diffusion as Diffusion
    from ezdiffusion.models.dmc import DMC as DMC
    from ezdiffusion.models.initial import InitialEstimates as InitialEstimates
    from ezdiffusion.models.model import Model as Model
    from ezdiffusion.models.parameters import GroupPrior as GroupPrior
    from ezdiffusion.models.parameters import Parameter as Parameter
    from ezdiffusion.models.parameters import Prior as Prior
    from ezdiffusion.models.ssp import SSP as SSP
    from ezdiffusion.reading.read import read as read
    from ezdiffusion.report.analysis import Analysis as Analysis
    from ezdiffusion.report.page import write_report as write_report
    from ezdiffusion.studies.experiments import simulate as simulate
    from ezdiffusion.studies.papers import replicate_power as replicate_power
    from ezdiffusion.studies.papers import replicate_recovery as replicate_recovery
    from ezdiffusion.studies.populations import Population as Population
    from ezdiffusion.studies.power import Power as Power
    from ezdiffusion.studies.power import power as power
    from ezdiffusion.studies.recovery import Recovery as Recovery
    from ezdiffusion.studies.recovery import recover as recover


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("ezdiffusion.plots")
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module 'ezdiffusion' has no attribute '{name}'")
    value = getattr(import_module(f"ezdiffusion.{_MODULE_OF_NAME[name]}"), name)
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return __all__
