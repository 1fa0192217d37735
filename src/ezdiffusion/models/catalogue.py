"""The models that can be asked for by name."""

from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Option
from ezdiffusion.models.collapsing import Collapsing
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.dmc import DMC
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Table
from ezdiffusion.models.ssp import SSP

MODELS: dict[str, type[Model]] = {
    "ddm": Diffusion,
    "dmc": DMC,
    "ssp": SSP,
    "collapsing": Collapsing,
}
DEFAULT_MODEL = "ddm"
# The command line has an option for each of these.
ALL_PARAMETERS = Table(x for model in MODELS.values() for x in model.table if x.role != "design")


def name_of(model: type[Model]) -> str:
    """A model's name for `--model`, or else that of its class."""
    return next((name for name, x in MODELS.items() if x is model), model.__name__)


def find_model(model: str | type[Model] | None) -> type[Model]:
    """The model that has this name. A user's own subclass of `Model` is returned unchanged."""
    if model is None:
        return MODELS[DEFAULT_MODEL]
    if isinstance(model, type) and issubclass(model, Model):
        return model
    if isinstance(model, Model):
        raise InputError(
            "model_has_values",
            "{--model} takes the class {name} itself, without parentheses. To fix a parameter, give "
            "it as a keyword.",
            name=type(model).__name__,
        )
    require_choice(Option("model"), model, MODELS)
    return MODELS[model]
