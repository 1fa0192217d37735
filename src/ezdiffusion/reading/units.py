"""Seconds or milliseconds, told apart for each file."""

from itertools import pairwise

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import count, listing
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.rows import Rows

PER_SECOND = {"s": 1, "ms": 1000}
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds"}
USUAL_MEDIAN = {"s": (0.05, 15), "ms": (100, 15_000)}  # no decision task lies in both


def to_seconds(
    rt: Floats, rows: Rows, given: str | None, usual: str | None, warnings: list[str]
) -> str:
    """Convert `rt` in place, and report how. `usual` is the unit that the software writes."""
    found: dict[str, list[str]] = {}
    for part, (start, stop) in zip(rows.parts, pairwise(rows.offsets()), strict=True):
        values = rt[start:stop]
        some = values[:: 1 + len(values) // 200_000]
        if not (some := some[some > 0]).size and not (some := values[values > 0]).size:
            continue
        if given != "s" and _has_thousands_marks(some):
            marked = (values > 0) & (values < 100)
            values[marked] = np.round(values[marked] * 1000)
            some = values[values > 0]
            warnings.append(f"{part.label}: RTs such as 1,204 or 1.204 were read as 1204 ms.")
        median = float(np.median(some))
        likely = next((x for x, (low, high) in USUAL_MEDIAN.items() if low <= median <= high), None)
        if likely == "s" and len(some) > 9 and not (some % 1).any():
            likely = None  # small whole numbers are codes, or a clock far too coarse
        if not (unit := given or likely or usual):
            raise InputError(
                f"Cannot tell whether the RTs in {part.label} are seconds or milliseconds: their "
                f"median is {median:g}. Check --rt, then add --rt-unit s or --rt-unit ms."
            )
        if likely and likely != unit:
            warnings.append(
                f"--rt-unit is {unit}, but the RTs in {part.label} look like "
                f"{UNIT_NAMES[likely]}: their median is {median:g}."
            )
        if unit != "s":
            values /= PER_SECOND[unit]
        found.setdefault(unit, []).append(part.label)
    if len(found) == 1:
        return f"RTs were read as {UNIT_NAMES[next(iter(found))]}."
    each = (
        f"{UNIT_NAMES[x]} in {count(len(y), 'file')} ({listing(y, 3)})" for x, y in found.items()
    )
    return f"RTs were read as {' and as '.join(each)}."


def _has_thousands_marks(rt: Floats) -> bool:
    """Whether whole milliseconds below 1000 stand beside values like 1.204, and nothing else."""
    whole, marked = rt[rt >= 100], rt[rt < 100] * 1000
    if not (len(whole) and len(marked)) or whole.max() >= 1000 or marked.min() < 1000:
        return False
    exact = not (whole % 1).any() and np.allclose(marked, np.round(marked), rtol=0, atol=1e-6)
    return exact and len(np.unique(whole)) > 2 and bool((np.round(marked) % 1000).any())


def require_one_unit(sample: Sample) -> None:
    """Refuse a file that joins subjects timed in seconds with others timed in milliseconds."""
    filled = np.flatnonzero(sample.sizes)
    starts = sample.offsets[filled]
    beyond = np.add.reduceat((sample.rt > 50) | (sample.rt < 0.015), starts, dtype=np.int32)
    odd = filled[(beyond >= 10) & (beyond > 0.3 * sample.sizes[filled])]
    for cell in odd.tolist():
        rt = sample.rt[sample.offsets[cell] : sample.offsets[cell + 1]]
        # Holding a key down gives tiny RTs too, but in whole milliseconds.
        if rt.max() > 50 or len(np.unique(rt[rt < 0.015])) > 15:
            raise InputError(
                f"The RTs of subject {sample.cells['subject'][cell]} seem to be in another unit "
                "than the rest of the file. Convert them, as in "
                '--rt "CASE WHEN rt > 50 THEN rt / 1000 ELSE rt END", or insist with --rt-unit.'
            )
