"""Guessing which rows are trials."""

from collections.abc import Iterator

import numpy as np

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.data.values import TRUTHS
from ezdiffusion.reading.expressions.sql import literal, quote
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import (
    EXCLUSION_MARKS,
    JUST_PRACTICE,
    NOT_A_TRIAL,
    PRACTICE,
    known,
    matching,
)

MOST_PRACTICE = 0.45  # of a subject's trials


def joined(conditions: list[str], word: str) -> str | None:
    if len(conditions) > 1:
        conditions = [f"({x})" if " OR " in x or " AND " in x else x for x in conditions]
    return f" {word} ".join(conditions) or None


def not_practice(probe: Probe) -> Iterator[str]:
    """Conditions that leave out practice, instructions and the like, where names show them."""
    software = probe.software
    for name in matching(f"{software.phases}|{known()[-1].phases}", probe.columns):
        values = list(probe.labels(name).counts())
        marked = NOT_A_TRIAL if software.signature else PRACTICE
        others = sorted(value for value in values if marked.search(value))
        if others and len(others) < len(values):
            yield _other_than(name, others)
    for name in matching(EXCLUSION_MARKS, probe.columns):
        marks = {TRUTHS.get(value) for value in probe.labels(name).counts()}
        gaps = probe.labels(name).missing().any()
        if 1 in marks and None not in marks and (0 in marks or gaps):
            yield f"{quote(name)} IS NULL OR NOT {quote(name)}"
    # With no loops, a practice routine shows only in its own RT column.
    timings = next(software.tiers("rt", probe.columns), [])
    loops = matching(software.loops, probe.columns) or timings
    practice = [name for name in loops if PRACTICE.search(name)]
    if len(practice) < len(loops):
        yield from (f"{quote(name)} IS NULL" for name in practice)


def practice_elsewhere(probe: Probe, timed: Mask, subjects: Ints) -> Iterator[str]:
    """Conditions that leave out practice which is marked in a column of any other name.

    There the word could also name a real condition or group. So its rows must be a minority, and
    must be what their subjects begin with, before they go on to other rows.
    """
    first_rows = np.unique(subjects[timed], return_index=True)[1]
    for name in probe.columns_holding(JUST_PRACTICE):
        labels = probe.labels(name).at(timed)
        words = sorted(filter(JUST_PRACTICE.fullmatch, labels.counts()))
        marked = labels.among(words)
        share = np.bincount(subjects[timed], marked) / np.bincount(subjects[timed]).clip(1)
        practised = np.count_nonzero(share)
        comes_first = np.count_nonzero(marked[first_rows]) > practised / 2
        if comes_first and np.median(share[share > 0]) < MOST_PRACTICE:
            yield _other_than(name, words)


def _other_than(name: str, values: list[str]) -> str:
    return f"{quote(name)} IS NULL OR {quote(name)} NOT IN ({', '.join(map(literal, values))})"


def software_rules(probe: Probe, **columns: str | None) -> Iterator[str]:
    """The software's own conditions, as far as the files have their columns."""
    named = {role: quote(x) for role, x in columns.items() if x and x in probe.columns}
    for rule in probe.software.keep:
        if all(role in named for role in ("rt", "correct") if f"{{{role}}}" in rule):
            condition = rule.format(**named)
            if probe.has(condition):
                yield condition


def within_loops(probe: Probe, timed: Mask) -> Iterator[str]:
    """The innermost loops in which the RT is recorded."""
    loops = [x for x in matching(probe.software.loops, probe.columns) if not PRACTICE.search(x)]
    running = {name: ~probe.labels(name).missing() for name in loops}
    chosen, left = [], timed.copy()
    for name in sorted(running, key=lambda x: np.count_nonzero(running[x])):
        if np.count_nonzero(left & running[name]) > 0.3 * np.count_nonzero(running[name]):
            chosen.append(f"{quote(name)} IS NOT NULL")
            left &= ~running[name]
    if not left.any() and (condition := joined(chosen, "OR")):
        yield condition
