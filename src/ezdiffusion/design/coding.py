"""Which way drift points when the boundaries are two named responses."""

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Design
from ezdiffusion.models.parameters import Table


def mirrored_trials(sample: Sample, design: Design, table: Table) -> Mask:
    """Those of `sample.all_trials` on which drift changes sign.

    If the design of drift tells the stimuli apart (the stimulus is a condition, or a signed
    strength is a predictor), no trial is mirrored. If not, one drift serves both stimuli and points
    to the correct response, so the trials of the lower stimulus are mirrored. To decide, the design
    is used to predict both the response and its correctness, and the better prediction wins.
    """
    sample = sample.all_trials
    if not sample.response_coded or sample.stimulus is None or not (sample.stimulus == 0).any():
        return np.zeros(len(sample.rt), bool)
    if not table.where("signed").any():
        _require_stimuli_apart(sample, design)
        return np.zeros(len(sample.rt), bool)
    # Each outcome is coded −1 and 1, so that responding at chance leaves nothing to explain. A
    # trial that shows no choice is coded 0.
    upper = np.where(sample.shows_choice, 2.0 * sample.upper - 1, 0)
    correct = np.where(sample.shows_choice, 2.0 * sample.correct - 1, 0)
    if_signed = _explained(design, table, upper)
    if_mirrored = _explained(design, table, correct)
    # A subject's mere preference for one response does not show that drift is signed.
    subject = sample.group_cells(["subject"])[sample.cell]
    by_bias = (np.bincount(subject, upper) ** 2 / np.maximum(np.bincount(subject), 1)).sum()
    # `if_signed` and `if_mirrored` are equal if each stimulus has its own drift.
    has_own_drifts = np.isclose(if_signed, if_mirrored, rtol=1e-9)
    if if_signed > 0 and (has_own_drifts or if_signed > if_mirrored + by_bias):
        return np.zeros(len(sample.rt), bool)
    return np.asarray(sample.stimulus == 0)


def _require_stimuli_apart(sample: Sample, design: Design) -> None:
    """Refuse a unit that has both stimuli, which a model with no signed parameter cannot fit."""
    units = design.trial_unit
    if np.isin(units[sample.stimulus == 0], units[sample.stimulus == 1]).any():
        raise InputError(
            "stimuli_pooled",
            "This model has no signed parameter, so it needs cells of their own for the two stimuli. "
            "Add the stimulus to {--by}, or leave out {--upper}.",
        )


def _explained(design: Design, table: Table, outcome: Floats) -> float:
    """The sum of squares of an outcome that the design of drift accounts for."""
    sums = np.bincount(design.trial_unit, outcome, minlength=len(design.unit_cell))
    total = 0.0
    for pattern in design.patterns:
        of_drift = table.where("signed")[pattern.slot_parameter]
        rows = pattern.matrix[None, :, of_drift]
        grouping = pattern.grouping.of_slots(of_drift)
        projected = grouping.products(rows, sums[pattern.units, None])
        gram = grouping.products(rows * design.unit_sizes[pattern.units, None], rows)
        total += float((grouping.total(projected) * grouping.solve(gram, projected)).sum())
    return total


def sign_of_correct(sample: Sample) -> Floats:
    """For each cell, 1 if its trials mostly called for the upper response, and otherwise −1."""
    lower_stimulus_trials, upper_stimulus_trials = sample.stimulus_counts.T
    return np.where(lower_stimulus_trials > upper_stimulus_trials, -1.0, 1.0)


def describe(sample: Sample, mirrored: bool) -> Message:
    """A note on what the upper boundary is, and where positive drift leads."""
    if not sample.response_coded:
        return Message("coding", "The upper boundary is the correct response.")
    if mirrored:
        return Message(
            "coding",
            "The upper boundary is the response '{upper}'; positive drift leads to the correct "
            "response, for either stimulus.",
            upper=sample.responses[1],
        )
    return Message(
        "coding",
        "The upper boundary is the response '{upper}'; positive drift leads to it.",
        upper=sample.responses[1],
    )
