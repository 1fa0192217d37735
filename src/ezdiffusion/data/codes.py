"""Numbers such as 999 that stand for a missing value."""

import numpy as np

from ezdiffusion.base.arrays import Floats

_LARGE = [77, 88, 97, 98, 99, 666, 777, 888, 997, 998, 999, 7777, 8888, 9998, 9999, 99999, 999999]
CUSTOMARY = [-1, -7, -8, -9, *_LARGE, *(-code for code in _LARGE)]


def missing_codes(values: Floats) -> list[float]:
    """The customary codes among `values` that lie far outside the others.

    Only distinct values count, so it does not matter how many subjects have a code.
    """
    distinct = np.unique(values[np.isfinite(values)]).tolist()
    real = [x for x in distinct if x not in CUSTOMARY]
    codes = []
    # Smaller numbers come first, so that a real IQ of 99 is among the others when 999 is judged.
    for value in sorted(set(distinct) - set(real), key=abs):
        if real and _is_far(value, real):
            codes.append(value)
        else:
            real.append(value)
    return codes


def _is_far(value: float, others: list[float]) -> bool:
    low = min(others)
    high = max(others)
    gap = max(low - value, value - high)
    if low == high:
        return gap > 3 * max(abs(low), 1)
    # A negative age or score is out of place even when the others have a wide range.
    if value < 0 <= low and len(others) > 2 and gap >= max(2, (high - low) / 5):
        return True
    # The range of a few values understates how widely real ones spread.
    factor = 1.5 if len(others) >= 8 else 3
    return gap > factor * (high - low)
