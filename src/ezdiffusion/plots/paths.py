"""A picture of the process itself."""

import numpy as np
from matplotlib.figure import Figure

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.seeds import DEFAULT_SEED, generator
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, GREY, INK, RED

STEPS = 1500


def process(model: Diffusion, paths: int = 12, seed: int = DEFAULT_SEED) -> Figure:
    """Sample paths between the boundaries, with each response's RT density beyond its own."""
    if any(np.ndim(getattr(model, name)) for name in model.table.names):
        raise InputError("Only a model with one value of each parameter can be drawn.")
    v, a, t, w, sd, start_range, width, _ = (
        float(getattr(model, name)) for name in model.table.names
    )
    rng, end = generator(seed), float(model.quantile(0.99, v >= 0))
    figure, (panel,) = style.panels(1, size=(6.5, 3.6))
    step = end / STEPS  # only for drawing; `simulate` takes no steps
    for _ in range(paths):
        moves = rng.normal(rng.normal(v, sd) * step, model.scale * step**0.5, STEPS)
        path = a * (w + start_range * (rng.random() - 0.5)) + np.append(0, moves.cumsum())
        path = path[: np.append(np.flatnonzero((path <= 0) | (path >= a)), STEPS)[0] + 1].clip(0, a)
        times = t + width * (rng.random() - 0.5) + step * np.arange(len(path))
        panel.plot(times, path, color=BLUE if path[-1] > a / 2 else RED, linewidth=0.6, alpha=0.7)
    times = np.linspace(0, end, 400)
    lower, upper = (model.pdf(times, side) for side in (False, True))
    height = 0.45 * a / max(lower.max(), upper.max())
    panel.fill_between(times, a, a + height * upper, color=BLUE, alpha=0.4, linewidth=0)
    panel.fill_between(times, 0, -height * lower, color=RED, alpha=0.4, linewidth=0)
    panel.hlines([0, a], 0, end, color=INK, linewidth=1)
    panel.hlines(a * w, 0, t, color=GREY, linestyle=":")
    panel.text(t / 2, a * (w + 0.03), "non-decision time", ha="center", fontsize=8)
    panel.set_yticks([0, a * w, a], ["lower: 0", f"start: {a * w:.3g}", f"upper: {a:.3g}"])
    panel.set_xlim(0, end)
    style.label(panel, "time (seconds)", f"evidence (s = {model.scale:g})")
    return figure
