"""A picture of the diffusion process itself."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.seeds import DEFAULT_SEED, generator
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, GREY, INK, RED

# The number of time steps in a drawn path. `simulate` does not use it: it samples RTs exactly.
STEPS = 1500


def process(model: Diffusion, paths: int = 12, seed: int = DEFAULT_SEED) -> Figure:
    """Draw sample paths of the diffusion model, with each response's RT density at its boundary.

    Args:
        model: A `Diffusion` with one value of each parameter.
        paths: The number of trials to draw.
        seed: The seed of the random numbers.

    Returns:
        A matplotlib figure of the evidence against time.

    Raises:
        InputError: If the model is not the diffusion model, or a parameter is an array.

    Examples:
        >>> model = ezd.Diffusion(drift=0.2, boundary=0.12, nondecision=0.3, scale=0.1)
        >>> ezd.plots.process(model).axes[0].get_ylabel()
        'evidence (s = 0.1)'
    """
    _require_one_diffusion(model)
    boundary = float(model.boundary)
    nondecision = float(model.nondecision)
    start = boundary * float(model.start)
    end = float(model.quantile(0.99, float(model.drift) >= 0))
    figure, (panel,) = style.panels(1, size=(6.5, 3.6))
    rng = generator(seed)
    for _ in range(paths):
        times, evidence = _sample_path(model, end / STEPS, rng)
        colour = BLUE if evidence[-1] > boundary / 2 else RED
        panel.plot(times, evidence, color=colour, linewidth=0.6, alpha=0.7)
    _draw_densities(panel, model, end)
    panel.hlines([0, boundary], 0, end, color=INK, linewidth=1)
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


def _require_one_diffusion(model: object) -> None:
    if not isinstance(model, Diffusion):
        raise InputError(
            "not_the_diffusion_model",
            "Paths can be drawn only for the diffusion model, ezd.Diffusion, not for a {kind}. "
            "To see the RTs of another model, fit it and use ezd.plots.distributions.",
            kind=type(model).__name__,
        )
    if any(np.ndim(getattr(model, name)) > 0 for name in model.table.names):
        raise InputError(
            "several_values", "Only a model with one value of each parameter can be drawn."
        )


def _sample_path(model: Diffusion, step: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The times and the evidence of one trial, until it reaches a boundary or has taken `STEPS`."""
    drift = rng.normal(model.drift, model.drift_sd)
    moves = rng.normal(drift * step, model.scale * step**0.5, STEPS)
    start = model.start + model.start_range * (rng.random() - 0.5)
    nondecision = model.nondecision + model.nondecision_range * (rng.random() - 0.5)
    evidence = model.boundary * start + np.append(0, moves.cumsum())
    crossings = np.flatnonzero((evidence <= 0) | (evidence >= model.boundary))
    if len(crossings) > 0:
        evidence = evidence[: crossings[0] + 1].clip(0, model.boundary)
    return nondecision + step * np.arange(len(evidence)), evidence


def _draw_densities(panel: Axes, model: Diffusion, end: float) -> None:
    """Draw each response's RT density on the outside of its boundary."""
    boundary = float(model.boundary)
    times = np.linspace(0, end, 400)
    lower = model.pdf(times, upper=False)
    upper = model.pdf(times, upper=True)
    height = 0.45 * boundary / max(lower.max(), upper.max())
    top = boundary + height * upper
    panel.fill_between(times, boundary, top, color=BLUE, alpha=0.4, linewidth=0)
    panel.fill_between(times, 0, -height * lower, color=RED, alpha=0.4, linewidth=0)
