"""Updating the trial counts and the messages of `Trials` whenever its cells change."""

from dataclasses import replace

import polars as pl

from ezdiffusion.base.arrays import Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Command, Message, Setting
from ezdiffusion.data import screening
from ezdiffusion.data.congruency import recognised
from ezdiffusion.data.ledger import Reason
from ezdiffusion.data.sample import beside
from ezdiffusion.data.trials import Trials
from ezdiffusion.reading import concerns
from ezdiffusion.reading.raw import raw_files


def counted(trials: Trials) -> Trials:
    """The trials, with their table and messages brought up to date with their ledger."""
    counts = trials.ledger.counts()
    notes = [note for note in trials.notes if note.code != "trials_used"]
    if trials.sample.conditions:
        notes = [note for note in notes if note.code != "conditions_pooled"]
    notes.append(_trials_used(counts, trials))
    warnings = [warning for warning in trials.warnings if warning.code != "files_pooled"]
    if not len(trials):
        raise InputError(
            "no_trials_left",
            "No trials are left. {reasons:sentences} Check the options.",
            reasons=[*notes[-2:], *warnings],
        )
    if not raw_files(trials).guess.has_runs:
        warnings += concerns.about_pooled_files(trials.ledger)
    return replace(
        trials,
        table=_table(counts[trials.ledger.are_cells(counts)], trials.sample.cells),
        notes=tuple(dict.fromkeys(notes)),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def about_pooling(candidates: dict[str, list[str]]) -> Message:
    return Message(
        "conditions_pooled",
        "All conditions are pooled. To split them, add any of: {choices}.{but}",
        choices=[Setting(by=name) for name in candidates],
        but=" A conflict model splits by congruency anyway." if recognised(candidates) else "",
    )


def _table(counts: Ints, cells: pl.DataFrame) -> pl.DataFrame:
    columns = {"n_trials": counts[:, Reason.USED], "n_no_response": counts[:, Reason.NO_RESPONSE]}
    for reason in Reason:
        if reason > Reason.NO_RESPONSE and counts[:, reason].any():
            columns[f"n_{reason.name.lower()}"] = counts[:, reason]
    return beside(cells, columns)


def _trials_used(counts: Ints, trials: Trials) -> Message:
    totals = counts.sum(axis=0).tolist()
    sentences = [
        Message(
            "trial_counts",
            "Using {used:trial(s)} of {rows:row(s)} ({subjects:subject(s)}, {cells:cell(s)}).",
            used=totals[Reason.USED],
            rows=sum(totals),
            subjects=trials.sample.cells["subject"].n_unique(),
            cells=len(trials.sample),
        )
    ]
    if n_timeouts := int(trials.sample.n_timeouts.sum()):
        totals[Reason.NO_RESPONSE] -= n_timeouts
        sentences.append(
            Message(
                "timeouts_counted", "Also counting {n:trial(s)} with no response.", n=n_timeouts
            )
        )
    dropped = [
        Message("reason_count", "{n:,} {reason}", n=totals[reason], reason=reason.words)
        for reason in Reason
        if reason != Reason.USED and totals[reason]
    ]
    if dropped:
        sentences.append(
            Message(
                "rows_dropped",
                "Dropped: {dropped:20} ({inspect} has them by cell).",
                dropped=dropped,
                inspect=Command("inspect", python="trials.accounting"),
            )
        )
    if totals[Reason.TOO_FAST] or totals[Reason.TOO_SLOW]:
        sentences.append(screening.describe(trials.recipe))
    return Message("trials_used", "{sentences:sentences}", sentences=sentences)
