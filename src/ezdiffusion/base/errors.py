"""A user's mistake, and the wording that goes with one."""

import difflib
import math
import numbers
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """Something the user can put right. The message gives the cause and the remedy."""


class DataWarning(UserWarning):
    """Something in the data that may make the results wrong."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """'a, b, c and 4 more'."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def count(number: int, noun: str) -> str:
    """'1 trial', '2 trials'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def nearest(word: str, choices: Iterable[str]) -> str:
    """A 'Did you mean' sentence if a choice is close, then the choices."""
    spelling = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), spelling, n=1)
    hint = f"Did you mean '{spelling[close[0]]}'? " if close else ""
    return f"{hint}Choose from: {listing(spelling.values(), 25) or '(none)'}."


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} cannot be '{value}'. {nearest(str(value), choices)}")


def require_positive(option: str, value: object) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise InputError(f"{option} must be a number above 0, not {value!r}.")


def require_whole(option: str, value: object, least: int, most: float = math.inf) -> None:
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        span = f"from {least:,} to {int(most):,}" if most < math.inf else f"of at least {least:,}"
        raise InputError(f"{option} must be a whole number {span}, not {value}.")


def require_fraction(option: str, value: object) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise InputError(f"{option} must lie between 0 and 1, not {value}.")
