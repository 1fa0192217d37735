"""Signs that the data are not what the reading takes them for."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import count, listing
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import Labels, combine
from ezdiffusion.reading.expressions.sql import quote
from ezdiffusion.reading.recipe import Recipe
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.scoring import Scores

ENOUGH_TRIALS = 20


def about_accuracy(sample: Sample, recipe: Recipe) -> Iterator[str]:
    if not (recipe.correct or recipe.stimulus):
        return
    subject = sample.group_cells(["subject"])
    errors, right = (np.bincount(subject, n) for n in sample.summary.n.T)
    if len(sample.rt) >= ENOUGH_TRIALS and not (errors.any() and right.any()):
        yield (
            f"Accuracy is constant: every trial is {'correct' if right.any() else 'an error'}. "
            "Check --correct, and that errors were not removed from the files."
        )
    elif (below := errors - right > 3.5 * np.sqrt(errors + right)).any():
        names = sample.cells["subject"].filter(below[subject]).unique(maintain_order=True)
        yield (
            f"Accuracy is far below chance for subject {listing(names)}, so the data look "
            "reverse-scored. Check --correct or --key-map, and whether keys were counterbalanced."
        )


def about_responses(rt: Floats, scores: Scores, ledger: Ledger, recipe: Recipe) -> Iterator[str]:
    silent = ledger.reasons == Reason.NO_RESPONSE
    answered = ledger.used | (ledger.reasons > Reason.NO_SUBJECT_OR_CONDITION)
    given = scores.response.counts(answered) if scores.response else {}
    if len(given) > 2 and scores.response:
        subjects = Labels.of(ledger.groups["subject"]).at(ledger.group[answered])
        pairs = combine([subjects, scores.response.at(answered)])[1]
        if np.bincount(pairs[0].codes[~pairs[1].missing()]).max() > 2:
            found = listing(f"{name} ({n:,})" for name, n in given.items())
            fate = "were left out" if scores.response_coded else "count as --correct scores them"
            yield f"There are more than two responses: {found}. The others {fate}; see --where."
    withheld = int(np.count_nonzero(silent))
    if withheld > 0.1 * np.count_nonzero(answered):
        rewarded = np.count_nonzero(scores.correct[silent] == 1) > 0.3 * withheld
        if len(given) == 1 or rewarded:
            yield (
                f"This looks like a go/no-go task: {count(withheld, 'trial')} had no response. "
                "The model needs two timed responses, so these estimates do not describe it."
            )
    if withheld and len(np.unique(rt[rt < 0])) > 5:
        yield (
            "Many RTs are negative, and were taken as no response. If the sign marks the response, "
            f"use {as_options(rt=f'ABS({quote(str(recipe.rt))})')}."
        )
    step = 1 + len(rt) // 100_000
    times, correct = rt[::step][answered[::step]], scores.correct[::step][answered[::step]]
    values, counts = np.unique(times, return_counts=True)
    if len(values) > 20:
        second, top = np.sort(counts)[-2:]
        at_deadline = counts[-1] >= 5 and not (correct[times == values[-1]] == 1).any()
        if at_deadline or top >= max(10, 4 * second):
            yield (
                f"Many RTs are exactly {values[-1 if at_deadline else counts.argmax()]:g} s. "
                "If that is a "
                "deadline or a code for no response, add --missing with the value as the file "
                "writes it."
            )


def about_subjects(rows: Rows, ledger: Ledger, runs: bool) -> Iterator[str]:
    """`runs` is whether a subject is expected to have several files."""
    if len(rows.parts) > 1 and not runs:
        part = np.repeat(np.arange(len(rows.parts)), np.diff(rows.offsets()))
        pairs = pl.DataFrame({"group": ledger.group, "part": part}).filter(ledger.used).unique()
        pooled = pairs.filter(pl.col("group").is_duplicated())["group"].unique().sort()
        if len(pooled):
            names = ledger.groups["subject"].gather(pooled).unique(maintain_order=True)
            yield (
                f"Subject {listing(names)} is in more than one file or sheet, and the trials "
                "were pooled. "
                "If one id covers several people, use --subject file."
            )


def about_rows(
    rows: Rows, dropped: Mask, problem: str, remedy: str = "Fill the cells in."
) -> Iterator[str]:
    """Name the first of some rows that had an RT and were still left out."""
    if dropped.any():
        yield (
            f"Left out {count(int(dropped.sum()), 'timed row')} {problem}; the first is "
            f"{rows.place(int(dropped.argmax()))}. {remedy}"
        )
