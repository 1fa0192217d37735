"""Which way drift points when the boundaries are two named responses."""

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Design
from ezdiffusion.models.parameters import Table


def mirrored_trials(sample: Sample, design: Design, table: Table) -> Mask:
    """The trials on which drift changes sign.

    If the design of drift tells the stimuli apart (the stimulus is a condition, or a signed
    strength is a predictor), there are none. If not, one drift serves both stimuli, and points
    to the correct response. The reading that predicts the responses better is the one meant.
    """
    if not sample.response_coded or sample.stimulus is None or sample.stimulus.all():
        return np.zeros(len(sample.rt), bool)
    upper, right = 2.0 * sample.upper - 1, 2.0 * sample.correct - 1
    signed, shared = (_explained(design, table, x) for x in (upper, right))
    subject = sample.group_cells(["subject"])[sample.cell]
    by_bias = (np.bincount(subject, upper) ** 2 / np.maximum(np.bincount(subject), 1)).sum()
    apart = signed > 0 and (np.isclose(signed, shared, rtol=1e-9) or signed > shared + by_bias)
    return np.asarray((sample.stimulus == 0) & (not apart))


def _explained(design: Design, table: Table, outcome: Floats) -> float:
    """The sum of squares of an outcome that the design of drift accounts for."""
    sizes, sums = (
        np.bincount(design.trial_unit, x, len(design.unit_cell)) for x in (None, outcome)
    )
    total = 0.0
    for pattern in design.patterns:
        of_drift = table.where("signed")[pattern.slot_parameter]
        rows = pattern.matrix[None, :, of_drift]
        grouping = pattern.grouping.of_slots(of_drift)
        projected = grouping.products(rows, sums[pattern.units, None])
        gram = grouping.products(rows * sizes[pattern.units, None], rows)
        total += float((grouping.total(projected) * grouping.solve(gram, projected)).sum())
    return total


def describe(sample: Sample, mirrored: bool) -> Message:
    if not sample.response_coded:
        return Message("coding", "The upper boundary is the correct response.")
    return Message(
        "coding",
        "The upper boundary is the response '{upper}'; positive drift leads to {target}.",
        upper=sample.responses[1],
        target="the correct response, for either stimulus" if mirrored else "it",
    )
