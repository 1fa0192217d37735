"""Ranking the candidates of `select` by their scores."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ezdiffusion.analysis.candidates import Candidate, label
from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.messages import Message

CRITERIA = ("cv_error", "aic", "bic")
OVERALL = "overall"  # The column `subject` has this in the rows for all subjects together.
MARGIN = 2.0  # A parameter must lower the prediction error by this much to improve a rank.


@dataclass(frozen=True, kw_only=True)
class Scores:
    """How well each candidate does for one factor.

    Attributes:
        subjects: `OVERALL`, and then the subjects who are also judged one by one.
        criteria: For each of the `CRITERIA`, an array with a row for each entry of `subjects` and a
            column for each candidate.
        included: The subjects from whose data the scores were computed.
        left_out: The other subjects.
        warnings: The warnings about missing cells.
    """

    subjects: list[str]
    criteria: dict[str, Floats]
    included: list[str]
    left_out: list[str]
    warnings: list[Message]


def ranked(factor: str, candidates: list[Candidate], scores: Scores) -> pl.DataFrame:
    """The overall rows and then each subject's, each from the best candidate to the worst."""
    values = scores.criteria
    margins = MARGIN * np.array([len(candidate) for candidate in candidates])
    table = pl.DataFrame(
        {
            "factor": factor,
            "subject": [subject for subject in scores.subjects for _ in candidates],
            "model": [label(candidate) for _ in scores.subjects for candidate in candidates],
            **{name: values[name].ravel() for name in CRITERIA},
            "rank": _ranks(values["cv_error"] + margins),
            "rank_aic": _ranks(values["aic"]),
            "rank_bic": _ranks(values["bic"]),
        }
    )
    subject_number = pl.int_range(pl.len()) // len(candidates)
    return table.sort(subject_number, "rank")


def _ranks(values: Floats) -> Ints:
    """The ranks within each row, flattened into one array.

    The lowest value gets rank 1. Of two equal values, the earlier one gets the better rank.
    """
    order = values.argsort(axis=1, kind="stable")
    return (order.argsort(axis=1) + 1).ravel()


def verdict(factor: str, table: pl.DataFrame, subjects: int) -> Message:
    """The note that names the winners in one factor's table."""
    overall = table.filter(subject=OVERALL)
    best = overall.filter(rank=1)["model"][0]
    winners = Message(
        "winners",
        "For {factor}, cross-validation picks '{best}', AIC '{by_aic}' and BIC '{by_bic}'",
        factor=factor,
        best=best,
        by_aic=overall.filter(rank_aic=1)["model"][0],
        by_bic=overall.filter(rank_bic=1)["model"][0],
    )
    by_subject = table.filter(pl.col("subject") != OVERALL)
    if by_subject.is_empty():
        return Message("best", "{winners}, from {n:subject(s)}.", winners=winners, n=subjects)
    return Message(
        "best",
        "{winners}. '{best}' ranks first for {agreeing} of {n:subject(s)}.",
        winners=winners,
        best=best,
        agreeing=by_subject.filter(model=best, rank=1).height,
        n=subjects,
    )
