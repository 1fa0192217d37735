"""The options that the simulation commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.cli.options import ModelChoice, Output, Reading, numbers, say
from ezdiffusion.cli.parameters import options_to_simulate
from ezdiffusion.models.catalogue import ALL_PARAMETERS, find_model
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.parameters import PAPER_SCALE, require_scale
from ezdiffusion.reading.columns import with_plain_groups
from ezdiffusion.studies.populations import Population
from ezdiffusion.studies.running import Runner

Methods = Annotated[
    list[str] | None,
    Parameter(
        help="A method of `fit`. Repeat it for several. The ending -quantile (as in full-quantile) "
        "fits quantiles, and -tied lets only drift vary over --levels.",
        consume_multiple=True,
    ),
]


def several_values(description: str) -> Parameter:
    """An option whose values may come one by one or with commas between them."""
    return Parameter(help=description, consume_multiple=True)


def number_list(keyword: str, texts: list[str]) -> list[float]:
    """All the numbers that were given for an option declared with `several_values`."""
    return [number for text in texts for number in numbers(Option(keyword), text)]


def count_list(keyword: str, texts: list[str]) -> list[Any]:
    """As `number_list`, but as integers. A fraction is kept, so that the study can refuse it."""
    return [int(x) if x.is_integer() else x for x in number_list(keyword, texts)]


def method_list(texts: list[str] | None) -> list[str] | None:
    """All the methods that were named, or None for the model's default."""
    if not texts:
        return None
    return [name.strip() for text in texts for name in text.split(",")]


Deadline = Annotated[
    float | None, Parameter(help="The time in seconds after which a trial is a time-out.")
]


@dataclass(frozen=True, kw_only=True)
class PilotReading(Reading):
    """The options for reading, but without --deadline, which here belongs to the planned study."""

    deadline: Annotated[float | str | None, Parameter(parse=False)] = None


PILOT_READING = PilotReading()
PILOT_DEADLINE = Message(
    "pilot_deadline",
    "In this command {--deadline} is that of the planned study, which has none unless you give it. "
    "To change the pilot's, use {--recipe}.",
)


@Parameter(name="*", group="Who is simulated")
@dataclass(frozen=True, kw_only=True)
class People(ModelChoice, options_to_simulate()):  # type: ignore[misc]
    """
    Attributes:
        population: The population to start from. It is the 2017 paper's, or a typical one for
            another model, unless you give a pilot or all the main parameters.
        pilot: Trial data to estimate the population from, read as by `fit`.
    """

    population: Literal["2017", "2017-biased"] | None = None
    pilot: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None

    def build(self, reading: Reading, seed: int) -> Population:
        """The population that these options describe."""
        given = self._given_parameters()
        model = find_model(self.model)
        scale = PAPER_SCALE if self.scale is None else self.scale
        if self.pilot and self.population:
            raise InputError("pilot_and_population", "Give {--pilot} or {--population}, not both.")
        if self.pilot:
            trials = with_plain_groups(reading.load(self.pilot, split_plainly=True))
            say(trials.messages())
            if np.isfinite(trials.sample.window.deadline).any():
                say([PILOT_DEADLINE])
            if conditions := trials.sample.conditions:
                note = Message(
                    "pilot_conditions",
                    "The pilot's spread is taken within each {conditions}.",
                    conditions=conditions,
                )
                say([note])
            return Population.from_pilot(trials, seed=seed, model=model).changed(
                scale=scale, **given
            )
        needed = [x.name for x in model.table if x.role == "main" or x.default is None]
        if all(name in given for name in needed) and not self.population:
            return Population(scale=scale, model=model, **given)
        if not self.population:
            return Population.typical(model).changed(scale=scale, **given)
        if model is not Diffusion:
            raise InputError(
                "population_of_ddm", "{--population} is of the diffusion model. Leave it out."
            )
        of_2017 = Population.of_2017(bias=self.population == "2017-biased")
        return of_2017.changed(scale=scale, **given)

    def _given_parameters(self) -> dict[str, list[float]]:
        """The numbers that were typed for each parameter."""
        given = {}
        for parameter in ALL_PARAMETERS:
            if text := getattr(self, parameter.name):
                option = Option(parameter.name)
                given[parameter.name] = numbers(option, text)
                if any(given[parameter.name]):  # a value of zero needs no --scale
                    require_scale(parameter, option, self.scale)
        return given


@Parameter(name="*", group="Computing")
@dataclass(frozen=True, kw_only=True)
class Running(Runner):
    """
    Attributes:
        checkpoint: A file that keeps finished work, so that the same command resumes. With --out,
            one is kept beside it until the study ends.
    """

    checkpoint: Path | None = None

    @contextmanager
    def keywords(self, output: Output) -> Iterator[dict[str, Any]]:
        """Give the keyword arguments for a study, which is run inside the `with` block.

        With --out and no --checkpoint, a temporary checkpoint is kept until the study succeeds.
        """
        keywords = asdict(self)
        if self.checkpoint or not output.out:
            yield keywords
        else:
            temporary = Path(f"{output.out}.checkpoint")
            keywords["checkpoint"] = temporary
            yield keywords
            temporary.unlink(missing_ok=True)


PEOPLE = People()
RUNNING = Running()
