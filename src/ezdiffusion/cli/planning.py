"""The options that the simulation commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Option, listing
from ezdiffusion.base.shell import option_name
from ezdiffusion.cli.options import Output, Reading, numbers, say
from ezdiffusion.cli.parameters import options_for_parameters
from ezdiffusion.models.catalogue import ALL_PARAMETERS, DEFAULT_MODEL, find_model
from ezdiffusion.models.parameters import PAPER_SCALE, require_scale
from ezdiffusion.reading.columns import with_plain_groups
from ezdiffusion.studies.populations import Population
from ezdiffusion.studies.running import Runner

Methods = Annotated[
    list[str] | None,
    Parameter(
        help="As in `fit`, or such as full-quantile or full-tied. Repeat it to compare several.",
        consume_multiple=True,
    ),
]


def grid(option: str, texts: list[str] | None, kind: type = int) -> dict[str, Any]:
    """A keyword from values given one by one or with commas; nothing if there are none."""
    values = [x for text in texts or () for x in numbers(option_name(option), text)]
    return (
        {option: [int(x) if kind is int and x.is_integer() else x for x in values]}
        if values
        else {}
    )


def methods(texts: list[str] | None) -> dict[str, Any]:
    return {"method": [x.strip() for text in texts for x in text.split(",")]} if texts else {}


def grid_option(words: str) -> Parameter:
    return Parameter(help=words, consume_multiple=True)


_Spreads: Any = options_for_parameters(
    str, "A value for everyone, or MEAN,SD, or MEAN,SD,LOW,HIGH."
)


@Parameter(name="*", group="Who is simulated")
@dataclass(frozen=True, kw_only=True)
class People(_Spreads):  # type: ignore[misc]
    """
    Attributes:
        population: The population to start from. It is the 2017 paper's, unless you give a pilot,
            or all of drift, boundary and non-decision time.
        pilot: Trial data to estimate the population from, read as by `fit`.
        scale: The within-trial noise s (default 0.1). Required if you give a drift or a boundary.
        model: The model: ddm is the diffusion model.
    """

    population: Literal["2017", "2017-biased"] | None = None
    pilot: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    scale: float | None = None
    model: str = DEFAULT_MODEL

    def build(self, reading: Reading, seed: int) -> Population:
        given = {
            name: numbers(option_name(name), text)
            for name in ALL_PARAMETERS.names
            if (text := getattr(self, name))
        }
        for name, values in given.items():
            if any(values):
                require_scale(ALL_PARAMETERS[name], Option(name), self.scale)
        model = find_model(self.model)
        scale = PAPER_SCALE if self.scale is None else self.scale
        if self.pilot and self.population:
            raise InputError("Give --pilot or --population, not both.")
        if self.pilot:
            trials = with_plain_groups(reading.load(self.pilot, split_plainly=True))
            say(trials.messages())
            if conditions := trials.sample.conditions:
                say([f"The pilot's spread is taken within each {listing(conditions)}."])
            return Population.from_pilot(trials, seed=seed, model=model).changed(
                scale=scale, **given
            )
        if self.population or not given.keys() >= {*model.table.with_role("main")}:
            return Population.of_2017(bias=self.population == "2017-biased").changed(
                scale=scale, **given
            )
        return Population(scale=scale, model=model, **given)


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
        """The runner's keywords. A checkpoint of our own making goes when all has gone well."""
        own = None if self.checkpoint or not output.out else Path(f"{output.out}.checkpoint")
        yield {x.name: getattr(self, x.name) for x in fields(self)} | {
            "checkpoint": self.checkpoint or own
        }
        if own:
            own.unlink(missing_ok=True)


PEOPLE, RUNNING = People(), Running()
