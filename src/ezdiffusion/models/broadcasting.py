"""A user's numbers or arrays, in the shapes that kernels take."""

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.masks import filled


def as_arrays(**values: ArrayLike) -> list[Floats]:
    """Broadcast the values against each other. An error names any argument that does not fit.

    A masked entry is a missing one, and becomes NaN.
    """
    arrays = {}
    for name, value in values.items():
        try:
            if isinstance(value, np.ma.MaskedArray):
                value = np.where(value.mask, np.nan, value.data)
            arrays[name] = np.asarray(value, float)
        except (TypeError, ValueError):
            raise InputError(
                "not_numbers",
                "{name} must be a number or numbers, not {value!r:.60}.",
                name=name,
                value=value,
            ) from None
    try:
        return list(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        raise InputError(
            "unequal_lengths",
            "These must have the same length, or one value: {shapes:20}.",
            shapes=[f"{name} {x.shape}" for name, x in arrays.items() if x.size != 1],
        ) from None


def as_responses(upper: ArrayLike) -> Mask:
    """Whether each response is the upper one."""
    given = np.asarray(filled(upper, False))
    is_binary = given.dtype == bool or (given.dtype.kind in "iuf" and np.isin(given, (0, 1)).all())
    if not is_binary:
        raise InputError(
            "not_a_response",
            "upper must be true (1) for the upper response and false (0) for the lower.",
        )
    return given.astype(bool, copy=False)


def as_rows(values: Floats, shape: tuple[int, ...]) -> Floats:
    """One row of parameters for all trials of that shape, or a row for each of them."""
    width = values.shape[-1]
    if values.size > width:
        values = np.broadcast_to(values, (*shape, width))
    return for_kernel(values.reshape(-1, width))


def for_kernel(array: np.ndarray) -> np.ndarray:
    """The array, copied if it is read-only or not contiguous.

    Numba would otherwise compile the kernel again for that kind of array.
    """
    return np.require(array, requirements=["C", "W"])


def rows_for(trials: slice, rows: Floats) -> Floats:
    """The rows of parameters of some trials. A single row serves all trials."""
    return rows[trials] if len(rows) > 1 else rows
