"""Priors: weak by default, and the user's to change."""

from collections.abc import Mapping, Sequence

import numpy as np

from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Option
from ezdiffusion.models.parameters import SCALED, require_scale, unit

# At s = 1, for tasks with RTs near a second. `x` is the mean and SD of a normal prior on the
# population's average; `x_effect` the SD of one on each effect; `x_subjects` the scale of a
# half-normal one on each SD across subjects.
DEFAULTS = {
    "drift": (0.0, 4.0),
    "drift_effect": (1.0,),
    "drift_subjects": (1.5,),
    "boundary": (1.5, 1.5),
    "boundary_effect": (0.5,),
    "boundary_subjects": (0.75,),
    "nondecision": (0.4, 0.5),
    "nondecision_effect": (0.1,),
    "nondecision_subjects": (0.25,),
    "start": (0.5, 0.15),
    "start_effect": (0.1,),
    "start_subjects": (0.1,),
}
TIME_POWERS = {"drift": -0.5, "boundary": 0.5, "nondecision": 1, "start": 0}
# What is freed at the group level has a largest value (squared, for the first two), and a normal
# prior on the logit of its share of that; the time power rescales it for slow tasks.
GROUP_LEVEL = {
    "drift_sd": (36.0, -1, -3.5, 1.5),
    "start_range": (0.9, 0, -2.0, 1.5),
    "nondecision_range": (1.0, 1, -1.5, 1.0),
    "contaminants": (0.5, 0, -3.5, 1.0),
}
Priors = dict[str, tuple[float, ...]]


def pace_of(median_rt: float) -> float:
    """How many times slower than usual a task is, as a power of 4."""
    return float(4.0 ** max(np.round(np.log(median_rt / 0.9) / np.log(4)), 0))


def resolve(
    given: Mapping[str, float | Sequence[float]], scale: float | None, pace: float
) -> Priors:
    """All priors at s = 1."""
    priors = {
        k: tuple(x * pace ** TIME_POWERS[k.split("_")[0]] for x in v) for k, v in DEFAULTS.items()
    }
    for key, value in given.items():
        require_choice(Option("prior"), key, DEFAULTS)
        name, numbers = key.split("_")[0], np.ravel(value).astype(float)
        if len(numbers) != len(DEFAULTS[key]) or not np.isfinite(numbers).all() or numbers[-1] <= 0:
            raise InputError(f"The prior {key} takes {'a mean and ' * (key == name)}a positive SD.")
        if name in SCALED:
            require_scale(f"The prior {key}", scale)
        priors[key] = tuple((numbers / unit(name, scale or 1)).tolist())
    return priors


def describe(priors: Priors, names: Sequence[str], scale: float) -> str:
    shown = [
        f"{key}={','.join(f'{x * unit(name, scale):.3g}' for x in values)}"
        for key, values in priors.items()
        if (name := key.split("_")[0]) in names
    ]
    return f"Priors (change one with --prior): {' '.join(shown)}."
