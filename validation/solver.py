"""The solver for moving boundaries, against the forward equation."""

import numpy as np

from ezdiffusion.models.catalogue import MODELS
from validation import forward_equation
from validation.common import fail_if, in_processes, table

MODELS_EACH = 60
OF_PEAK = 1e-5
RELATIVE = 1e-3
SLOW_TAIL = 1e-12  # of the peak
FAST_TAIL = 1e-6  # the forward equation itself is too inexact below this
RANGES = {
    "dmc": {
        "drift": (0.5, 9),
        "boundary": (0.3, 2.4),
        "amplitude": (0.005, 0.3),
        "peak_time": (0.015, 0.25),
    },
    "ssp": {"drift": (0.5, 7), "boundary": (0.5, 2), "spotlight": (0.5, 3), "shrink_rate": (8, 60)},
    "collapsing": {
        "drift": (-1, 5),
        "boundary": (0.6, 4),
        "start": (0.3, 0.7),
        "collapse_rate": (0, 3),
    },
}


def errors(name, seed):
    """The largest error as a share of the peak, and the largest relative one in each tail."""
    rng = np.random.default_rng(seed)
    values = {x: rng.uniform(*limits) for x, limits in RANGES[name].items()}
    if MODELS[name].table.has_congruency:
        values["congruency"] = rng.choice([-1, 1])
    if name == "dmc":
        values["start_shape"] = rng.integers(2, 9)
    model = MODELS[name](nondecision=0, scale=1, **values)
    times = model.boundary**2 * np.geomspace(0.004, 8, 60)
    ours = np.array([model.pdf(times, upper) for upper in (False, True)])
    peak = ours.max()
    is_late = times > times[ours.sum(axis=0).argmax()]
    times, is_late, ours = (
        x[..., ~is_late | (ours.max(axis=0) > SLOW_TAIL * peak)] for x in (times, is_late, ours)
    )
    exact = forward_equation.of_model(model, times)
    relative = np.abs(ours / exact - 1)
    return (
        np.nanmax(np.abs(ours - exact)) / peak,
        relative[~is_late & (exact > FAST_TAIL * peak)].max(initial=0),
        relative[is_late & (exact > SLOW_TAIL * peak)].max(initial=0),
    )


def run():
    rows = []
    missed = []
    for name in RANGES:
        found = np.array(in_processes(errors, [(name, seed) for seed in range(MODELS_EACH)]))
        titles = ("Share of the peak", "Relative, before the peak", "Relative, after it")
        shown = [f"{np.median(x):.0e}, {x.max():.0e}" for x in found.T]
        rows.append({"Model": name, **dict(zip(titles, shown, strict=True))})
        if not (found.max(axis=0) < [OF_PEAK, RELATIVE, RELATIVE]).all():
            missed.append(name)
    table(rows)
    fail_if(missed)
