"""Names for the array types used throughout, and a few functions of arrays that NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

Z95 = 1.959963984540054  # half-width of a 95% normal interval, in standard errors


def logit(p: ArrayLike) -> Floats:
    """The log odds of a probability. SciPy has this too, but is slow to import."""
    return np.asarray(np.log(p) - np.log1p(np.negative(p)))


def expit(x: ArrayLike) -> Floats:
    """The probability that has these log odds."""
    with np.errstate(invalid="ignore"):  # a missing value stays missing, without a warning
        return np.asarray(np.exp(-np.logaddexp(0, np.negative(x))))


def matrix_times_vector(matrices: Array, vectors: Array) -> Floats:
    """Each matrix of a stack times its own vector."""
    return np.asarray((matrices @ vectors[..., None])[..., 0])
