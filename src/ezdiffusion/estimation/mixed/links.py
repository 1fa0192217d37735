"""The scales on which the parameters are normally distributed over subjects.

A parameter that is tested keeps its own scale, so that an effect is a difference in its own units.
A variability that the likelihood knows only by its square is like that square near zero, so that it
can reach zero, and like itself further out. Any other parameter is the logit of its place between
its bounds.
"""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask, expit, logit
from ezdiffusion.models.parameters import Table

NEAREST_TO_BOUND = 0.002  # as a share of the distance between the bounds
# A square may fall below zero by this share of its typical size. If it could not, one that is truly
# near zero would only ever be overestimated, and that error would leak into the tested parameters.
MOST_BELOW_ZERO = 0.5
BEND = 3.0  # in units of its typical size, a square is x + BEND · x² for a linear predictor x


def is_logit(table: Table) -> Mask:
    return ~(table.where("is_tested") | table.where("is_squared"))


@dataclass(frozen=True)
class Links:
    """Converts between linear predictors and the scale of the search.

    The free parameters are on the last axis of every array.

    Attributes:
        table: The free parameters.
        lower: Each one's lower bound, on the scale of the search.
        upper: Its upper bound.
        sizes: Its typical size, or 1 for a logit.
    """

    table: Table
    lower: Floats
    upper: Floats
    sizes: Floats

    def linear(self, values: Floats) -> Floats:
        share = (values - self.lower) / (self.upper - self.lower)
        as_logit = logit(share.clip(NEAREST_TO_BOUND, 1 - NEAREST_TO_BOUND))
        unbent = 2 * values / (1 + np.sqrt(1 + 4 * self._bends * values))
        return np.where(is_logit(self.table), as_logit, unbent)

    def values(self, linear: Floats) -> Floats:
        """The reverse of `linear`. All values stay within their bounds."""
        of_logit = self.lower + (self.upper - self.lower) * expit(linear)
        bent = linear + self._bends * linear.clip(0) ** 2
        return np.where(is_logit(self.table), of_logit, bent.clip(self.lower, self.upper))

    def below_zero(self, linear: Floats) -> Floats:
        """The negative part of each square, which `values` leaves out."""
        return MOST_BELOW_ZERO * self.sizes * self._share_below_zero(linear)

    def slopes(self, linear: Floats) -> Floats:
        """The derivative of `values` plus `below_zero`."""
        share = expit(linear)
        of_logit = (self.upper - self.lower) * share * (1 - share)
        is_inside = (self.lower <= linear) & (self.values(linear) < self.upper)
        of_bent = is_inside * (1 + 2 * self._bends * linear)
        below = self._share_below_zero(linear)
        return np.where(is_logit(self.table), of_logit, np.where(below < 0, 1 - below**2, of_bent))

    @property
    def _bends(self) -> Floats:
        return self.table.where("is_squared") * BEND / self.sizes

    def _share_below_zero(self, linear: Floats) -> Floats:
        excess = np.minimum(linear - self.lower, 0) * self.table.where("is_squared")
        return np.asarray(np.tanh(excess / (MOST_BELOW_ZERO * self.sizes)))
