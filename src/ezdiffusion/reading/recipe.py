"""Reading a recipe from its TOML file."""

import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Command
from ezdiffusion.data.recipe import FORMAT_VERSION, JoinedFrame, Recipe

MOST_CHARACTERS = 1_000_000
# The TOML parser needs time and memory that grow with the square of the number of parts in a key
# such as a.b.c, so keys with over 50 parts are refused.
_DEEP_KEY = re.compile(r"""(?m)(^|[{,])[ \t\[]*(([\w-]++|"[^"\n]*"|'[^'\n]*')[ \t]*\.[ \t]*){50}""")


def load_recipe(path: str | Path) -> Recipe:
    settings = _load_settings(path)
    settings.pop("report", None)
    try:
        recipe = Recipe().updated({name.replace("-", "_"): x for name, x in settings.items()})
    except (InputError, TypeError) as error:
        cause = error.message if isinstance(error, InputError) else str(error)
        raise InputError(
            "bad_recipe", "In the recipe {path}: {cause}", path=path, cause=cause
        ) from None
    if recipe.join:
        return replace(recipe, join=tuple(_located(x, Path(path).parent) for x in recipe.join))
    return recipe


def _located(table: str | JoinedFrame, recipe_folder: Path) -> str | JoinedFrame:
    """A table to join is looked for from the recipe's folder, and then from the working folder."""
    if table and isinstance(table, str) and os.path.exists(recipe_folder / table):
        return str(recipe_folder / table)
    return table


def for_saving_in(folder: Path, recipe: Recipe) -> Recipe:
    """The recipe with its tables' paths starting from `folder`, so that it works from anywhere."""
    if not recipe.join:
        return recipe
    return replace(recipe, join=tuple(_path_relative_to(folder, table) for table in recipe.join))


def _path_relative_to(folder: Path, table: str | JoinedFrame) -> str | JoinedFrame:
    if not table or isinstance(table, JoinedFrame):
        return table
    path = Path(table).expanduser()
    path = path.parent.resolve() / path.name
    if path.drive != folder.resolve().drive:  # no relative path leads to another drive
        return path.as_posix()
    return Path(os.path.relpath(path, folder.resolve())).as_posix()


def load_report_options(path: str | Path) -> dict[str, str | list[str]]:
    """The options in a recipe's `[report]` table.

    It is the place for names and formulas that are hard to quote on a command line.
    """
    options = _load_settings(path).get("report", {})
    if not isinstance(options, dict) or not all(map(_is_text, options.values())):
        raise InputError(
            "bad_report_table",
            "In the recipe {path}, [report] must hold only text, or lists of it.",
            path=path,
        )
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
        raise InputError(
            "unreadable_recipe",
            "Cannot read the recipe {path}: {cause}. It must be TOML text in UTF-8; "
            "{command} writes one.",
            command=Command("inspect FILES --out recipe.toml", python="trials.recipe.as_toml()"),
            path=path,
            cause="it is too deeply nested" if isinstance(error, RecursionError) else str(error),
        ) from None
    version = settings.pop("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            "recipe_version",
            "The recipe {path} has version {version:.20}, and this ezdiffusion reads version "
            "{known}. Upgrade ezdiffusion.",
            path=path,
            version=str(version),
            known=FORMAT_VERSION,
        )
    return settings
