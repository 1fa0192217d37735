"""Linear algebra for designs in which most coefficients concern one item each.

The rows of a design fall into *groups*, one for each item. A group has a few *local* coefficients
of its own, and all groups use the same few *shared* ones. A row is stored as its *slots*: first its
group's local coefficients, then the shared ones. Time and memory thus grow with the number of items,
where a full matrix would grow with its square or its cube.

A usual design has one group, and only shared coefficients. Its slots are its coefficients.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ezdiffusion.base.arrays import Array, Floats, Ints, Mask


@dataclass(frozen=True)
class Grouping:
    """Coefficients are ordered by group, with the shared ones last. Arrays have blocks first.

    Attributes:
        group: Each row's group; empty if there is just one.
        unused: Groups by local slots. Every group has as many slots as the one that needs most.
    """

    group: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    unused: Mask = field(default_factory=lambda: np.zeros((1, 0), bool))

    @property
    def count(self) -> int:
        return len(self.unused)

    @property
    def local(self) -> int:
        return int(self.unused.shape[1])

    def of_rows(self, rows: Ints) -> "Grouping":
        """For other rows, each in the group of the given one."""
        return Grouping(self.group[rows], self.unused) if self.local else self

    def of_slots(self, slots: Mask) -> "Grouping":
        """For a design with only some of the slots."""
        own = slots[: self.local]
        return Grouping(self.group, self.unused[:, own]) if own.any() else Grouping()

    def split(self, x: Array) -> tuple[Array, Array]:
        """Blocks by coefficients, as blocks by groups by local slots, and as blocks by shared ones."""
        local = x[:, : self.unused.size].reshape(len(x), *self.unused.shape, *x.shape[2:])
        return local, x[:, self.unused.size :]

    def in_slots(self, x: Array) -> Array:
        """Blocks by coefficients, as blocks by groups by slots."""
        local, shared = self.split(x)
        return np.concatenate([local, np.repeat(shared[:, None], self.count, axis=1)], axis=2)

    def total(self, x: Floats) -> Floats:
        """Blocks by groups by slots, summed into blocks by coefficients."""
        local = x[:, :, : self.local].reshape(len(x), self.unused.size, *x.shape[3:])
        return np.concatenate([local, x[:, :, self.local :].sum(axis=1)], axis=1)

    @cached_property
    def _places(self) -> Ints:
        return places_within(self.group, np.arange(len(self.group)))

    def by_group(self, x: Floats) -> Floats:
        """Blocks by rows, as blocks by groups by their rows. Zeros fill up the smaller groups."""
        if not self.local:
            return x[:, None]
        found = np.zeros((len(x), self.count, self._places.max() + 1, *x.shape[2:]))
        found[:, self.group, self._places] = x
        return found

    def times(self, matrix: Floats, x: Floats) -> Floats:
        """`matrix`, of rows by slots, times `x`, of blocks by coefficients by columns."""
        local, shared = self.split(x)
        product = matrix[:, self.local :] @ shared
        if self.local:
            product += np.einsum("ul,bulc->buc", matrix[:, : self.local], local[:, self.group])
        return np.asarray(product)

    def products(self, first: Array, second: Array) -> Floats:
        """Within each group, the transpose of `first` times `second`; both are blocks by rows."""
        return np.asarray(self.by_group(first).mT @ self.by_group(second))

    def solve(self, information: Floats, right: Floats) -> Floats:
        """Blocks by coefficients by columns, from each group's share of the normal equations."""
        n = self.local
        if not n:
            return np.asarray(np.linalg.solve(information[:, 0], right[:, 0]), float)
        # Eliminate each group's own coefficients, solve for the shared ones, and substitute back.
        own, cross = self._own(information), information[..., :n, n:]
        reduced = np.linalg.solve(own, cross)
        alone = np.linalg.solve(own, right[:, :, :n])
        shared = np.linalg.solve(
            (information[..., n:, n:] - cross.mT @ reduced).sum(axis=1),
            (right[:, :, n:] - cross.mT @ alone).sum(axis=1),
        )
        local = alone - reduced @ shared[:, None]
        return np.concatenate([local.reshape(len(local), self.unused.size, -1), shared], axis=1)

    def _own(self, information: Floats) -> Floats:
        """Each group's information on its local coefficients, with 1 for those that are unused."""
        n = self.local
        return np.asarray(information[..., :n, :n] + self.unused[:, None] * np.eye(n))

    def on_diagonal(self, x: Floats) -> Floats:
        """Blocks by coefficients, as each group's share of a diagonal matrix."""
        slots = self.in_slots(x)
        slots[..., self.local :] /= self.count
        return np.asarray(slots[..., None] * np.eye(slots.shape[-1]))

    def covariance(self, information: Floats) -> "Covariance":
        """The inverse of the information; NaN where the data cannot tell coefficients apart."""
        n, blocks = self.local, len(information)
        own, cross, shared = (
            self._own(information),
            information[..., :n, n:],
            information[..., n:, n:],
        )
        local = _inverse(own, np.diagonal(own, 0, -2, -1))
        reduced = local @ cross
        inverse = _inverse(
            (shared - cross.mT @ reduced).sum(axis=1), np.diagonal(shared, 0, -2, -1).sum(axis=1)
        )
        size = inverse.shape[-1]
        follows = np.concatenate(
            [
                -reduced.reshape(blocks, self.unused.size, size),
                np.tile(np.eye(size), (blocks, 1, 1)),
            ],
            axis=1,
        )
        return Covariance(self, local, follows @ inverse, follows)


@dataclass(frozen=True)
class Covariance:
    """A matrix for each block: `left` times the transpose of `right`, plus `local` in each group."""

    grouping: Grouping
    local: Floats
    left: Floats
    right: Floats

    def scaled(self, factors: Floats) -> "Covariance":
        """That of the coefficients times `factors`."""
        own = self.grouping.split(factors)[0]
        local = self.local * own[..., None] * own[..., None, :]
        factors = factors[..., None]
        return Covariance(self.grouping, local, self.left * factors, self.right * factors)

    def widened(self, weights: Floats) -> "Covariance":
        """C + C W C, where W is the diagonal matrix of `weights`."""
        own = self.grouping.split(weights)[0]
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
        """The part within groups times `x`, of blocks by coefficients by columns."""
        local, shared = self.grouping.split(x)
        product = (self.local @ local).reshape(len(x), self.grouping.unused.size, x.shape[-1])
        return np.concatenate([product, np.zeros_like(shared)], axis=1)


@dataclass(frozen=True)
class Rows:
    """Weighted sums of the coefficients.

    A row of `matrix` reaches its own group and the shared coefficients. To that it may add a `mix`
    of a few `wide` rows, which reach them all: an item's effect is its value less the reference's.
    """

    grouping: Grouping
    matrix: Floats
    mix: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    wide: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @classmethod
    def stacked(cls, parts: list["Rows"]) -> "Rows":
        group = np.concatenate([x.grouping.group for x in parts])
        wide = np.vstack([x.wide for x in parts])
        mix = np.zeros((len(group), len(wide)))
        row = column = 0
        for part in parts:
            mix[row : row + len(part.mix), column : column + len(part.wide)] = part.mix
            row += len(part.mix)
            column += len(part.wide)
        matrix = np.vstack([x.matrix for x in parts])
        return cls(Grouping(group, parts[0].grouping.unused), matrix, mix, wide)

    def times(self, x: Floats) -> Floats:
        """Blocks by rows by columns, from blocks by coefficients by columns."""
        product = self.grouping.times(self.matrix, x)
        if self.wide.size:
            product += self.mix @ (self.wide @ x)
        return product

    def estimates(self, x: Floats, covariance: Covariance | None) -> tuple[Floats, Floats]:
        """Each block's values of the rows, and their standard errors."""
        values = self.times(x[..., None])[..., 0]
        if covariance is None:
            return values, np.full_like(values, np.nan)
        variance = (self.times(covariance.left) * self.times(covariance.right)).sum(axis=-1)
        if self.grouping.local:
            own = self.matrix[:, : self.grouping.local]
            local = covariance.local[:, self.grouping.group]
            variance += np.einsum("ui,buij,uj->bu", own, local, own)
            if self.wide.size:
                reach = covariance.local_times(np.tile(self.wide.T, (len(x), 1, 1)))
                both = self.times(reach) + self.grouping.times(self.matrix, reach)
                variance += (both * self.mix).sum(axis=-1)
        return values, np.sqrt(np.abs(variance))


def places_within(group: Ints, codes: Ints) -> Ints:
    """Number the different `codes` within each group, from 0."""
    span = codes.max(initial=0) + 1
    distinct, index = np.unique(group * span + codes, return_inverse=True)
    return np.asarray(index - np.searchsorted(distinct, group * span))


def _inverse(information: Floats, diagonal: Floats) -> Floats:
    """NaN for a matrix that is singular, once it is scaled by `diagonal`."""
    inverse = np.full_like(information, np.nan)
    if not inverse.size:
        return inverse
    fine = np.isfinite(information).all(axis=(-2, -1)) & (diagonal > 0).all(axis=-1)
    sizes = np.sqrt(diagonal[fine][:, None] * diagonal[fine][:, :, None])
    roots, vectors = np.linalg.eigh(information[fine] / sizes)
    roots = np.where(roots[:, :1] > 1e-13, roots, np.nan)
    inverse[fine] = (vectors / roots[:, None]) @ vectors.mT / sizes
    return inverse
