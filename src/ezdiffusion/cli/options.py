"""The options that commands share."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter

from ezdiffusion.base import streams, views
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, for_command_line
from ezdiffusion.base.output import FIGURES, WRITERS, as_csv, check_target, write_table
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.cli.parameters import options_to_fit
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation.options import ModelOptions, Objective
from ezdiffusion.reading.joining.tables import table_paths
from ezdiffusion.reading.recipe import load_recipe
from ezdiffusion.reading.sources import find_sources
from ezdiffusion.reading.steps import read_trials

Files = Annotated[list[str], Parameter(help="Data files, folders or patterns such as data/*.csv.")]
Within = Annotated[
    list[str] | None,
    Parameter(
        help="A condition that each subject did. Repeat it for several; by default, each --by."
    ),
]
Between = Annotated[list[str] | None, Parameter(help="A column that puts subjects into groups.")]
Covariate = Annotated[
    list[str] | None, Parameter(help="A number for each subject, such as age, to correlate with.")
]
Adjust = Annotated[
    list[str] | None,
    Parameter(help="A number for each subject, such as age, to hold constant in the tests."),
]


def numbers(option: Option, text: str) -> list[float]:
    """The numbers in an option's value, such as "10,20,30"."""
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise InputError(
            "not_numbers",
            "{option} takes numbers with commas between them, not '{text}'.",
            option=option,
            text=text,
        ) from None


def say(lines: Iterable[str]) -> None:
    """Print messages to standard error, with options as they are typed in a shell."""
    for line in for_command_line(lines):
        streams.print_message(line)


@Parameter(name="*", group="Reading the files")
@dataclass(frozen=True, kw_only=True)
class Reading(Recipe):
    """
    Attributes:
        recipe: A TOML file of these options, as `inspect --out recipe.toml` writes it.
    """

    screen: Annotated[bool | None, Parameter(negative="--no-screen")] = None
    recipe: Path | None = None

    def given(self) -> Recipe:
        """The recipe file's options, overridden by those that were typed."""
        stored = load_recipe(self.recipe) if self.recipe else Recipe()
        return stored.updated(self.settings())

    def inputs(self, files: list[str] | None) -> list[str]:
        """The data files and the tables to join, none of which may be overwritten."""
        return [*(files or ()), *map(str, table_paths(self.given()))]

    def load(
        self, files: list[str], within: list[str] | None = None, split_plainly: bool = False
    ) -> Trials:
        """Read the files, and split the trials into cells before they are screened.

        The columns in `within` are added to the conditions. If no condition is named at all,
        `split_plainly` splits by the columns that are recognised as conditions or groups.
        """
        return read_trials(files, self.given(), within or (), split_plainly)

    def read(self, files: list[str], conditions: list[str] | None = None) -> Trials:
        """As `load`, with `conditions` as `within`, but also print the notes and warnings."""
        trials = self.load(files, conditions)
        say(trials.messages())
        return trials


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """
    Attributes:
        model: ddm is the diffusion model, dmc and ssp are for conflict tasks, and collapsing has
            boundaries that close in. The default is ddm, but in a conflict task compare and report
            take the best.
        scale: The within-trial noise s (default 0.1). Required if you give a drift or a boundary.
    """

    model: str | None = None
    scale: float | None = None


@Parameter(name="*", group="The model")
@dataclass(frozen=True, kw_only=True)
class Fitting(ModelChoice, options_to_fit()):  # type: ignore[misc]
    """
    Attributes:
        method: ez; ez2 for a biased start; or by likelihood: simple, full, regularized or mixed.
            Estimates are by ez unless the task is go/no-go. Tests are by consensus, of mixed and ez.
        objective: Exact likelihood, or quantile maximum proportions.
        pool_errors: Take EZ's RT mean and variance from errors too.
    """

    method: str | None = None
    objective: Objective = "likelihood"
    pool_errors: bool = False

    def options(self) -> ModelOptions:
        return ModelOptions.of(asdict(self))


@Parameter(name="*", group="Computing")
@dataclass(frozen=True, kw_only=True)
class Computing:
    """
    Attributes:
        seed: The seed of the random numbers. One seed gives one result, on any number of cores.
        jobs: The number of cores to use (default: all).
    """

    seed: int = DEFAULT_SEED
    jobs: int | None = None


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """
    Attributes:
        out: Write to this file: csv, tsv, xlsx, parquet or json.
        force: Replace a file that exists.
    """

    out: Path | None = None
    force: bool = False

    def check(self, files: list[str] | None = None, kinds: Iterable[str] = WRITERS) -> None:
        """Refuse an unusable output file now, so that the error does not follow a long analysis."""
        if self.out:
            inputs = find_sources(files).paths if files and os.path.exists(self.out) else ()
            check_target(self.out, list(kinds), force=self.force, inputs=inputs)

    def deliver(self, result: Result) -> None:
        """Write a result's table, and then print its notes and warnings."""
        self.write(result.table, result.brief)
        say(result.messages())

    def write(self, table: pl.DataFrame, brief: Callable[[], pl.DataFrame] | None = None) -> None:
        """Write to the file, or as CSV to a pipe. A terminal gets the `brief` table, if any."""
        if self.out:
            write_table(table, self.out, force=self.force)
            say([_wrote(self.out)])
        elif streams.is_terminal():
            streams.print_result(views.text(brief() if brief else table) + "\n\n")
        else:
            streams.print_result(as_csv(table))


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Plotted(Output):
    """
    Attributes:
        plot: Also draw a figure in this file: png, svg or pdf.
    """

    plot: Path | None = None

    def check(self, files: list[str] | None = None, kinds: Iterable[str] = WRITERS) -> None:
        super().check(files, kinds)
        Output(out=self.plot, force=self.force).check(files, FIGURES)

    def draw(self, figure: Callable[[Any], Any]) -> None:
        """Save a figure, if one was asked for.

        `figure` is a function that takes the module `plots` and returns the figure. The module is
        passed in so that its slow import happens only when a figure is wanted.
        """
        if self.plot:
            from ezdiffusion import plots

            plots.save(figure(plots), self.plot, force=self.force)
            say([_wrote(self.plot)])


def _wrote(path: Path) -> Message:
    return Message("wrote", "Wrote {path}.", path=path)


# The commands use these as default arguments. Each is a group of options with nothing set.
READING = Reading()
FITTING = Fitting()
COMPUTING = Computing()
OUTPUT = Output()
PLOTTED = Plotted()
