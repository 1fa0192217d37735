"""How to read a study: the options that every command shares, and their TOML file."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from ezdiffusion.base.errors import InputError, nearest, require_choice, require_positive
from ezdiffusion.base.shell import as_options, option_name
from ezdiffusion.data.values import column_name

FORMAT_VERSION = 1
MOST_CHARACTERS = 1_000_000
# A key such as a.b.c... takes the TOML parser time and memory by the square of its parts.
_DEEP_KEY = re.compile(r"""(?m)(^|[{,])[ \t\[]*(([\w-]++|"[^"\n]*"|'[^'\n]*')[ \t]*\.[ \t]*){50}""")
LISTS = ("subject", "by", "key_map", "missing")
NUMBERS = ("min_rt", "max_rt", "max_fast_guesses", "fast_guess_rt")
LONGEST_CUTOFF = {"min_rt": 20, "fast_guess_rt": 20, "max_rt": 150}  # beyond, it is milliseconds


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to read a study. What is left unset is worked out from the files.

    Attributes:
        rt: Response time: a column, or an SQL expression such as "COALESCE(a, b)".
        correct: Whether the response was correct: a column, or an expression such as
            "response = stimulus".
        response: Which response was given.
        stimulus: Which response was called for. With --response it stands in for --correct.
        upper: The response at the upper boundary, for models with a starting point.
        key_map: The stimulus that a key stands for, as in "f=left,j=right".
        subject: Who responded. Repeat it if several columns make the id; "file" is the
            file's name.
        by: A condition to estimate separately. Repeat it for several.
        where: Which rows to use, as in "block > 1 AND phase = 'test'".
        timeout: Which rows had no response in spite of an RT, as in "status = 3".
        missing: A code of your own for an empty cell, such as 999. Repeat it for several.
        rt_unit: The unit of the RTs in the files.
        min_rt: Drop RTs below this many seconds, in place of the default 0.1.
        max_rt: Drop RTs above this many seconds, in place of each cell's far fence.
        screen: Drop RTs under 0.1 s and those past a far fence in each cell (the default).
        max_fast_guesses: Leave out subjects with more fast guesses than this number or,
            if it is below 1, this share of their trials.
        fast_guess_rt: A fast guess is an RT below this many seconds (default 0.25).
    """

    rt: str | None = None
    correct: str | None = None
    response: str | None = None
    stimulus: str | None = None
    upper: str | None = None
    key_map: tuple[str, ...] | None = None
    subject: tuple[str, ...] | None = None
    by: tuple[str, ...] | None = None
    where: str | None = None
    timeout: str | None = None
    missing: tuple[str, ...] | None = None
    rt_unit: Literal["s", "ms"] | None = None
    min_rt: float | None = None
    max_rt: float | None = None
    screen: bool | None = None
    max_fast_guesses: float | None = None
    fast_guess_rt: float | None = None

    def settings(self) -> dict[str, Any]:
        """The options that are set."""
        values = {option.name: getattr(self, option.name) for option in fields(Recipe)}
        return {name: value for name, value in values.items() if value is not None}

    def updated(self, settings: Mapping[str, Any]) -> "Recipe":
        """This recipe with some options changed, each checked."""
        known = [option.name for option in fields(Recipe)]
        if unknown := [name for name in settings if name not in known]:
            raise InputError(f"There is no option '{unknown[0]}'. {nearest(unknown[0], known)}")
        given = {name: _checked(name, x) for name, x in settings.items() if x is not None}
        recipe = replace(self, **given)
        if recipe.max_rt is not None and recipe.max_rt <= (recipe.min_rt or 0):
            raise InputError("--max-rt must be above --min-rt, and above 0.")
        return recipe

    def keys(self) -> dict[str, str]:
        """The key map as a dictionary."""
        pairs = [pair.rpartition("=") for entry in self.key_map or () for pair in entry.split(",")]
        if not all(key and stimulus for key, _, stimulus in pairs):
            raise InputError('Write --key-map as pairs of key and stimulus: "f=left,j=right".')
        return {key.strip(): stimulus.strip() for key, _, stimulus in pairs}

    def as_options(self) -> str:
        """The recipe as it would be typed."""
        return as_options(**self.settings())

    def as_toml(self, report: Mapping[str, Any] | None = None) -> str:
        """The text of its file, with any options of `report` in a table of their own."""
        import tomli_w

        tables = {"report": dict(report)} if report else {}
        heading = "# An ezdiffusion recipe. Edit it freely, and pass it with --recipe.\n"
        return heading + tomli_w.dumps({"version": FORMAT_VERSION, **self.settings(), **tables})


def _checked(name: str, value: Any) -> Any:
    option = option_name(name)
    if name in LISTS:
        if isinstance(value, Mapping):
            value = [f"{key}={stimulus}" for key, stimulus in value.items()]
        items = [value] if isinstance(value, str | int | float) else list(value)
        if any(isinstance(item, list | Mapping) for item in items):
            raise InputError(f"{option} takes a value or a plain list, not lists within lists.")
        return tuple(dict.fromkeys(_text(name, item) for item in items))
    if name in NUMBERS:
        if value != 0:
            require_positive(option, value)
        if value > LONGEST_CUTOFF.get(name, value):
            raise InputError(f"{option} is in seconds. For {value:g} ms, write {value / 1000:g}.")
    elif name == "rt_unit":
        require_choice(option, value, ("s", "ms"))
    elif name == "screen":
        if value not in (True, False):
            raise InputError(f"screen must be true or false, not '{value}'.")
    elif name == "upper" or isinstance(value, str):
        return _text(name, value)
    else:
        raise InputError(f"{option} takes a column's name or an expression in quotes, not {value}.")
    return value


def _text(name: str, value: Any) -> str:
    text = str(value).strip()
    return text if name in ("upper", "key_map", "missing") else column_name(text)


def load_recipe(path: str | Path) -> Recipe:
    settings = _load_settings(path)
    settings.pop("report", None)
    try:
        return Recipe().updated({name.replace("-", "_"): x for name, x in settings.items()})
    except (InputError, TypeError) as error:
        raise InputError(f"In the recipe {path}: {error}") from None


def load_report_options(path: str | Path) -> dict[str, str | list[str]]:
    """A recipe's table `[report]`, which holds the names and formulas that no shell can quote."""
    options = _load_settings(path).get("report", {})
    if not isinstance(options, dict) or not all(map(_is_text, options.values())):
        raise InputError(f"In the recipe {path}, [report] must hold only text, or lists of it.")
    return options


def _is_text(value: Any) -> bool:
    return all(isinstance(x, str) for x in (value if isinstance(value, list) else [value]))


def _load_settings(path: str | Path) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
        if len(text) > MOST_CHARACTERS or _DEEP_KEY.search(text):
            raise ValueError("it is too long or too deeply nested to be one")
        settings = tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        cause = "it is too deeply nested" if isinstance(error, RecursionError) else error
        raise InputError(
            f"Cannot read the recipe {path}: {cause}. It must be TOML text in UTF-8; "
            "`ezdiffusion inspect FILES --out recipe.toml` writes one."
        ) from None
    if (version := settings.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(
            f"The recipe {path} has version {version!s:.20}, and this ezdiffusion reads version "
            f"{FORMAT_VERSION}. Upgrade ezdiffusion."
        )
    return settings
