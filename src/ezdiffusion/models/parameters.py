"""A model's table of parameters.

Options, keywords, columns, labels, bounds, priors and conversions between scales all follow from it.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Setting

PAPER_SCALE = 0.1
Role = Literal["main", "bias", "variability", "shape", "design", "observation"]
LINK_RANGES = {
    "identity": (-math.inf, math.inf),
    "log": (0, math.inf),
    "logit": (0, 1),
    "square": (0, math.inf),
}


class Prior(NamedTuple):
    """Priors for a parameter that differs by subject, at s = 1 and for RTs near a second.

    Attributes:
        mean: The mean of the normal prior on the population's average.
        sd: The SD of that prior.
        effect_sd: The SD of the normal prior on each effect.
        subject_sd: The scale of the half-normal prior on each SD across subjects.

    Examples:
        >>> ezd.Diffusion.table["boundary"].prior
        Prior(mean=1.5, sd=1.5, effect_sd=0.5, subject_sd=0.75)
    """

    mean: float
    sd: float
    effect_sd: float
    subject_sd: float


class GroupPrior(NamedTuple):
    """The prior for a parameter that does not vary with the conditions.

    Attributes:
        ceiling: Its largest value, at s = 1 and for RTs near a second.
        mean: The mean of the normal prior on the logit of its share of that ceiling.
        sd: The SD of that prior.
        subject_sd: If above 0, subjects differ on that logit scale, and this is the scale of the
            half-normal prior on their SD.

    Examples:
        >>> ezd.Diffusion.table["nondecision_range"].prior
        GroupPrior(ceiling=1.0, mean=-1.5, sd=1.0, subject_sd=0.0)
    """

    ceiling: float
    mean: float
    sd: float
    subject_sd: float = 0.0


@dataclass(frozen=True)
class Parameter:
    """One row of a model's table. Its numbers are at s = 1.

    `default`, `limits` and `prior` assume that time is in seconds. But `bounds` and `penalty` are
    relative to the RTs in the data, so that they suit fast and slow tasks alike. For a time, the
    bounds (0, 1) run from zero to the cell's slowest RT. In general their unit is an RT to the
    power `time_power`. For a parameter that scales with the noise, the square of EZ's boundary is
    used in place of that RT.

    Attributes:
        name: Its keyword, its option and its column.
        label: Its name in figures and sentences.
        meaning: A few words on what it measures.
        bounds: The lowest and the highest value that a search tries. The RT that serves as a unit
            is the cell's slowest.
        role: A "main" parameter has a value for each cell, and is tested for effects. A "bias" is
            estimated only if the boundaries are named responses. A "variability" across trials is
            shared by the cells of a formula, and the method `simple` holds it at its default.
            A "shape" has one value for a subject too, but every likelihood estimates it. A "design"
            parameter is never estimated: it is the `congruency`, which the trials supply.
        default: Its value where none is given. Without one, it must always be given.
        limits: The lowest and the highest value that is possible at all.
        link: The scale on which its intervals are symmetric. With "square", the search also runs
            on its square, which suits an SD or a range that may be zero. Its limits must then be 0
            and above.
        scales_with_noise: Whether it grows in proportion to the within-trial noise s.
        time_power: If all times were k times as long, it would be multiplied by k to this power.
        signed: Whether its sign says which response it favours, as that of a drift does.
        unit: Its unit, if it neither scales with the noise nor is a time.
        penalty: The centre and the SD of its normal penalty in the method `regularized`, on the
            scale of the search. The RT that serves as a unit is the study's .1 quantile.
        prior: Its prior in a hierarchical model.
        initial_bound_share: A search first stays below this share of the upper bound, and goes on
            to the full bound only if it ends there.
        is_weak: Whether ordinary data often say little of it. An estimate with a large error is then
            flagged by name.

    Raises:
        InputError: If the role or the link is unknown, or the bounds or limits do not suit them.

    Examples:
        >>> delay = ezd.Parameter("delay", label="delay", bounds=(0, 1), time_power=1)
        >>> delay.axis_label(scale=0.1)
        'delay (seconds)'
    """

    name: str
    _: KW_ONLY
    label: str
    bounds: tuple[float, float]
    meaning: str = ""
    role: Role = "main"
    default: float | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)
    link: Literal["identity", "log", "logit", "square"] = "identity"
    scales_with_noise: bool = False
    time_power: float = 0.0
    signed: bool = False
    unit: str = ""
    penalty: tuple[float, float] | None = None
    prior: Prior | GroupPrior | None = None
    initial_bound_share: float = 1.0
    is_weak: bool = False

    def __post_init__(self) -> None:
        require_choice(f"The role of {self.name}", self.role, get_args(Role))
        require_choice(f"The link of {self.name}", self.link, list(LINK_RANGES))
        lowest, highest = LINK_RANGES[self.link]
        # Only the limits of a squared parameter matter to its link, since the search squares them.
        for what in ("bounds", "limits") if self.is_squared else ("bounds",):
            low, high = getattr(self, what)
            if not lowest <= low < high <= highest:
                raise InputError(
                    "bad_range",
                    "With the link '{link}', the {what} of {name} must be two rising numbers from "
                    "{lowest:g} to {highest:g}.",
                    link=self.link,
                    what=what,
                    name=self.name,
                    lowest=lowest,
                    highest=highest,
                )
        if not np.isfinite(self.bounds).all():
            raise InputError("bad_range", "The bounds of {name} must be finite.", name=self.name)

    @property
    def is_time(self) -> bool:
        """Whether it is measured in seconds."""
        return self.time_power == 1

    @property
    def is_tested(self) -> bool:
        """Whether it describes a person in a condition, and so is shown and tested by default."""
        return self.role in ("main", "bias")

    @property
    def may_be_absent(self) -> bool:
        """Whether its lower bound is its default, as that of a collapse is."""
        return self.default == self.bounds[0]

    @property
    def is_squared(self) -> bool:
        """Whether searches run on its square."""
        return self.link == "square"

    def to_scale(self, value: Any, scale: float) -> Any:
        """Convert from s = 1.

        Args:
            value: A number or an array, at s = 1.
            scale: The within-trial noise at which it is wanted.

        Returns:
            The value at that noise.

        Examples:
            >>> ezd.Diffusion.table["drift"].to_scale(2.0, 0.1)
            0.2
        """
        return value * scale if self.scales_with_noise else value

    def from_scale(self, value: Any, scale: float) -> Any:
        """Convert to s = 1.

        Args:
            value: A number or an array.
            scale: The within-trial noise at which it is given.

        Returns:
            The value at s = 1.

        Examples:
            >>> ezd.Diffusion.table["drift"].from_scale(0.2, 0.1)
            2.0
        """
        return value / scale if self.scales_with_noise else value

    def axis_label(self, scale: float, two_lines: bool = False) -> str:
        """Its label with its unit.

        Args:
            scale: The within-trial noise at which its values are shown.
            two_lines: Put the unit on a line of its own.

        Returns:
            The text for an axis.

        Examples:
            >>> ezd.Diffusion.table["drift"].axis_label(0.1)
            'drift (s = 0.1)'
        """
        unit = self.unit
        if self.scales_with_noise:
            unit = f"s = {scale:g}"
        elif self.is_time:
            unit = "seconds"
        gap = "\n" if two_lines else " "
        return f"{self.label}{gap}({unit})" if unit else self.label


def for_search(parameter: Parameter, value: Any) -> Any:
    """A value on the scale that searches and samplers use: squared if the link is "square"."""
    return value**2 if parameter.is_squared else value


def from_search(parameter: Parameter, value: Any) -> Any:
    return np.sqrt(value) if parameter.is_squared else value


def unit_from_data(parameter: Parameter, boundary: Any, rt: Any) -> Any:
    """The unit of a parameter's bounds or penalty, given EZ's boundary and an RT."""
    time = boundary**2 if parameter.scales_with_noise else rt
    return time**parameter.time_power


class Table:
    """Parameters in the order in which arrays hold them. `table[name]` is one of them.

    The `derived` quantities can be looked up by name too, but have no place in arrays.
    """

    def __init__(self, parameters: Iterable[Parameter], derived: Iterable[Parameter] = ()) -> None:
        self._by_name = {parameter.name: parameter for parameter in parameters}
        self.names = tuple(self._by_name)
        self.derived = {quantity.name: quantity for quantity in derived}

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> Parameter:
        return self._by_name.get(name) or self.derived[name]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    @property
    def has_congruency(self) -> bool:
        """Whether this is the table of a conflict model."""
        return bool(self.with_role("design"))

    @property
    def superseded(self) -> list[str]:
        """The weak parameters in whose place the derived quantities are shown and tested."""
        return [x.name for x in self if x.is_weak] if self.derived else []

    def take(self, *names: str) -> tuple[Parameter, ...]:
        """Some of the parameters, for use in another model."""
        for name in names:
            require_choice("A parameter", name, self.names)
        return tuple(self[name] for name in names)

    def index(self, name: str) -> int:
        return self.names.index(name)

    def with_role(self, *roles: Role) -> list[str]:
        return [parameter.name for parameter in self if parameter.role in roles]

    def has_variability(self, fixed: Collection[str]) -> bool:
        """Whether any variability across trials is free."""
        return any(name not in fixed for name in self.with_role("variability"))

    def defaults(self, *roles: Role) -> dict[str, float]:
        """The default of each parameter that has one. If `roles` are given, only for those."""
        return {
            parameter.name: float(parameter.default)
            for parameter in self
            if parameter.default is not None and (parameter.role in roles or not roles)
        }

    def where(self, attribute: str) -> Mask:
        """For each parameter, whether it has a property, such as "signed"."""
        return np.array([getattr(parameter, attribute) for parameter in self], bool)

    def constants_for_search(self, fixed: Mapping[str, float]) -> Floats:
        """The fixed values on the scale of the search, with 0 for each free parameter."""
        return np.array([for_search(x, fixed.get(x.name, 0.0)) for x in self], float)

    def mirrored(self, rows: Floats, is_mirrored: Any) -> Floats:
        """The `rows`, with each signed parameter negated where `is_mirrored` is true."""
        return np.where(np.asarray(is_mirrored)[..., None] & self.where("signed"), -rows, rows)


def require_scale(parameter: Parameter, what: object, scale: float | None) -> None:
    """Refuse a value that depends on the within-trial noise, if that `scale` was not given.

    A drift or a boundary that is read at the wrong scale would give wrong results with no warning.
    """
    if parameter.scales_with_noise and scale is None:
        raise InputError(
            "scale_needed",
            "{what} depends on the scale. Add {papers} for values as in the papers, or {--scale 1} "
            "for values from HDDM, fast-dm or R.",
            what=what,
            papers=Setting(scale=PAPER_SCALE),
        )


def label_with_meaning(parameter: Parameter) -> str:
    """Such as "boundary (caution)"."""
    return f"{parameter.label} ({parameter.meaning})" if parameter.meaning else parameter.label
