"""Messages are data: a code, a template and its values.

The command line and Python name options differently, so each words a message for itself. In a
template:

- `{--rt-unit}` is that option, and `{--rt-unit ms}` is that option with a value.
- `{n:trial(s)}` is a count, as in "3 trials".
- A list is shown as its first six items, `{names:3}` as its first three, `{names:lines}` as an item
  on each line, and `{names:sentences}` with only spaces between the items.
- A value may be an `Option`, a `Setting`, a `Command` or another `Message`.

A template is always written out in the code. The user's own text goes into the values.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any, Self

from ezdiffusion.base.shell import as_options, option_name


@dataclass(frozen=True)
class Option:
    """An option, by its keyword. `flag` is for the few that the command line spells otherwise."""

    keyword: str
    flag: str = ""

    def for_command_line(self) -> str:
        return self.flag or option_name(self.keyword)

    def for_python(self) -> str:
        return f"{self.keyword}="


class Setting(dict[str, Any]):
    """Options with their values, ready to be pasted: `Setting(rt="key.rt", by=["a", "b"])`."""

    def for_command_line(self) -> str:
        return as_options(**self)

    def for_python(self) -> str:
        keywords = []
        for name, value in self.items():
            if isinstance(value, list | tuple):
                value = value[0] if len(value) == 1 else list(value)
            if value is not None:
                keywords.append(f"{name}={value!r}")
        return ", ".join(keywords)


@dataclass(frozen=True)
class Command:
    """A command. `python` is how to write it in Python, if that is not `ezd.<name>`."""

    name: str
    python: str = ""

    def for_command_line(self) -> str:
        return f"`ezdiffusion {self.name}`"

    def for_python(self) -> str:
        return f"`{self.python or f'ezd.{self.name}'}`"


class Message(str):
    """A note, a warning or the text of an error. As a string, it is worded for Python.

    Attributes:
        code: Names the kind of message, and stays the same if the wording changes.
        template: Its wording, with a place for each value.
        values: Its numbers, names and choices.

    Examples:
        >>> trials = ezd.read("examples/study")
        >>> pooled = next(note for note in trials.notes if note.code == "conditions_pooled")
        >>> pooled.option, pooled.choices[0]
        ('by', {'by': 'group'})
    """

    code: str
    template: str
    values: dict[str, Any]

    def __new__(cls, code: str, template: str, /, **values: Any) -> Self:
        message = super().__new__(cls, _Wording("for_python").vformat(template, (), values))
        message.code, message.template, message.values = code, template, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return (self.code, self.template), self.values

    @property
    def choices(self) -> list[Any]:
        """What the user may choose from: a `Setting` or a name for each choice."""
        return list(self.values.get("choices", ()))

    @property
    def option(self) -> str | None:
        """The keyword of the first option that the message names, if it names any."""
        fields = [field for _, field, _, _ in Formatter().parse(self.template) if field]
        values = [_value_of(field, self.values) for field in fields]
        return next(filter(None, map(_option_in, values)), None)

    def for_python(self) -> str:
        """Word it for Python.

        Returns:
            The text, with options as keywords.

        Examples:
            >>> ezd.Message("example", "Check {--rt-unit}.").for_python()
            'Check rt_unit=.'
        """
        return str(self)

    def for_command_line(self) -> str:
        """Word it for the command line.

        Returns:
            The text, with options as they are typed in a shell.

        Examples:
            >>> ezd.Message("example", "Check {--rt-unit}.").for_command_line()
            'Check --rt-unit.'
        """
        return _Wording("for_command_line").vformat(self.template, (), self.values)


def as_warning(message: str) -> Message:
    return Message("warning", "Warning: {warning}", warning=message)


def for_command_line(lines: Iterable[str]) -> list[str]:
    """Messages and plain lines, as the command line and the report word them."""
    return [line.for_command_line() if isinstance(line, Message) else line for line in lines]


def listing(items: Iterable[object], most: int = 6) -> str:
    """'a, b, c and 4 more'."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def count(number: int, noun: str) -> str:
    """'1 trial', '2 trials'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _Wording(Formatter):
    """Fills a template. `method` is "for_python" or "for_command_line"."""

    def __init__(self, method: str) -> None:
        self.method = method

    def get_field(self, field: str, _: Sequence[Any], values: Mapping[str, Any]) -> Any:
        return _value_of(field, values), field

    def format_field(self, value: Any, form: str) -> str:
        if isinstance(value, Option | Setting | Command | Message):
            return str(getattr(value, self.method)())
        if isinstance(value, list | tuple):
            items = [self.format_field(item, "") for item in value]
            if form == "lines":
                return "".join(f"\n  {item}" for item in items)
            if form == "sentences":
                return " ".join(items)
            return listing(items, int(form or 6))
        if form.endswith("(s)"):
            return count(value, form.removesuffix("(s)"))
        return format(value, form)


def _value_of(field: str, values: Mapping[str, Any]) -> Any:
    if not field.startswith("--"):
        return values[field]
    name, _, value = field.removeprefix("--").partition(" ")
    keyword = name.replace("-", "_")
    if keyword.startswith("no_"):
        return Setting({keyword.removeprefix("no_"): False})
    if value.isdigit():
        return Setting({keyword: int(value)})
    return Setting({keyword: value}) if value else Option(keyword)


def _option_in(value: Any) -> str | None:
    if isinstance(value, Option):
        return value.keyword
    if isinstance(value, Setting):
        return next(iter(value), None)
    if isinstance(value, Message):
        return value.option
    if isinstance(value, list | tuple) and value:
        return _option_in(value[0])
    return None
