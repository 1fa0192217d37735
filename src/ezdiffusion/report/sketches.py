"""A small picture of each subject's RT histograms and the model's predicted densities.

The pictures are SVG outlines, because a matplotlib figure for each subject would be far too slow.
"""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.estimation.prediction import histograms

# WIDTH, HEIGHT and MARGIN are in the units of the SVG's view box, in which y grows downward.
WIDTH = 200
HEIGHT = 90
MARGIN = 1
BINS = 24


class Sketch(NamedTuple):
    """One subject's picture. `end` is the last RT shown, and each outline is SVG `points`."""

    subject: str
    end: str
    errors: str
    correct: str
    predicted_errors: str
    predicted_correct: str


def sketches(fit: Fit) -> list[Sketch]:
    subject = fit.sample.group_cells(["subject"])
    first_cells = np.flatnonzero(np.diff(subject)) + 1
    return [_sketch(fit, cells) for cells in np.split(np.arange(len(subject)), first_cells)]


def _sketch(fit: Fit, cells: Ints) -> Sketch:
    sample = fit.sample
    rt = sample.rt[sample.offsets[cells[0]] : sample.offsets[cells[-1] + 1]]
    end = np.quantile(rt, 0.99) if len(rt) else 1
    edges = np.linspace(0, end, BINS + 1)
    observed, predicted, times = histograms(fit.spec.model, sample, fit.estimates, cells, edges)

    # Correct responses go upward from a baseline and errors downward, and together fill the height.
    # The tiny addition avoids a division by zero for a subject with no estimates.
    error_peak, correct_peak = np.maximum(observed.max(axis=1), predicted.max(axis=1)) + 1e-9
    y_per_density = (HEIGHT - 2 * MARGIN) / (error_peak + correct_peak)
    baseline = MARGIN + correct_peak * y_per_density

    def outline(at_times: Floats, density: Floats) -> str:
        points = zip(at_times / end * WIDTH, baseline - density * y_per_density, strict=True)
        return " ".join(f"{x:.0f},{y:.1f}" for x, y in points)

    def bars(density: Floats) -> str:
        # Each bar has two corners, and the outline starts and ends on the baseline.
        return outline(np.repeat(edges, 2), np.pad(np.repeat(density, 2), 1))

    def curve(density: Floats) -> str:
        return outline(times[::2], density[::2])  # half the points are enough at this size

    errors, correct = observed
    predicted_errors, predicted_correct = predicted
    return Sketch(
        subject=sample.cells["subject"][int(cells[0])],
        end=f"{end:.2g}",
        errors=bars(-errors),
        correct=bars(correct),
        predicted_errors=curve(-predicted_errors),
        predicted_correct=curve(predicted_correct),
    )
