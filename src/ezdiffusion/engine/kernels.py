"""The compiled functions (*kernels*) that a model must supply, and how the engine calls them.

Rows of parameters are in the order of the model's table, at s = 1. They may hold further numbers
after the model's own, which a kernel ignores. A parameter is *on the scale of the search* if it has
been squared where its link is "square" (see `models.parameters`).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import callback, calling, inlined

# These are the two values of `effort`, which says how finely a model integrates numerically.
EXACT, COARSE = 1.0, 0.4
VALUE_ROW, SHIFT_ROW, DERIVATIVE_ROWS = 0, 1, 2

_VECTOR = types.float64[::1]
_TERMS = types.void(
    _VECTOR,  # settings
    _VECTOR,  # parameters
    types.boolean[::1],  # is_free
    types.boolean,  # upper
    _VECTOR,  # rt
    types.intp,  # densities
    types.intp,  # size
    types.float64,  # effort
    types.float64,  # floor
    _VECTOR,  # scratch
    types.float64[:, ::1],  # terms
)
_BARRIER = types.float64(_VECTOR, _VECTOR, types.boolean[::1], types.float64, _VECTOR)
call_terms = calling(_TERMS)
call_barrier = calling(_BARRIER)


class BoundModel(NamedTuple):
    """A model in the form that compiled code takes, with the memory addresses of its kernels.

    The addresses are valid only in this process. Because the likelihood calls the kernels by
    address, it can be compiled once and cached for all models.

    Attributes:
        is_signed: For each of the model's parameters, whether it changes sign on mirrored trials.
        is_free: For each of the model's parameters, and then for the shares of guesses and of
            omissions, whether its derivatives are needed.
        congruency_index: The parameter whose value each run of trials supplies, or −1 for none.
    """

    terms_address: int
    barrier_address: int
    scratch_size: int
    settings: Floats
    is_signed: Mask
    is_free: Mask
    congruency_index: int


NO_MODEL = BoundModel(0, 0, 0, np.zeros(0), np.zeros(0, bool), np.zeros(0, bool), -1)


@inlined
def share_index(model: BoundModel) -> int:
    """The share of guesses follows the model's own parameters."""
    return len(model.is_signed)


@inlined
def omission_index(model: BoundModel) -> int:
    """The share of omissions follows that of guesses."""
    return share_index(model) + 1


@dataclass(frozen=True)
class Kernels:
    """A model's compiled functions.

    `log_density`, `cdf` and `simulate` take `rows` of parameters. The trials are split into equal,
    consecutive parts, one for each row. `terms` and `barrier` take one row, on the scale of the
    search.

    Attributes:
        log_density: `(rt, upper, rows, out)` writes each trial's log density.
        cdf: `(rt, upper, rows, out)` writes the probability of each response by its time.
        simulate: `(rng, rows, rt, upper)` writes simulated trials.
        terms: `(settings, parameters, is_free, upper, rt, densities, size, effort, floor, scratch,
            terms)` writes a column of `terms` for each of the first `size` RTs. The first
            `densities` columns get the density, a shift, and the density's derivative by each
            parameter that `is_free`. All but the shift are
            divided by exp(shift), and errors that are small next to a density of `floor` do not
            matter. The other columns get the CDF and its derivatives, with a shift of 0. `rt` and
            each row of `terms` have eight extra entries at the end, so that they can be read and
            written eight at a time.
        barrier: `(settings, parameters, is_free, height, gradient)` gives minus infinity for impossible
            parameters. Otherwise it gives a small amount to add to the log likelihood, in proportion
            to `height`, which keeps a search away from limits that involve several parameters. It
            adds the derivatives of that amount to `gradient`.
        scratch_size: The length of the `scratch` that `terms` needs. Its first entry is NaN at
            first, and all of it is kept between calls.
        settings: Any numbers that `terms` and `barrier` need to know of the model.
    """

    log_density: Callable[[Floats, Mask, Floats, Floats], None]
    cdf: Callable[[Floats, Mask, Floats, Floats], None]
    simulate: Callable[[np.random.Generator, Floats, Floats, Mask], None]
    terms: Callable[..., None]
    barrier: Callable[[Floats, Floats, Mask, float, Floats], float]
    scratch_size: int
    settings: Floats = field(default_factory=lambda: np.zeros(0))

    def bind(self, is_signed: Mask, is_free: Mask, congruency_index: int = -1) -> BoundModel:
        terms, barrier = self._callbacks
        return BoundModel(
            terms.address,
            barrier.address,
            self.scratch_size,
            self.settings,
            is_signed,
            is_free,
            congruency_index,
        )

    @cached_property
    def _callbacks(self) -> tuple[Any, Any]:
        """`terms` and `barrier`, compiled when a likelihood first needs them.

        They are stored here because their addresses are valid only as long as they exist.
        """
        return callback(self.terms, _TERMS), callback(self.barrier, _BARRIER)
