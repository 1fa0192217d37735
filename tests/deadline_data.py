"""Simulated studies with deadlines, in the forms in which files give them."""

import numpy as np
import polars as pl
from helpers import draw

RT = pl.col("rt")
ROW = pl.int_range(pl.len())


def uncut(seed=0, subjects=6, n=200):
    """About 3% of the easy trials and 8% of the hard ones take over 1.2 s."""
    rng = np.random.default_rng(seed)
    people = []
    for subject in range(subjects):
        cells = []
        for condition, drift in (("easy", 2.0), ("hard", 1.0)):
            rt, correct = draw(rng, n, drift)
            columns = {"rt": rt.round(3), "correct": correct.astype(int)}
            cells.append(
                pl.DataFrame({"subject": f"s{subject}", "condition": condition, **columns})
            )
        people.append(pl.concat(cells)[rng.permutation(2 * n)])
    return pl.concat(people)


def timed_out(data, deadline, rt=None, correct=0):
    """The trials past a deadline get this RT and this accuracy."""
    is_late = RT.gt(deadline)
    return data.with_columns(
        rt=pl.when(is_late).then(rt).otherwise("rt"),
        correct=pl.when(is_late).then(correct).otherwise("correct"),
    )


def by_condition(easy, hard):
    return pl.when(condition="easy").then(easy).otherwise(hard)


def late(data, deadline):
    """The number of trials past a deadline in each cell of subject and condition."""
    counts = data.group_by("subject", "condition").agg(n=RT.gt(deadline).sum())
    return counts.sort("subject", "condition")["n"].to_list()


def deadlines(trials, *columns):
    """The deadline of each level of some columns of the cells."""
    sample = trials.sample.all_trials
    table = sample.cells[sample.cell].with_columns(
        deadline=np.array(sample.window.deadlines(len(sample.rt)))
    )
    pairs = table.select(pl.concat_str(columns, separator=" "), "deadline").unique()
    assert pairs.to_series().is_unique().all()
    return dict(pairs.iter_rows())


def said(messages, code):
    return " ".join(message for message in messages if message.code == code)


def reasons(trials):
    return dict(trials.accounting.group_by("reason").agg(pl.sum("rows")).iter_rows())


def assert_same_trials(first, second):
    assert first.table.equals(second.table)
    assert first.sample.window.counts_timeouts == second.sample.window.counts_timeouts
    one, other = first.sample.all_trials, second.sample.all_trials
    for name in ("offsets", "rt", "correct", "stimulus"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    np.testing.assert_array_equal(one.window.deadline, other.window.deadline)
    assert said(first.notes, "deadline") == said(second.notes, "deadline")
