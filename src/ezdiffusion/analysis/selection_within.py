"""Scoring the candidates for a factor within subjects, by splitting each subject's trials."""

from dataclasses import replace

import numpy as np

from ezdiffusion.analysis import halves
from ezdiffusion.analysis.averaging import Averaging
from ezdiffusion.analysis.candidates import Candidate
from ezdiffusion.analysis.ranking import OVERALL, Scores
from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.watching import progress
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.estimator import Spec


def score_within(
    sample: Sample, specs: list[Spec], factors: list[str], *, repeats: int, seed: int
) -> Scores:
    """Each subject's criteria, and their sums over subjects. `specs` has each candidate's model."""
    fits = [x.estimate(sample) for x in progress(specs, len(specs), "Fitting")]
    by_cell = {
        "cv_error": cross_validate(sample, specs, repeats, seed),
        "aic": np.array([fit.statistics["aic"] for fit in fits]),
        "bic": np.array([fit.statistics["bic"] for fit in fits]),
    }
    # A cell is used only if every candidate has every score in it, so that all candidates are
    # compared on the same data.
    usable = ~np.isnan(np.vstack(list(by_cell.values()))).any(axis=0)
    subject = sample.group_cells(["subject"])
    is_included = _has_two_levels(subject, sample.group_cells(factors), usable)
    if not is_included.any():
        raise InputError(
            "too_few_to_split",
            "No subject has enough trials in two levels of {factor} to split them.",
            factor=factors,
        )
    criteria = {}
    for name, values in by_cell.items():
        sums = [np.bincount(subject, weights=np.where(usable, row, 0)) for row in values]
        by_subject = np.column_stack(sums)[is_included]
        criteria[name] = np.vstack([by_subject.sum(axis=0), by_subject])
    names = sample.cells["subject"].unique(maintain_order=True)
    included = names.filter(is_included).to_list()
    return Scores(
        subjects=[OVERALL, *included],
        criteria=criteria,
        included=included,
        left_out=names.filter(~is_included).to_list(),
        warnings=_warnings(sample, factors, usable, included),
    )


def specs_of_sets(
    sample: Sample, spec: Spec, factor: str, candidates: list[Candidate]
) -> list[Spec]:
    """What to fit for each candidate: its parameters vary with the factor, and the rest are tied.

    Parameters are tied only within each level of the other conditions, so a missing cell cannot
    be mistaken for an effect.
    """
    other_conditions = [
        name
        for name in sample.conditions
        if name != factor and not _is_nested(sample, name, factor)
    ]
    in_candidates = {name for candidate in candidates for name in candidate}
    varied_or_tied = {*spec.table.with_role("main"), *in_candidates} - spec.parameters.keys()
    specs = []
    for candidate in candidates:
        parameters = dict(spec.parameters)
        for name in varied_or_tied:
            parameters[name] = sample.conditions if name in candidate else other_conditions
        specs.append(replace(spec, parameters=parameters))
    return specs


def _is_nested(sample: Sample, condition: str, factor: str) -> bool:
    """Whether each level of a condition goes with just one level of the factor.

    A parameter that varied with such a condition would vary with the factor too.
    """
    return sample.cells.select(condition, factor).n_unique() == sample.cells[condition].n_unique()


def cross_validate(sample: Sample, specs: list[Spec], repeats: int, seed: int) -> Floats:
    """Each candidate's error in each cell, when each half of the trials predicts the other half.

    A half counts only if every candidate could predict it. A cell with no such half gets NaN.
    """
    batches = []
    for batch in halves.split(sample, repeats, seed):
        other_half = halves.other_half(batch, sample)
        errors = [
            spec.estimator.prediction_error(batch, spec.estimate(batch), other_half, spec)
            for spec in specs
        ]
        batches.append(np.reshape(errors, (len(specs), -1, len(sample))))
    by_half = np.concatenate(batches, axis=1)  # Its axes are the candidate, the half and the cell.
    is_predicted = ~np.isnan(by_half).any(axis=0)
    mean_error = np.where(is_predicted, by_half, 0).sum(axis=1) / repeats
    return np.where(is_predicted.any(axis=0), mean_error, np.nan)


def _has_two_levels(subject: Ints, level: Ints, usable: Mask) -> Mask:
    """For each subject, whether their usable cells cover at least two levels of the factor."""
    has_level = np.zeros((subject.max() + 1, level.max() + 1), bool)
    has_level[subject[usable], level[usable]] = True
    return np.asarray(has_level.sum(axis=1) >= 2)


def _warnings(
    sample: Sample, factors: list[str], usable: Mask, included: list[str]
) -> list[Message]:
    one_group = np.zeros(len(sample), np.int64)
    averaging = Averaging.of(sample, factors, usable, one_group)
    incomplete = averaging.incomplete(included)
    if not incomplete:
        return []
    warning = Message(
        "incomplete_subjects",
        "{who} For {factor}, they are judged on their other cells.",
        who=averaging.who_lacks_cells(incomplete),
        factor=factors,
    )
    return [warning]
