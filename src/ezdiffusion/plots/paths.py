"""A picture of the diffusion process itself."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.seeds import DEFAULT_SEED, generator
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.declaration import varies_with_time
from ezdiffusion.models.model import Model
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, GREY, INK, RED

# The number of time steps in a drawn path. `simulate` does not use it.
STEPS = 1500


class _Course(NamedTuple):
    """The drift and the two boundaries at each step of a decision, at the model's scale."""

    times: Floats
    drift: Floats
    lower: Floats
    upper: Floats


def process(model: Model, paths: int = 12, seed: int = DEFAULT_SEED) -> Figure:
    """Draw sample paths of a diffusion model, with each response's RT density at its boundary.

    Args:
        model: A `Diffusion`, or a model that changes with time, with one value of each parameter.
            If the boundaries move, all paths have the mean non-decision time.
        paths: The number of trials to draw.
        seed: The seed of the random numbers.

    Returns:
        A matplotlib figure of the evidence against time.

    Raises:
        InputError: If the model is no diffusion process, or a parameter is an array.

    Examples:
        >>> model = ezd.Diffusion(drift=0.2, boundary=0.12, nondecision=0.3, scale=0.1)
        >>> ezd.plots.process(model).axes[0].get_ylabel()
        'evidence (s = 0.1)'
    """
    _require_one_diffusion(model)
    end = float(model.quantile(0.99, model.probability() >= 0.5))
    course = _course(model, end)
    boundary = float(course.upper[0])
    nondecision = float(model.nondecision)
    start = boundary * float(getattr(model, "start", 0.5))
    figure, (panel,) = style.panels(1, size=(6.5, 3.6))
    rng = generator(seed)
    for _ in range(paths):
        times, evidence = _sample_path(model, course, rng)
        colour = BLUE if evidence[-1] > boundary / 2 else RED
        panel.plot(times, evidence, color=colour, linewidth=0.6, alpha=0.7)
    _draw_densities(panel, model, boundary, end)
    for line in (course.lower, course.upper):
        times = np.append(0, nondecision + course.times)
        panel.plot(times, np.append(line[0], line), color=INK, linewidth=1)
    panel.hlines(start, 0, nondecision, color=GREY, linestyle=":")
    panel.text(
        nondecision / 2, start + 0.03 * boundary, "non-decision time", ha="center", fontsize=8
    )
    panel.set_yticks(
        [0, start, boundary], ["lower: 0", f"start: {start:.3g}", f"upper: {boundary:.3g}"]
    )
    panel.set_xlim(0, end)
    style.label(panel, x="time (seconds)", y=f"evidence (s = {model.scale:g})")
    return figure


def _require_one_diffusion(model: Model) -> None:
    if not (
        isinstance(model, Diffusion) or (isinstance(model, Model) and varies_with_time(type(model)))
    ):
        raise InputError(
            "not_the_diffusion_model",
            "Paths can be drawn only for a diffusion process, such as ezd.Diffusion, not for a "
            "{kind}. To see the RTs of another model, fit it and use ezd.plots.distributions.",
            kind=type(model).__name__,
        )
    if any(np.ndim(getattr(model, name)) > 0 for name in model.table.names):
        raise InputError(
            "several_values", "Only a model with one value of each parameter can be drawn."
        )


def _course(model: Model, end: float) -> _Course:
    at_unit_noise = model.rescaled(1.0)
    p = SimpleNamespace(**{x: float(getattr(at_unit_noise, x)) for x in model.table.names})
    times = np.linspace(0, end, STEPS + 1)
    middles = (times[:-1] + times[1:]) / 2
    drift = model.scale * np.array([model.drift_at(t, p) for t in middles], float)
    width = model.scale * np.array([model.boundary_at(t, p) for t in times], float).clip(0)
    return _Course(times, drift, (width[0] - width) / 2, (width[0] + width) / 2)


def _sample_path(model: Model, course: _Course, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The times and the evidence of one trial, until it reaches a boundary or has taken `STEPS`."""
    step = course.times[1]
    drift = course.drift + rng.normal(0, getattr(model, "drift_sd", 0))
    moves = rng.normal(drift * step, model.scale * step**0.5)
    start = getattr(model, "start", 0.5) + getattr(model, "start_range", 0) * (rng.random() - 0.5)
    if "start_shape" in model.table:
        start = rng.beta(model.start_shape, model.start_shape)
    nondecision = float(model.nondecision)
    if np.ptp(course.upper) == 0:  # boundaries that move are drawn for just one non-decision time
        nondecision += getattr(model, "nondecision_range", 0) * (rng.random() - 0.5)
        nondecision += rng.normal(0, getattr(model, "nondecision_sd", 0))
    evidence = course.upper[0] * start + np.append(0, moves.cumsum())
    crossings = np.flatnonzero((evidence <= course.lower) | (evidence >= course.upper))
    steps = crossings[0] + 1 if len(crossings) else len(evidence)
    return nondecision + course.times[:steps], evidence.clip(course.lower, course.upper)[:steps]


def _draw_densities(panel: Axes, model: Model, boundary: float, end: float) -> None:
    """Draw each response's RT density on the outside of where its boundary begins."""
    times = np.linspace(0, end, 400)
    lower = model.pdf(times, upper=False)
    upper = model.pdf(times, upper=True)
    height = 0.45 * boundary / max(lower.max(), upper.max())
    top = boundary + height * upper
    panel.fill_between(times, boundary, top, color=BLUE, alpha=0.4, linewidth=0)
    panel.fill_between(times, 0, -height * lower, color=RED, alpha=0.4, linewidth=0)
