"""Linear algebra for designs in which most coefficients concern one item each.

`design.blocks` explains the terms block, group, slot, local and shared.

A row of a design is stored as its slots: first its group's local coefficients, then the shared
ones. Time and memory thus grow in proportion to the number of items. With a full matrix they would
grow with its square or its cube. In a design with one group, the slots are simply the coefficients.

Shapes are given in words: "blocks by rows" is an array whose first two axes are those.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ezdiffusion.base.arrays import Array, Floats, Ints, Mask

SINGULAR = 1e-13  # an eigenvalue of a correlation matrix below this is only rounding error


@dataclass(frozen=True)
class Grouping:
    """Which coefficients the slots of each row stand for.

    Coefficients are ordered by group, with the shared ones last.

    Attributes:
        group: Each row's group; empty if there is just one.
        unused: Groups by local slots: whether the group leaves the slot empty. Every group has as
            many slots as the one that needs most.
    """

    group: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    unused: Mask = field(default_factory=lambda: np.zeros((1, 0), bool))

    @property
    def count(self) -> int:
        """The number of groups."""
        return len(self.unused)

    @property
    def local(self) -> int:
        """The number of local slots."""
        return int(self.unused.shape[1])

    def of_rows(self, rows: Ints) -> "Grouping":
        """The grouping of a design that has only these rows."""
        return Grouping(self.group[rows], self.unused) if self.local else self

    def of_slots(self, slots: Mask) -> "Grouping":
        """The grouping of a design that has only these slots."""
        own = slots[: self.local]
        return Grouping(self.group, self.unused[:, own]) if own.any() else Grouping()

    def split(self, x: Array) -> tuple[Array, Array]:
        """Split blocks by coefficients into blocks by groups by local slots, and the shared rest."""
        local = x[:, : self.unused.size].reshape(len(x), *self.unused.shape, *x.shape[2:])
        return local, x[:, self.unused.size :]

    def in_slots(self, x: Array) -> Array:
        """Rearrange blocks by coefficients into blocks by groups by slots."""
        local, shared = self.split(x)
        return np.concatenate([local, np.repeat(shared[:, None], self.count, axis=1)], axis=2)

    def total(self, x: Floats) -> Floats:
        """Sum blocks by groups by slots into blocks by coefficients."""
        local = x[:, :, : self.local].reshape(len(x), self.unused.size, *x.shape[3:])
        return np.concatenate([local, x[:, :, self.local :].sum(axis=1)], axis=1)

    @cached_property
    def _places(self) -> Ints:
        """Each row's place among the rows of its group."""
        return places_within(self.group, np.arange(len(self.group)))

    def by_group(self, x: Floats) -> Floats:
        """Rearrange blocks by rows into blocks by groups by rows. Zeros fill the smaller groups."""
        if not self.local:
            return x[:, None]
        found = np.zeros((len(x), self.count, self._places.max() + 1, *x.shape[2:]))
        found[:, self.group, self._places] = x
        return found

    def times(self, matrix: Floats, x: Floats) -> Floats:
        """Multiply `matrix` (rows by slots) by `x` (blocks by coefficients by columns)."""
        local, shared = self.split(x)
        product = matrix[:, self.local :] @ shared
        if self.local:
            product += np.einsum("ul,bulc->buc", matrix[:, : self.local], local[:, self.group])
        return np.asarray(product)

    def products(self, first: Array, second: Array) -> Floats:
        """Within each group, the transpose of `first` times `second`; both are blocks by rows."""
        return np.asarray(self.by_group(first).mT @ self.by_group(second))

    def solve(self, information: Floats, right: Floats) -> Floats:
        """Solve `information @ x = right`, where both arrays hold each group's contribution apart.

        The solution is blocks by coefficients by columns.
        """
        n = self.local
        if not n:
            return np.asarray(np.linalg.solve(information[:, 0], right[:, 0]), float)
        # Eliminate each group's own coefficients, solve for the shared ones, and substitute back.
        own = self._local_information(information)
        cross = information[..., :n, n:]
        reduced = np.linalg.solve(own, cross)
        alone = np.linalg.solve(own, right[:, :, :n])
        shared = np.linalg.solve(
            (information[..., n:, n:] - cross.mT @ reduced).sum(axis=1),
            (right[:, :, n:] - cross.mT @ alone).sum(axis=1),
        )
        local = alone - reduced @ shared[:, None]
        return np.concatenate([local.reshape(len(local), self.unused.size, -1), shared], axis=1)

    def _local_information(self, information: Floats) -> Floats:
        """Each group's information on its local coefficients, with 1 for those that are unused."""
        n = self.local
        return np.asarray(information[..., :n, :n] + self.unused[:, None] * np.eye(n))

    def on_diagonal(self, x: Floats) -> Floats:
        """Each group's share of the diagonal matrix of `x`, which is blocks by coefficients."""
        slots = self.in_slots(x)
        slots[..., self.local :] /= self.count
        return np.asarray(slots[..., None] * np.eye(slots.shape[-1]))

    def covariance(self, information: Floats) -> "Covariance":
        """The inverse of the information; NaN where the data cannot tell coefficients apart."""
        n = self.local
        own = self._local_information(information)
        cross = information[..., :n, n:]
        shared = information[..., n:, n:]
        local = _inverse(own, np.diagonal(own, axis1=-2, axis2=-1))
        reduced = local @ cross
        of_shared = _inverse(
            (shared - cross.mT @ reduced).sum(axis=1),
            np.diagonal(shared, axis1=-2, axis2=-1).sum(axis=1),
        )
        blocks, size, _ = of_shared.shape
        # These say how far the best value of each coefficient moves when a shared one does.
        slopes = np.concatenate(
            [
                -reduced.reshape(blocks, self.unused.size, size),
                np.tile(np.eye(size), (blocks, 1, 1)),
            ],
            axis=1,
        )
        return Covariance(self, local, left=slopes @ of_shared, right=slopes)


@dataclass(frozen=True)
class Covariance:
    """The covariance matrix of each block's coefficients, stored in parts to save memory.

    The whole matrix is `left` times the transpose of `right`, plus `local` within each group.
    """

    grouping: Grouping
    local: Floats
    left: Floats
    right: Floats

    def scaled(self, factors: Floats) -> "Covariance":
        """The covariance of the coefficients after each is multiplied by its factor."""
        own, _ = self.grouping.split(factors)
        local = self.local * own[..., None] * own[..., None, :]
        factors = factors[..., None]
        return Covariance(self.grouping, local, self.left * factors, self.right * factors)

    def widened(self, weights: Floats) -> "Covariance":
        """C + C W C, where C is this matrix and W is the diagonal matrix of `weights`."""
        own, _ = self.grouping.split(weights)
        local = self.local + (self.local * own[..., None, :]) @ self.local
        weighted_left = self.left * weights[..., None]
        weighted_right = self.right * weights[..., None]
        left = (
            self.left
            + self.local_times(weighted_left)
            + self.left @ (self.right.mT @ weighted_left)
        )
        if not self.grouping.local:
            return Covariance(self.grouping, local, left, self.right)
        left = np.concatenate([left, self.left], axis=-1)
        right = np.concatenate([self.right, self.local_times(weighted_right)], axis=-1)
        return Covariance(self.grouping, local, left, right)

    def local_times(self, x: Floats) -> Floats:
        """The part within groups times `x`, which is blocks by coefficients by columns."""
        local, shared = self.grouping.split(x)
        product = (self.local @ local).reshape(len(x), self.grouping.unused.size, x.shape[-1])
        return np.concatenate([product, np.zeros_like(shared)], axis=1)


@dataclass(frozen=True)
class WeightedSums:
    """Weighted sums of a block's coefficients, such as a parameter's value in each cell.

    Most sums involve only one group and the shared coefficients, and so fit into a row of slots.
    But an item's effect is its value minus that of the reference item, which is in another group.
    For such cases there are a few wide rows, which have a weight for every coefficient.

    Attributes:
        grouping: Each sum's group.
        matrix: Sums by slots.
        wide_weights: Sums by wide rows: how much of each wide row is added to the sum.
        wide: Wide rows by coefficients.
    """

    grouping: Grouping = field(default_factory=Grouping)
    matrix: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    wide_weights: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    wide: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @classmethod
    def stacked(cls, parts: list["WeightedSums"]) -> "WeightedSums":
        """The sums of all the parts, one after another."""
        if not parts:
            return cls()
        group = np.concatenate([part.grouping.group for part in parts])
        wide = np.vstack([part.wide for part in parts])
        wide_weights = np.zeros((len(group), len(wide)))
        row = 0
        column = 0
        for part in parts:
            height, width = part.wide_weights.shape
            wide_weights[row : row + height, column : column + width] = part.wide_weights
            row += height
            column += width
        matrix = np.vstack([part.matrix for part in parts])
        return cls(Grouping(group, parts[0].grouping.unused), matrix, wide_weights, wide)

    def times(self, x: Floats) -> Floats:
        """The sums for each column of `x`, which is blocks by coefficients by columns."""
        product = self.grouping.times(self.matrix, x)
        if self.wide.size:
            product += self.wide_weights @ (self.wide @ x)
        return product

    def estimates(self, x: Floats, covariance: Covariance | None) -> tuple[Floats, Floats]:
        """Each block's values of the sums, and their standard errors."""
        values = self.times(x[..., None])[..., 0]
        if covariance is None:
            return values, np.full_like(values, np.nan)
        variance = (self.times(covariance.left) * self.times(covariance.right)).sum(axis=-1)
        if self.grouping.local:
            own = self.matrix[:, : self.grouping.local]
            local = covariance.local[:, self.grouping.group]
            variance += np.einsum("ui,buij,uj->bu", own, local, own)
            if self.wide.size:
                # Add the wide rows' own variance within groups, and twice their covariance with
                # the rows of slots.
                with_wide = covariance.local_times(np.tile(self.wide.T, (len(x), 1, 1)))
                both = self.times(with_wide) + self.grouping.times(self.matrix, with_wide)
                variance += (both * self.wide_weights).sum(axis=-1)
        return values, np.sqrt(np.abs(variance))


def places_within(group: Ints, codes: Ints) -> Ints:
    """Number the different `codes` within each group, from 0."""
    # Each pair of a group and a code becomes one number, which sorts by group first. The pairs are
    # then counted in that order, starting again at each group's first.
    span = codes.max(initial=0) + 1
    distinct, index = np.unique(group * span + codes, return_inverse=True)
    return np.asarray(index - np.searchsorted(distinct, group * span))


def _inverse(information: Floats, diagonal: Floats) -> Floats:
    """Invert each matrix. One that is singular, once it is scaled by `diagonal`, gives NaN."""
    inverse = np.full_like(information, np.nan)
    if not inverse.size:
        return inverse
    usable = np.isfinite(information).all(axis=(-2, -1)) & (diagonal > 0).all(axis=-1)
    sizes = np.sqrt(diagonal[usable][:, None] * diagonal[usable][:, :, None])
    eigenvalues, vectors = np.linalg.eigh(information[usable] / sizes)
    smallest = eigenvalues[:, :1]
    eigenvalues = np.where(smallest > SINGULAR, eigenvalues, np.nan)
    inverse[usable] = (vectors / eigenvalues[:, None]) @ vectors.mT / sizes
    return inverse
