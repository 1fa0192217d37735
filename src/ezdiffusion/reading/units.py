"""Deciding for each file whether its RTs are in seconds or in milliseconds."""

from itertools import pairwise

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.rows import Rows

PER_SECOND = {"s": 1, "ms": 1000}
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds"}
# The plausible range of a median RT in each unit. The ranges do not overlap.
USUAL_MEDIAN = {"s": (0.05, 15), "ms": (100, 15_000)}
LEAST_MILLISECONDS = USUAL_MEDIAN["ms"][0]  # a deadline under this number is in seconds
MOST_NEGATIVE_CODES = 5  # more negative values than this are times, not codes for no response


def in_seconds_by_size(times: Floats, size: Floats | float) -> Floats:
    """Times in seconds. They are taken as milliseconds where `size` is too large for seconds."""
    return np.where(size >= LEAST_MILLISECONDS, times / PER_SECOND["ms"], times)


def has_negative_times(rt: Floats) -> bool:
    return len(np.unique(rt[rt < 0])) > MOST_NEGATIVE_CODES


def to_seconds(
    rt: Floats, rows: Rows, given: str | None, usual: str | None, warnings: list[Message]
) -> Message:
    """Convert `rt` in place, and report how. `usual` is the unit that the software writes."""
    files: dict[str, list[str]] = {}
    for part, (start, stop) in zip(rows.parts, pairwise(rows.offsets()), strict=True):
        values = rt[start:stop]
        positive_rts = _some_positive(values)
        if not positive_rts.size:
            continue
        if given != "s" and _has_thousands_marks(positive_rts):
            marked = (values > 0) & (values < 100)
            values[marked] = np.round(values[marked] * 1000)
            positive_rts = values[values > 0]
            warnings.append(
                Message(
                    "thousands_marks",
                    "{file}: RTs such as 1,204 or 1.204 were read as 1204 ms.",
                    file=part.label,
                )
            )
        unit = _unit(positive_rts, part.label, given, usual, warnings)
        if unit != "s":
            values /= PER_SECOND[unit]
        files.setdefault(UNIT_NAMES[unit], []).append(part.label)
    if len(files) == 1:
        return Message("rt_unit", "RTs were read as {unit}.", unit=next(iter(files)))
    first, second = (
        Message("unit_of_files", "{unit} in {n:file(s)} ({files:3})", unit=x, n=len(y), files=y)
        for x, y in files.items()
    )
    return Message(
        "rt_units", "RTs were read as {first} and as {second}.", first=first, second=second
    )


def _some_positive(rt: Floats) -> Floats:
    """Enough of a file's RTs to take their median."""
    spaced = rt[:: 1 + len(rt) // 200_000]
    return spaced[spaced > 0] if (spaced > 0).any() else rt[rt > 0]


def _unit(
    rt: Floats, file: str, given: str | None, usual: str | None, warnings: list[Message]
) -> str:
    median = float(np.median(rt))
    likely = next((x for x, (low, high) in USUAL_MEDIAN.items() if low <= median <= high), None)
    if likely == "s" and len(rt) > 9 and not (rt % 1).any():
        # Small whole numbers are probably codes. Whole seconds would be too coarse for RTs.
        likely = None
    unit = given or likely or usual
    if not unit:
        raise InputError(
            "unclear_rt_unit",
            "Cannot tell whether the RTs in {file} are seconds or milliseconds: their median is "
            "{median:g}. Check {--rt}, then add {--rt-unit s} or {--rt-unit ms}.",
            file=file,
            median=median,
            choices=[Setting(rt_unit=name) for name in PER_SECOND],
        )
    if likely and likely != unit:
        warnings.append(
            Message(
                "unlikely_rt_unit",
                "{--rt-unit} is {unit}, but the RTs in {file} look like {likely}: their median is "
                "{median:g}.",
                unit=unit,
                file=file,
                likely=UNIT_NAMES[likely],
                median=median,
            )
        )
    return unit


def _has_thousands_marks(rt: Floats) -> bool:
    """Whether the RTs are all either whole milliseconds below 1000 or values such as 1.204."""
    whole = rt[rt >= 100]
    marked = rt[rt < 100] * 1000
    if not (len(whole) and len(marked)) or whole.max() >= 1000 or marked.min() < 1000:
        return False
    exact = not (whole % 1).any() and np.allclose(marked, np.round(marked), rtol=0, atol=1e-6)
    return exact and len(np.unique(whole)) > 2 and bool((np.round(marked) % 1000).any())


def require_one_unit(sample: Sample) -> None:
    """Refuse a file that mixes subjects timed in seconds with others timed in milliseconds."""
    filled = np.flatnonzero(sample.sizes)
    starts = sample.offsets[filled]
    n_implausible = np.add.reduceat((sample.rt > 50) | (sample.rt < 0.015), starts, dtype=np.int32)
    suspect_cells = filled[(n_implausible >= 10) & (n_implausible > 0.3 * sample.sizes[filled])]
    for cell in suspect_cells.tolist():
        rt = sample.rt[sample.offsets[cell] : sample.offsets[cell + 1]]
        # Holding a key down also gives RTs below 15 ms. But those are whole milliseconds, so they
        # have at most 15 different values.
        if rt.max() > 50 or len(np.unique(rt[rt < 0.015])) > 15:
            raise InputError(
                "mixed_rt_units",
                "The RTs of subject {subject} seem to be in another unit than the rest of the "
                "file. Convert them, as in {example}, or insist with {--rt-unit}.",
                subject=sample.cells["subject"][cell],
                example=Setting(rt="CASE WHEN rt > 50 THEN rt / 1000 ELSE rt END"),
            )
