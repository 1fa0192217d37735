"""One parameter's columns in a design, and how to recover its formula's coefficients from them.

`design.blocks` explains the terms block, unit, group, slot, local and shared. Throughout, `group`
gives each unit's group, and is None if the design has no groups.
"""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.design.grouping import Grouping, WeightedSums, places_within
from ezdiffusion.design.matrices import NEGLIGIBLE, Matrix, independent

MOST_SLOTS = 1000


@dataclass(frozen=True)
class Basis:
    """The columns in which a parameter is searched.

    Attributes:
        local: Units by local slots.
        shared: Units by shared slots.
        direct: Whether each coefficient is itself the parameter's value in some units.
    """

    local: Floats
    shared: Floats
    direct: bool


def for_levels(level: Ints, group: Ints | None) -> Basis:
    """A coefficient for each level. It is local if all the level's units are in one group."""
    is_local = np.zeros(len(level), bool)
    local_slot: Ints = np.zeros(0, np.int64)
    if group is not None:
        # Note any one group for each level, and find the levels with units outside it.
        some_group = np.zeros(level.max() + 1, np.int64)
        some_group[level] = group
        in_several_groups = level[group != some_group[level]]
        is_local = ~np.isin(level, in_several_groups)
        local_slot = places_within(group[is_local], level[is_local])
    _, shared_slot = np.unique(level[~is_local], return_inverse=True)
    return Basis(
        local=_filled(len(level), np.flatnonzero(is_local), local_slot, 1.0),
        shared=_filled(len(level), np.flatnonzero(~is_local), shared_slot, 1.0),
        direct=True,
    )


def _filled(units: int, unit: Ints, slot: Ints, entries: Floats | float) -> Floats:
    """A matrix of units by slots, with `entries` at the given places and zeros elsewhere."""
    slots = int(slot.max(initial=-1)) + 1
    require_few(slots)
    values = np.zeros((units, slots))
    values[unit, slot] = entries
    return values


def require_few(slots: int) -> None:
    """Refuse a design that is too wide to search."""
    if slots > MOST_SLOTS:
        raise InputError(
            "too_many_coefficients",
            "A subject has over {most:,} coefficients besides those that belong to the levels of "
            "one condition. Tie more of them.",
            most=MOST_SLOTS,
        )


class Factored:
    """A formula's columns in one block, as an orthonormal basis and their weights on that basis.

    This is a QR decomposition. The columns of the terms that have the grouping `condition` as a
    factor are local, and are taken first, one group at a time. The shared columns follow.

    Attributes:
        names: The names of the formula's columns.
        added: Whether each column is linearly independent of the columns before it.
        rank: The number of such independent columns.
    """

    def __init__(self, matrix: Matrix, block: Ints, group: Ints | None, condition: str) -> None:
        columns = matrix.columns[block]
        entries = matrix.entries[block]
        self.names = matrix.names
        self.group = np.zeros(len(block), np.int64) if group is None else group
        terms = dict.fromkeys(matrix.terms)
        is_local = np.array([group is not None and condition in term for term in terms])
        for k in np.flatnonzero(is_local):
            # If the condition is a quantity, its one slope serves all groups, and so is shared.
            used = entries[:, k] != 0
            pairs = np.unique(np.column_stack([columns[used, k], self.group[used]]), axis=0)
            is_local[k] = len(pairs) == len(np.unique(columns[used, k]))

        unit, term = np.nonzero((entries != 0) & is_local)
        slot = places_within(self.group[unit], columns[unit, term])
        local = _filled(len(block), unit, slot, entries[unit, term])
        self.grouping = Grouping(self.group, np.ones((self.group.max() + 1, local.shape[1]), bool))
        self.local_columns = np.full(self.grouping.unused.shape, -1)  # −1 marks an empty slot
        self.local_columns[self.group[unit], slot] = columns[unit, term]

        unit, term = np.nonzero((entries != 0) & ~is_local)
        self.shared_columns, slot = np.unique(columns[unit, term], return_inverse=True)
        shared = _filled(len(block), unit, slot, entries[unit, term])

        self.local_basis, local_added = self._orthonormal(local)
        self.local_weights = self._products(self.local_basis, local)
        self.overlap = self._products(self.local_basis, shared)
        rest = self._residuals(self.local_basis, shared)
        self.shared_basis, shared_added = independent(rest, np.linalg.norm(shared, axis=0))
        self.shared_weights = self.shared_basis.T @ rest

        self.added: Mask = np.zeros(len(self.names), bool)
        self.added[self.local_columns[local_added]] = True
        self.added[self.shared_columns[shared_added]] = True
        self.rank = int(self.added.sum())

    def _products(self, first: Floats, second: Floats) -> Floats:
        """Within each group, the transpose of `first` times `second`."""
        return np.asarray(self.grouping.products(first[None], second[None])[0])

    def _residuals(self, basis: Floats, values: Floats) -> Floats:
        """What is left of `values` after regressing them on a basis, within each group."""
        if not basis.size:
            return values
        for _ in range(2):  # the second pass removes the rounding error of the first
            weights = self._products(basis, values)[self.group]
            values = values - np.einsum("ul,ulc->uc", basis, weights)
        return values

    def _orthonormal(self, local: Floats) -> tuple[Floats, Mask]:
        """Like `independent`, but in all groups at once. A column that adds nothing becomes zero."""
        basis = np.zeros_like(local)
        added = np.zeros(self.local_columns.shape, bool)
        for k, column in enumerate(local.T):
            rest = self._residuals(basis[:, :k], column[:, None])[:, 0]
            norm = np.sqrt(np.bincount(self.group, rest**2))
            added[:, k] = norm > NEGLIGIBLE * np.sqrt(np.bincount(self.group, column**2))
            basis[:, k] = rest / np.where(added[:, k], norm, np.inf)[self.group]
        return basis, added

    def basis(self) -> Basis:
        """The basis, stretched so that its coefficients are about as large as the parameter."""
        stretch = len(self.group) ** 0.5
        return Basis(self.local_basis * stretch, self.shared_basis * stretch, direct=False)

    def coefficients(self, grouping: Grouping, matrix: Floats) -> WeightedSums:
        """The formula's coefficients, as weighted sums of those of the search.

        `matrix` is the pattern's, with zeros in the slots of other parameters. A coefficient that
        this block's cells do not determine is NaN.
        """
        inverse = np.linalg.pinv(self.shared_weights)
        on_basis = grouping.total(grouping.products(matrix[None], self.shared_basis[None]))[0]
        wide = inverse @ on_basis.T
        undetermined = np.eye(len(inverse)) - inverse @ self.shared_weights

        size = len(self.names)
        group = np.zeros(size, np.int64)
        rows = np.zeros((size, matrix.shape[1]))
        wide_weights = np.zeros((size, len(wide)))
        estimable = np.zeros(size, bool)
        wide_weights[self.shared_columns] = np.eye(len(wide))
        estimable[self.shared_columns] = np.abs(np.diag(undetermined)) < 1e-5
        if self.local_basis.size:
            # A local coefficient is fitted to its group's values, minus the shared columns' part.
            inverse = np.linalg.pinv(self.local_weights)
            present = self.local_columns >= 0
            columns = self.local_columns[present]
            group[columns], _ = np.nonzero(present)
            rows[columns] = (inverse @ self._products(self.local_basis, matrix))[present]
            wide_weights[columns] = -(inverse @ self.overlap)[present]
            # A local coefficient is estimable if its group's cells determine it, and it does not
            # depend on a shared coefficient that is undetermined.
            recovered = np.diagonal(inverse @ self.local_weights, axis1=1, axis2=2)[present]
            dependence = ((wide_weights[columns] @ undetermined) ** 2).sum(axis=1)
            estimable[columns] = np.isclose(recovered, 1) & (dependence < 1e-10)
        rows[~estimable] = np.nan
        return WeightedSums(Grouping(group, grouping.unused), rows, wide_weights, wide)
