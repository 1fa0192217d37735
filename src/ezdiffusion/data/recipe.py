"""How to read a study: the options that every command shares."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import Any, Literal

import polars as pl

from ezdiffusion.base.errors import InputError, nearest, require_choice, require_positive
from ezdiffusion.base.messages import Option
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.values import NUMBER, column_name, fold

FORMAT_VERSION = 1
LISTS = ("subject", "by", "key_map", "missing", "split_by", "require")
NUMBERS = ("min_rt", "max_rt", "max_fast_guesses", "fast_guess_rt")
# A cut-off beyond these numbers of seconds was meant as milliseconds.
LONGEST_CUTOFF = {"min_rt": 20, "fast_guess_rt": 20, "max_rt": 150, "deadline": 150}
NO_DEADLINE = ("none", "inf", "infinity")


@dataclass(frozen=True)
class JoinedFrame:
    """A data frame among a recipe's `join`.

    Attributes:
        file_name: What a printed recipe shows in its place.
        frame: A copy of the user's frame.
    """

    file_name: str
    frame: Any = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.file_name


def is_frame(source: object) -> bool:
    """Whether something is a polars or a pandas data frame."""
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or (
        hasattr(source, "iloc") and hasattr(source, "columns")
    )


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to read a study. What is left unset is worked out from the files.

    Attributes:
        rt: Response time: a column, or an SQL expression such as "COALESCE(a, b)".
        correct: Whether the response was correct: a column, or an expression such as
            "response = stimulus".
        response: Which response was given.
        stimulus: Which response was called for. With the response, it tells which
            trials were correct.
        upper: The response at the upper boundary, for models with a starting point.
        key_map: The stimulus that a key stands for, as in "f=left,j=right".
        subject: Who responded: one column, or several that together make the id; "file" is the
            file's name.
        by: A condition to estimate separately. Several may be given.
        join: A table of subjects or of items, such as participants.tsv, matched on the id that
            it shares with the trials. Several may be given.
        where: Which rows to use, as in "block > 1 AND phase = 'test'".
        timeout: Which rows had no response in spite of an RT, as in "status = 3".
        deadline: When a trial ended if there was no response: seconds, or a column. By default it
            is taken from the slowest RTs, if there are time-outs or the RTs end abruptly. "none" says
            that there was no deadline.
        no_go: In a go/no-go task, the trials on which withholding is right, as in "letter = 'X'".
            By default they are recognised by levels that say go and no-go.
        congruency: In a conflict task: 1 for congruent trials, 0 for neutral and -1 for incongruent
            ones, or a column with such words. By default it is recognised by those words.
        missing: A code of your own for an empty cell, such as 999. Several may be given.
        rt_unit: The unit of the RTs in the files.
        min_rt: Drop RTs below this many seconds, in place of the default 0.1.
        max_rt: Drop RTs above this many seconds, in place of each cell's far fence.
        screen: Drop RTs under 0.1 s and those past a far fence in each cell (the default).
        max_fast_guesses: Leave out subjects with more fast guesses than this number or,
            if it is below 1, this share of their trials.
        fast_guess_rt: A fast guess is an RT below this many seconds (default 0.25).
        split_by: A condition that splits the cells only after screening, as a formula does.
        require: A column of numbers. After screening, trials that have none in it are dropped.

    Examples:
        >>> recipe = ezd.Recipe(by=("condition",), max_rt=3)
        >>> ezd.read("examples/study", recipe=recipe).recipe.rt
        'rt'
    """

    rt: str | None = None
    correct: str | None = None
    response: str | None = None
    stimulus: str | None = None
    upper: str | None = None
    key_map: tuple[str, ...] | None = None
    subject: tuple[str, ...] | None = None
    by: tuple[str, ...] | None = None
    # Each item is a path or a JoinedFrame. The type says Any because the command line's options
    # are built from these annotations.
    join: tuple[Any, ...] | None = None
    where: str | None = None
    timeout: str | None = None
    deadline: float | str | None = None
    no_go: str | None = None
    congruency: str | None = None
    missing: tuple[str, ...] | None = None
    rt_unit: Literal["s", "ms"] | None = None
    min_rt: float | None = None
    max_rt: float | None = None
    screen: bool | None = None
    max_fast_guesses: float | None = None
    fast_guess_rt: float | None = None
    split_by: tuple[str, ...] | None = None
    require: tuple[str, ...] | None = None

    def settings(self) -> dict[str, Any]:
        """The options that are set.

        Returns:
            Each one's value, by its keyword.

        Examples:
            >>> ezd.Recipe(rt="latency").settings()
            {'rt': 'latency'}
        """
        values = {option.name: getattr(self, option.name) for option in fields(Recipe)}
        return {name: value for name, value in values.items() if value is not None}

    def updated(self, settings: Mapping[str, Any]) -> "Recipe":
        """This recipe with some options changed.

        Args:
            settings: New values by keyword. A value of None leaves its option as it is.

        Returns:
            A new recipe.

        Raises:
            InputError: If there is no such option, or a value does not suit it.

        Examples:
            >>> ezd.Recipe(rt="latency").updated({"by": "condition"}).by
            ('condition',)
        """
        known = [option.name for option in fields(Recipe)]
        if unknown := [name for name in settings if name not in known]:
            raise InputError(
                "unknown_option",
                "There is no option '{name}'. {hint}",
                name=unknown[0],
                hint=nearest(unknown[0], known),
            )
        given = {name: _checked(name, x) for name, x in settings.items() if x is not None}
        recipe = replace(self, **given)
        if recipe.max_rt is not None and recipe.max_rt <= (recipe.min_rt or 0):
            raise InputError("cutoffs_cross", "{--max-rt} must be above {--min-rt}, and above 0.")
        if isinstance(recipe.deadline, float) and recipe.deadline <= (recipe.min_rt or 0):
            raise InputError("cutoffs_cross", "{--deadline} must be above {--min-rt}.")
        return recipe

    def keys(self) -> dict[str, str]:
        """The key map as a dictionary.

        Returns:
            The stimulus that each key stands for.

        Raises:
            InputError: If `key_map` is not written as pairs.

        Examples:
            >>> ezd.Recipe(key_map=("f=left,j=right",)).keys()
            {'f': 'left', 'j': 'right'}
        """
        pairs = [pair.rpartition("=") for entry in self.key_map or () for pair in entry.split(",")]
        if not all(key and stimulus for key, _, stimulus in pairs):
            raise InputError(
                "bad_key_map", 'Write {--key-map} as pairs of key and stimulus: "f=left,j=right".'
            )
        return {key.strip(): stimulus.strip() for key, _, stimulus in pairs}

    def as_options(self) -> str:
        """The recipe as it would be typed.

        Returns:
            Options for the command line, quoted for bash, zsh and PowerShell alike.

        Examples:
            >>> ezd.Recipe(rt="latency", rt_unit="ms").as_options()
            '--rt latency --rt-unit ms'
        """
        return as_options(**self._written())

    def as_toml(self, report: Mapping[str, Any] | None = None) -> str:
        """The text of the recipe's file.

        Args:
            report: Options of the command `report`, to go into a table of their own.

        Returns:
            TOML text, to save and pass as `recipe`.

        Examples:
            >>> ezd.Recipe(rt="latency").as_toml().splitlines()[1:]
            ['version = 1', 'rt = "latency"']
        """
        import tomli_w

        tables = {"report": dict(report)} if report else {}
        heading = "# An ezdiffusion recipe. Edit it freely, and pass it with --recipe.\n"
        for table in self.join or ():
            if isinstance(table, JoinedFrame):
                heading += f"# First save the data frame that was joined as {table}.\n"
        return heading + tomli_w.dumps({"version": FORMAT_VERSION, **self._written(), **tables})

    def _written(self) -> dict[str, Any]:
        """The settings, with a file's name in place of each data frame."""
        settings = self.settings()
        if self.join:
            settings["join"] = tuple(map(str, self.join))
        return settings


def _checked(name: str, value: Any) -> Any:
    """An option's value in the form that a recipe stores."""
    if name == "join":
        return _tables(value)
    if name in LISTS:
        return _texts(name, value)
    if name == "deadline":
        return _deadline(value)
    if name in NUMBERS:
        require_cutoff(name, value)
    elif name == "rt_unit":
        require_choice(Option(name), value, ("s", "ms"))
    elif name == "screen":
        if value not in (True, False):
            raise InputError(
                "not_true_or_false",
                "screen must be true or false, not '{value}'.",
                value=str(value),
            )
    elif name == "upper" or isinstance(value, str):
        return _text(name, value)
    else:
        raise InputError(
            "not_a_column",
            "{option} takes a column's name or an expression in quotes, not {value}.",
            option=Option(name),
            value=str(value),
        )
    return value


def _deadline(value: Any) -> float | str:
    """Seconds, which are infinite if there was no deadline, or else a column."""
    if isinstance(value, str):
        text = value.strip()
        if not text or fold(text) in NO_DEADLINE:
            return math.inf
        if not NUMBER.fullmatch(text):
            return _text("deadline", text)
        value = float(text.replace(",", "."))
    if value != math.inf:
        require_positive(Option("deadline"), value)
        require_cutoff("deadline", value)
    return float(value)


def require_cutoff(name: str, value: Any) -> None:
    if value != 0:
        require_positive(Option(name), value)
    if name in LONGEST_CUTOFF and value > LONGEST_CUTOFF[name]:
        raise InputError(
            "cutoff_in_milliseconds",
            "{option} is in seconds. For {value:g} ms, write {seconds:g}.",
            option=Option(name),
            value=value,
            seconds=value / 1000,
        )


def _tables(value: Any) -> tuple[str | JoinedFrame, ...]:
    """The paths and data frames of `join`. A frame is copied, so later changes do not reach it."""
    tables: list[str | JoinedFrame] = []
    for number, item in enumerate(value if isinstance(value, list | tuple) else [value], 1):
        if is_frame(item):
            frame = item.collect() if isinstance(item, pl.LazyFrame) else copy.deepcopy(item)
            tables.append(JoinedFrame(f"table_{number}.csv", frame))
        elif isinstance(item, JoinedFrame):
            tables.append(item)
        elif isinstance(item, str | PathLike):
            tables.append(str(item))
        else:
            raise InputError(
                "not_a_table",
                "{--join} takes files, or pandas or polars DataFrames, not a {kind}.",
                kind=type(item).__name__,
            )
    return tuple(dict.fromkeys(tables))


def _texts(name: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{key}={stimulus}" for key, stimulus in value.items()]
    items = [value] if isinstance(value, str | int | float) else list(value)
    if any(isinstance(item, list | Mapping) for item in items):
        raise InputError(
            "nested_list",
            "{option} takes a value or a plain list, not lists within lists.",
            option=Option(name),
        )
    return tuple(dict.fromkeys(_text(name, item) for item in items))


def _text(name: str, value: Any) -> str:
    text = str(value).strip()
    return text if name in ("upper", "key_map", "missing") else column_name(text)
