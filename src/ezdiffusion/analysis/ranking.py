"""Ranking the candidates of `select` by their scores."""

from dataclasses import dataclass

import numpy as np
import polars as pl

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


def ranked(
    factor: str, sizes: dict[str, int], scores: Scores, costs: Floats | None
) -> pl.DataFrame:
    """The overall rows and then each subject's, each from the best candidate to the worst.

    `sizes` has the number of parameters that vary in each candidate. If the mixed model has given
    them `costs`, those decide the overall rank.
    """
    candidates = list(sizes)
    values = scores.criteria
    by_cross_validation = values["cv_error"] + MARGIN * np.array(list(sizes.values()))
    all_costs = np.full_like(by_cross_validation, np.nan)
    if costs is not None:
        all_costs[0] = costs - costs.min()
    table = pl.DataFrame(
        {
            "factor": factor,
            "subject": [subject for subject in scores.subjects for _ in candidates],
            "model": candidates * len(scores.subjects),
            **{name: values[name].ravel() for name in CRITERIA},
            "rank": _ranks(np.where(np.isnan(all_costs), by_cross_validation, all_costs)),
            "rank_aic": _ranks(values["aic"]),
            "rank_bic": _ranks(values["bic"]),
            "rank_cv": _ranks(by_cross_validation),
            "cost": pl.Series(all_costs.ravel(), nan_to_null=True),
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


def picks(overall: pl.DataFrame) -> Message:
    """The winner by each criterion, from the overall rows."""
    return Message(
        "picks",
        "cross-validation picks '{by_cv}', AIC '{by_aic}' and BIC '{by_bic}'",
        by_cv=overall.filter(rank_cv=1)["model"][0],
        by_aic=overall.filter(rank_aic=1)["model"][0],
        by_bic=overall.filter(rank_bic=1)["model"][0],
    )


def verdict(factor: str, table: pl.DataFrame, subjects: int) -> Message:
    """The note that names the winners in one factor's table."""
    overall = table.filter(subject=OVERALL)
    best = overall.filter(rank=1)["model"][0]
    chosen = picks(overall)
    if overall["cost"].count():
        chosen = Message(
            "picks",
            "the tests pick '{best}'. Of the subjects' own fits, {picks}",
            best=best,
            picks=chosen,
        )
    winners = Message("winners", "For {factor}, {picks}", factor=factor, picks=chosen)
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
