"""Warnings about signs that the data have been misread or do not suit the model."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.ledger import Ledger, part_of_rows
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import combine, gather
from ezdiffusion.reading.expressions.sql import quote
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.scoring import ScoredRows
from ezdiffusion.reading.units import has_negative_times

ENOUGH_TRIALS = 20


def about_accuracy(sample: Sample, recipe: Recipe) -> Iterator[Message]:
    if sample.window.go_no_go:
        yield from _about_reversed_no_go(sample, recipe)
        return
    if not (recipe.correct or recipe.stimulus):
        return
    subject = sample.group_cells(["subject"])
    errors, right = (np.bincount(subject, n) for n in sample.summary.n.T)
    below_chance = errors - right > 3.5 * np.sqrt(errors + right)
    if len(sample.rt) >= ENOUGH_TRIALS and not (errors.any() and right.any()):
        yield Message(
            "constant_accuracy",
            "Accuracy is constant: every trial is {outcome}. "
            "Check {--correct}, and that errors were not removed from the files.",
            outcome="correct" if right.any() else "an error",
        )
    elif below_chance.any():
        names = sample.cells["subject"].filter(below_chance[subject])
        yield Message(
            "reverse_scored",
            "Accuracy is far below chance for subject {subjects}, so the data look reverse-scored. "
            "Check {--correct} or {--key-map}, and whether keys were counterbalanced.",
            subjects=names.unique(maintain_order=True).to_list(),
        )


def _about_reversed_no_go(sample: Sample, recipe: Recipe) -> Iterator[Message]:
    """A warning if a subject plainly responded more often on no-go trials than on go trials."""
    subject = sample.group_cells(["subject"])
    false_alarms, hits = (np.bincount(subject, n) for n in sample.summary.n.T)
    on_no_go, on_go = (np.bincount(subject, n) for n in sample.stimulus_counts.T)
    trials = (on_no_go + on_go).clip(1)
    responded = (false_alarms + hits) / trials
    variance = responded * (1 - responded) * on_no_go * on_go / trials
    is_reversed = false_alarms - responded * on_no_go > 3.5 * np.sqrt(variance) + 0.5
    if is_reversed.any():
        names = sample.cells["subject"].filter(is_reversed[subject])
        yield Message(
            "reverse_scored",
            "Subject {subjects} responded more often on no-go trials than on go trials. Check "
            "{given}, and whether the stimuli were counterbalanced.",
            subjects=names.unique(maintain_order=True).to_list(),
            given=Setting(no_go=recipe.no_go),
        )


def about_responses(
    rt: Floats, scores: ScoredRows, ledger: Ledger, recipe: Recipe
) -> Iterator[Message]:
    answered = ledger.labelled_responses
    response_counts = scores.response.counts(answered) if scores.response else {}
    if len(response_counts) > 2 and scores.response and not recipe.no_go:
        subjects, responses = combine(
            [ledger.subjects().at(answered), scores.response.at(answered)]
        )[1]
        if np.bincount(subjects.codes[~responses.missing()]).max() > 2:
            yield _other_responses(response_counts, scores.response_coded)
    if has_negative_times(rt) and not recipe.no_go:
        yield Message(
            "negative_rts",
            "Many RTs are negative, and were taken as no response. If the sign marks the response, "
            "use {unsigned}.",
            unsigned=Setting(rt=f"ABS({quote(str(recipe.rt))})"),
        )


def about_withheld(sample: Sample, no_response: Mask, has_one_key: bool) -> list[Message]:
    """A warning if a task that was read as having two responses looks like go/no-go."""
    n = int(np.count_nonzero(no_response))
    if sample.window.go_no_go or n <= 0.1 * (len(no_response) - n):
        return []
    if not has_one_key and np.count_nonzero(sample.correct[no_response]) <= 0.3 * n:
        return []
    warning = Message(
        "go_no_go",
        "This looks like a go/no-go task: {n:trial(s)} had no response. If it is one, these "
        "estimates do not describe it. Say on which trials withholding is right, as in "
        "{example}.",
        n=n,
        example=Setting(no_go="letter = 'X'"),
    )
    return [warning]


def _other_responses(counts: dict[str, int], left_out: bool) -> Message:
    found = [Message("response_count", "{name} ({n:,})", name=x, n=n) for x, n in counts.items()]
    if left_out:
        return Message(
            "other_responses",
            "There are more than two responses: {found}. The others were left out; see {--where}.",
            found=found,
        )
    return Message(
        "other_responses",
        "There are more than two responses: {found}. The others count as {--correct} scores them; "
        "see {--where}.",
        found=found,
    )


def about_one_common_rt(responses: Sample) -> Iterator[Message]:
    subsample = slice(None, None, 1 + len(responses.rt) // 100_000)
    rt = responses.rt[subsample]
    values, counts = np.unique(rt, return_counts=True)
    if len(values) <= 20:
        return
    second_count, highest_count = np.sort(counts)[-2:]
    at_deadline = counts[-1] >= 5 and not responses.correct[subsample][rt == values[-1]].any()
    if at_deadline or highest_count >= max(10, 4 * second_count):
        yield Message(
            "common_rt",
            "Many RTs are exactly {rt:g} s. If that is a deadline or a code for no response, add "
            "{--missing} with the value as the file writes it.",
            rt=float(values[-1 if at_deadline else counts.argmax()]),
        )


def about_pooled_files(ledger: Ledger) -> Iterator[Message]:
    """A warning if a cell's trials come from several files."""
    if len(ledger.parts) == 1:
        return
    part = part_of_rows(ledger.parts)
    pairs = pl.DataFrame({"group": ledger.group, "part": part}).filter(ledger.used).unique()
    pooled = pairs.filter(pl.col("group").is_duplicated())["group"].unique().sort()
    if len(pooled):
        yield Message(
            "files_pooled",
            "Subject {subjects} is in more than one file or sheet, and the trials were pooled. "
            "If one id covers several people, use {--subject file}.",
            subjects=ledger.groups["subject"].gather(pooled).unique(maintain_order=True).to_list(),
        )


def about_rows(
    rows: Rows, dropped: Mask, problem: Message, remedy: Message | None = None
) -> list[Message]:
    """A warning that counts the `dropped` rows, which had an RT, and names the first one."""
    if not dropped.any():
        return []
    warning = Message(
        "rows_left_out",
        "Left out {n:row(s)} with an RT, {problem}; the first is {place}. {remedy}",
        n=int(dropped.sum()),
        problem=problem,
        place=rows.place(int(dropped.argmax())),
        remedy=remedy or Message("fill_in", "Fill the cells in."),
    )
    return [warning]


def about_gaps_in_table(rows: Rows, dropped: Mask, name: str, ledger: Ledger) -> list[Message]:
    """Name the joined table, and the subjects, if rows were left out for a gap in its column."""
    if not dropped.any():
        return []
    warning = Message(
        "rows_left_out",
        "Left out {n:row(s)} with an RT, of subject {subjects}, as {table} gives no {name} for "
        "them. Fill it in there.",
        n=int(dropped.sum()),
        subjects=list(ledger.subjects().counts(dropped)),
        table=rows.table_of(name),
        name=name,
    )
    return [warning]


def about_unlabelled(
    rows: Rows, lost: Mask, timed: Mask, ledger: Ledger, problem: Message
) -> list[Message]:
    """Warn of the `lost` rows, which have no subject or no condition.

    If they are over 80% of the rows with an RT, and some trials remain, raise an error instead.
    """
    warnings = []
    unexplained = lost
    for name in filter(rows.is_joined, ledger.groups.columns):
        is_gap = ledger.groups[name].is_null() & ledger.groups["subject"].is_not_null()
        in_gap = unexplained & gather(is_gap.to_numpy(), ledger.group)
        warnings += about_gaps_in_table(rows, in_gap, name, ledger)
        unexplained = unexplained & ~in_gap
    warnings += about_rows(rows, unexplained, problem)
    if warnings and ledger.used.any() and lost.sum() > 0.8 * timed.sum():
        raise InputError(
            "mostly_unlabelled",
            "{warning} If they are meant to be empty, leave them out with {--where}.",
            warning=warnings[0],
        )
    return warnings
