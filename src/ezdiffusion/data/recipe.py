"""How to read a study: the options that every command shares, and their TOML file."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from ezdiffusion.base.errors import InputError, nearest, require_choice, require_positive

FORMAT_VERSION = 1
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
        return as_options(self.settings())

    def as_toml(self) -> str:
        import tomli_w

        heading = "# An ezdiffusion recipe. Edit it freely, and pass it with --recipe.\n"
        return heading + tomli_w.dumps({"version": FORMAT_VERSION, **self.settings()})


def option_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_options(settings: Mapping[str, Any]) -> str:
    """Keywords as they would be typed on the command line."""
    words = []
    for name, value in settings.items():
        if isinstance(value, bool):
            words.append(option_name(name if value else f"no_{name}"))
        elif value is not None:
            values = value if isinstance(value, list | tuple) else [value]
            words += [f"{option_name(name)} {shell_word(str(x))}" for x in values if x != ""]
    return " ".join(words)


def shell_word(text: str) -> str:
    plain = all(letter.isalnum() or letter in "._-=,/" for letter in text)
    return text if plain else '"' + text.replace('"', '\\"') + '"'


def _checked(name: str, value: Any) -> Any:
    option = option_name(name)
    if name in LISTS:
        if isinstance(value, Mapping):
            value = [f"{key}={stimulus}" for key, stimulus in value.items()]
        items = [value] if isinstance(value, str | int | float) else value
        return tuple(dict.fromkeys(str(item).strip() for item in items))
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
        return str(value).strip()
    else:
        raise InputError(f"{option} takes a column's name or an expression in quotes, not {value}.")
    return value


def load_recipe(path: str | Path) -> Recipe:
    try:
        settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        version = settings.pop("version", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise InputError(
                f"it has version {version}, and this ezdiffusion reads version {FORMAT_VERSION}. "
                "Upgrade ezdiffusion."
            )
        return Recipe().updated({name.replace("-", "_"): x for name, x in settings.items()})
    except InputError as error:
        raise InputError(f"In the recipe {path}: {error}") from None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot read the recipe {path}: {error}. It must be TOML text in UTF-8; "
            "`ezdiffusion inspect FILES --out recipe.toml` writes one."
        ) from None
