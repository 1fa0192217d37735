"""NumPy's masked arrays: an entry that is masked in any input is masked in the result."""

from typing import Any

import numpy as np


def masks_of(*inputs: Any) -> list[Any]:
    """The mask of each input that is a masked array."""
    return [np.ma.getmaskarray(x) for x in inputs if np.ma.isMaskedArray(x)]


def combined(masks: list[Any], shape: tuple[int, ...]) -> Any:
    """Whether each entry of an array of that shape is masked by any of the masks."""
    hidden = np.zeros(shape, bool)
    for mask in masks:
        hidden |= mask
    return hidden


def masked(values: Any, masks: list[Any]) -> Any:
    """`values` under all the masks, if there are any. A lone value is returned as a scalar."""
    if not masks:
        return values[()]
    hidden = combined(masks, np.shape(values))
    if values.dtype != bool:
        values = np.where(hidden, np.nan, values)  # in case other code drops the mask
    return np.ma.masked_array(values, hidden)[()]


def filled(values: Any, stand_in: float) -> Any:
    """`values` with `stand_in` for each masked entry, whatever lies under the mask."""
    return values.filled(stand_in) if np.ma.isMaskedArray(values) else values
