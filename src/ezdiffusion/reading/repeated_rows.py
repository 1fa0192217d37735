"""Finding the rows that are copies of earlier ones, in every column of their file."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Ints, Mask
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data import repeats
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.sample import sort_by_cell
from ezdiffusion.data.values import Labels, as_text, combine, fold, numbers, tally
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.guessing.guess import Guess
from ezdiffusion.reading.guessing.software import TRIAL_NUMBERS
from ezdiffusion.reading.rows import Rows, load_rows

LONG_RUN = 10  # a subject with at least this many repeated RTs gets a warning
# R and pandas write their row names under these headings, or under none.
_ROW_NAMES = re.compile(
    r"|unnamed: 0|\.\.\.1|index|row([ _.]?(names?|n|nr|no|num|number|id|index))?"
)


def repeated_rows(
    sheets: Sequence[Sheet],
    rows: Rows,
    guess: Guess,
    rt: Floats,
    subjects: Labels,
    answered: Mask,
    warnings: list[Message],
) -> Mask:
    """The second and later copies among the `answered` rows of each subject."""
    order, offsets = _by_subject(subjects, answered)
    trial_numbers = numbers(rows.frame[guess.trial_number])[0] if guess.trial_number else None
    by_pattern, by_number = repeats.worth_checking(rt, trial_numbers, order, offsets)
    occasions = _occasions(sheets, guess.occasions if by_number else [], len(rows))

    def copies_among(subject_rows: Ints, keys: Array) -> Mask:
        copies = np.zeros(len(subject_rows), bool)
        if trial_numbers is not None:
            copies = repeats.copies_by_number(
                keys, trial_numbers[subject_rows], occasions[subject_rows]
            )
        copies[~copies] = repeats.copies_by_pattern(keys[~copies], rt[subject_rows][~copies])
        return copies

    # Comparing whole rows means parsing every column, so the RTs alone are compared first.
    rows_of = {x: order[offsets[x] : offsets[x + 1]] for x in sorted({*by_pattern, *by_number})}
    rt_copies = {
        x: np.count_nonzero(copies_among(subject_rows, rt[subject_rows]))
        for x, subject_rows in rows_of.items()
    }
    rows_of = {
        subject: subject_rows for subject, subject_rows in rows_of.items() if rt_copies[subject]
    }
    repeated = np.zeros(len(rows), bool)
    if not rows_of:
        return repeated
    suspects = np.sort(np.concatenate(list(rows_of.values()))).astype(np.int64)
    hashes = _row_hashes(sheets, rows, suspects)
    with_repeated_rts = []
    for subject, subject_rows in rows_of.items():
        copies = copies_among(
            subject_rows, hashes[np.searchsorted(suspects, subject_rows.astype(np.int64))]
        )
        repeated[subject_rows[copies]] = True
        kept = rt[subject_rows[~copies]]
        if np.count_nonzero(repeats.copies_by_pattern(kept, kept)) >= LONG_RUN:
            with_repeated_rts.append(str(subjects.values[subject]))
    warnings += _about_repeats(subjects.at(repeated), with_repeated_rts)
    return repeated


def repeated_timeouts(sheets: Sequence[Sheet], rows: Rows, guess: Guess, ledger: Ledger) -> Mask:
    """Which of the ledger's time-outs are copies. Only subjects with repeated responses have any.

    Without trial numbers, different time-outs may have identical rows. Those are then taken to be
    copies as often as the subject's responses are.
    """
    copies = np.zeros(len(ledger.timeouts), bool)
    repeated = ledger.reasons == Reason.REPEATED_ROW
    if not (len(copies) and repeated.any()):
        return copies
    subjects = ledger.subjects()
    n_repeated = tally(subjects.codes[repeated], len(subjects.values))
    share = n_repeated / tally(subjects.codes[ledger.answered], len(subjects.values)).clip(1)
    subject = subjects.codes[ledger.timeouts]
    suspect = share[subject] > 0
    if suspect.any():
        table = pl.DataFrame(
            {
                "subject": subject[suspect],
                "row": _row_hashes(sheets, rows, ledger.timeouts[suspect]),
                "share": share[subject[suspect]],
            }
        )
        originals = pl.lit(1) if guess.trial_number else (pl.len() * (1 - pl.col("share"))).round()
        earlier = pl.int_range(pl.len())
        is_copy = ((earlier > 0) & (earlier >= originals)).over("subject", "row")
        copies[suspect] = table.select(is_copy).to_series().to_numpy()
    return copies


def _by_subject(subjects: Labels, chosen: Mask) -> tuple[Ints, Ints]:
    """The chosen rows sorted by subject, and the position at which each subject's rows begin."""
    missing_code = len(subjects.values) - 1
    codes = subjects.codes
    if (codes[1:] >= codes[:-1]).all():  # most files are in that order, which saves the sorting
        order = np.arange(len(codes), dtype=np.min_scalar_type(len(codes)))
        if not chosen.all():
            order = order[chosen]
        first_rows = np.searchsorted(codes, np.arange(missing_code + 1, dtype=codes.dtype))
        return order, np.searchsorted(order, first_rows.astype(order.dtype))
    return sort_by_cell(np.where(chosen, codes, missing_code), missing_code)


def _occasions(sheets: Sequence[Sheet], names: list[str], height: int) -> Ints:
    """A code for the block or session of each row. Trial numbers may restart in each one."""
    if not names:
        return np.zeros(height, np.uint8)
    return combine([Labels.of(column) for column in load_rows(sheets, names).frame])[0]


def _row_hashes(sheets: Sequence[Sheet], rows: Rows, positions: Ints) -> Array:
    """A hash of each row at `positions`. Columns that only count the rows are ignored."""
    hashes = []
    for sheet, (start, stop) in zip(sheets, pairwise(rows.offsets()), strict=True):
        sheet_rows = (
            positions[np.searchsorted(positions, start) : np.searchsorted(positions, stop)] - start
        )
        if not len(sheet_rows):
            continue
        numbered = sheet.load(list(range(len(sheet.names)))).with_row_index("row")
        chosen = pl.col("row").is_in(pl.Series(sheet_rows, dtype=pl.get_index_type()).implode())
        table = sheet.collect(numbered.filter(chosen).drop("row"))
        # Sorting by name lets files agree whose columns stand in another order.
        columns = sorted(zip(sheet.names, table, strict=True), key=lambda pair: pair[0])
        kept = [as_text(x) for name, x in columns if not _is_row_index(sheet, name, x, sheet_rows)]
        hashes.append(pl.DataFrame(kept or [table.to_series()]).hash_rows().to_numpy())
    return np.concatenate(hashes)


def _is_row_index(sheet: Sheet, name: str, column: pl.Series, positions: Ints) -> bool:
    """Whether a column only counts the rows of its file.

    A column of trial numbers is excepted, since rows with different trial numbers are different
    trials.
    """
    if TRIAL_NUMBERS.fullmatch(fold(name)):
        return False
    if _ROW_NAMES.fullmatch(fold(name)) and column.name == "0" and any(sheet.names):
        return as_text(column).n_unique() == len(column)
    difference = as_text(column).cast(pl.Float64, strict=False).to_numpy() - positions
    return bool(len(difference) > 1 and (difference == difference[0]).all())


def _about_repeats(copied: Labels, with_repeated_rts: list[str]) -> list[Message]:
    warnings = []
    if len(copied.codes):
        warnings.append(
            Message(
                "repeated_rows",
                "Trials of subject {subjects} appear twice, and {n:duplicate(s)} were left out. "
                "To keep every row, add {every_row}.",
                subjects=[copied.values[code] for code in np.unique(copied.codes)],
                n=len(copied.codes),
                every_row=Setting(where=""),
            )
        )
    if with_repeated_rts:
        warnings.append(
            Message(
                "repeated_rts",
                "Long runs of RTs appear twice for subject {subjects}, in rows that differ in other "
                "columns. All were kept. If some are copies, leave them out with {--where}.",
                subjects=with_repeated_rts,
            )
        )
    return warnings
