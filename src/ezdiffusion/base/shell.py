"""Options as they are typed, in a form that bash, zsh and PowerShell all take literally."""

import re
from collections.abc import Mapping
from typing import Any

_NEEDS_NO_QUOTES = re.compile(r"[\w./-][\w./=-]*")
# PowerShell takes curly quotes for straight ones. Windows PowerShell drops a double quote within
# a word, and also the closing quote of a word that ends in a backslash.
_NEVER_SAFE = re.compile(r'["“”„]|\\$')
_ACTS_IN_DOUBLE_QUOTES = re.compile(r"[$`\\]|!(?!=)")
_ENDS_SINGLE_QUOTES = re.compile("['‘’‚‛]")


def option_name(name: str) -> str:
    """The option for a keyword: `rt_unit` is `--rt-unit`."""
    return "--" + name.replace("_", "-")


def shell_word(text: str) -> str | None:
    """Text as one word of a command; None if the shells have no quoting for it in common."""
    if _NEEDS_NO_QUOTES.fullmatch(text):
        return text
    if _NEVER_SAFE.search(text) or not text.isprintable():
        return None
    if not _ACTS_IN_DOUBLE_QUOTES.search(text):
        return f'"{text}"'
    if not _ENDS_SINGLE_QUOTES.search(text):
        return f"'{text}'"
    return None


def split_settings(settings: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The settings that can be typed, as options; and the others, which belong in a recipe."""
    options: list[str] = []
    untypeable = {}
    for name, value in settings.items():
        if isinstance(value, bool):
            options.append(option_name(name if value else f"no_{name}"))
        elif value is not None:
            values = value if isinstance(value, list | tuple) else [value]
            typed = [_option(name, str(x)) for x in values]
            if None not in typed:
                options += map(str, typed)
            else:
                untypeable[name] = value
    return " ".join(options), untypeable


def as_options(**settings: Any) -> str:
    """Settings as options to paste. Any that cannot be typed are given as lines of a recipe."""
    options, untypeable = split_settings(settings)
    if not untypeable:
        return options
    lines = " and ".join(f"{name} = {_toml(value)}" for name, value in untypeable.items())
    if options:
        return f"{options} and a recipe with {lines}"
    return f"a recipe with {lines}"


def _option(name: str, value: str) -> str | None:
    """An option with its value, or None if the value cannot be typed."""
    # Such a value is attached with "=". After a space, an empty value would be lost, and one that
    # starts with a dash would be taken for another option.
    if value == "" or value.startswith("-"):
        return shell_word(f"{option_name(name)}={value}")
    word = shell_word(value)
    return None if word is None else f"{option_name(name)} {word}"


def _toml(value: Any) -> str:
    """A TOML value that stays harmless even if it is pasted into a shell."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    letters = [
        letter if letter.isprintable() and letter not in '"“”„$`\\!' else _escaped(letter)
        for letter in str(value)
    ]
    return '"' + "".join(letters) + '"'


def _escaped(letter: str) -> str:
    return f"\\u{ord(letter):04X}" if ord(letter) < 0x10000 else f"\\U{ord(letter):08X}"
