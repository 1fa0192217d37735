"""A user's mistake, and the checks that find the common ones."""

import difflib
import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

from ezdiffusion.base.messages import Message, Option


class InputError(ValueError):
    """Something the user can put right. The message gives the cause and the remedy.

    Args:
        code: The code of the `Message` that is made from the arguments. If it is the only
            argument, it is instead a finished `Message` or the text of the error.
        template: That message's wording.
        **values: That message's values.

    Attributes:
        message: The `Message`, with its code, its option and its choices.

    Examples:
        >>> try:
        ...     ezd.read("examples/study", rt_unit="min")
        ... except ezd.InputError as error:
        ...     print(error.message.option, error.message.choices)
        rt_unit ['s', 'ms']
    """

    def __init__(self, code: str, template: str = "", /, **values: Any) -> None:
        if isinstance(code, Message):
            self.message = code
        elif template:
            self.message = Message(code, template, **values)
        else:
            self.message = Message("unspecified", "{text}", text=code)
        super().__init__(self.message)

    def __str__(self) -> str:
        return self.message.for_python()


class DataWarning(UserWarning):
    """Something in the data that may make the results wrong.

    `read` issues one for each of its result's `warnings`.

    Examples:
        >>> import warnings
        >>> warnings.simplefilter("ignore", ezd.DataWarning)
    """


def nearest(word: str, choices: Iterable[str]) -> Message:
    """A 'Did you mean' sentence if a choice is close, then the choices."""
    spelling = {choice.casefold(): choice for choice in choices}
    names = list(spelling.values()) or ["(none)"]
    if close := difflib.get_close_matches(word.casefold(), spelling, n=1):
        return Message(
            "nearest_choice",
            "Did you mean '{nearest}'? Choose from: {choices:25}.",
            nearest=spelling[close[0]],
            choices=names,
        )
    return Message("choices", "Choose from: {choices:25}.", choices=names)


def require_choice(what: Option | str, value: object, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise InputError(
            "not_a_choice",
            "{what} cannot be '{value}'. {hint}",
            what=what,
            value=str(value),
            hint=nearest(str(value), choices),
            choices=list(choices),
        )


def require_positive(what: Option | str, value: object) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise InputError(
            "not_positive",
            "{what} must be a number above 0, not {value!r}.",
            what=what,
            value=value,
        )


def require_whole(what: Option | str, value: object, least: int, most: float = math.inf) -> None:
    if isinstance(value, numbers.Integral) and least <= int(value) <= most:
        return
    values = {"what": what, "value": value, "least": least, "most": most}
    if most < math.inf:
        raise InputError(
            "not_whole",
            "{what} must be a whole number from {least:,} to {most:,}, not {value}.",
            **values,
        )
    raise InputError(
        "not_whole", "{what} must be a whole number of at least {least:,}, not {value}.", **values
    )


def require_fraction(what: Option | str, value: object) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise InputError(
            "not_a_fraction",
            "{what} must lie between 0 and 1, not {value}.",
            what=what,
            value=value,
        )
