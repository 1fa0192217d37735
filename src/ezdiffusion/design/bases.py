"""One parameter's part of a design: a basis fit for searching, and the way back to its formula.

`group` gives each unit's group, as in `grouping`. It is None if the design has no groups.
"""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.design.grouping import Grouping, Rows, places_within
from ezdiffusion.design.matrices import Matrix, independent

MOST_SLOTS = 1000


@dataclass(frozen=True)
class Basis:
    """Units by local slots, and units by shared ones.

    Attributes:
        direct: Whether each coefficient is itself the parameter's value in some units.
    """

    local: Floats
    shared: Floats
    direct: bool


def for_levels(level: Ints, group: Ints | None) -> Basis:
    """A coefficient for each level. It is local if all its units are in one group."""
    own = np.zeros(len(level), bool)
    place: Ints = np.zeros(0, np.int64)
    if group is not None:
        some_group = np.zeros(level.max() + 1, np.int64)
        some_group[level] = group
        own = np.bincount(level, group != some_group[level])[level] == 0
        place = places_within(group[own], level[own])
    local = _spread(len(level), np.flatnonzero(own), place, 1.0)
    place = np.unique(level[~own], return_inverse=True)[1]
    return Basis(local, _spread(len(level), np.flatnonzero(~own), place, 1.0), True)


def _spread(units: int, unit: Ints, slot: Ints, entries: Floats | float) -> Floats:
    """Units by slots, from the entries that are not zero."""
    require_few(slots := int(slot.max(initial=-1)) + 1)
    values = np.zeros((units, slots))
    values[unit, slot] = entries
    return values


def require_few(slots: int) -> None:
    if slots > MOST_SLOTS:
        raise InputError(
            f"A subject has over {MOST_SLOTS:,} coefficients besides those that belong to the "
            "levels of one condition. Tie more of them."
        )


class Factored:
    """A formula's columns in one subject's units, as an orthonormal basis and their weights on it.

    The columns of the terms that contain the grouping condition come first, one group at a time.

    Attributes:
        added: Whether each of the formula's columns adds something to those before it.
        rank: The number of columns that do.
    """

    def __init__(self, matrix: Matrix, units: Ints, group: Ints | None, condition: str) -> None:
        columns, entries = matrix.columns[units], matrix.entries[units]
        self.size = len(matrix.names)
        self.group = np.zeros(len(units), np.int64) if group is None else group
        grouped = [group is not None and condition in term for term in dict.fromkeys(matrix.terms)]

        unit, term = np.nonzero((entries != 0) & np.array(grouped))
        slot = places_within(self.group[unit], columns[unit, term])
        local = _spread(len(units), unit, slot, entries[unit, term])
        self.grouping = Grouping(self.group, np.ones((self.group.max() + 1, local.shape[1]), bool))
        self.local_columns = np.full(self.grouping.unused.shape, -1)
        self.local_columns[self.group[unit], slot] = columns[unit, term]

        unit, term = np.nonzero((entries != 0) & ~np.array(grouped))
        self.shared_columns, slot = np.unique(columns[unit, term], return_inverse=True)
        shared = _spread(len(units), unit, slot, entries[unit, term])

        self.local_basis, local_added = self._orthonormal(local)
        self.local_weights = self._products(self.local_basis, local)
        self.overlap = self._products(self.local_basis, shared)
        rest = self._without(self.local_basis, shared)
        self.shared_basis, shared_added = independent(rest, np.linalg.norm(shared, axis=0))
        self.shared_weights = self.shared_basis.T @ rest

        self.added: Mask = np.zeros(self.size, bool)
        self.added[self.local_columns[local_added]] = True
        self.added[self.shared_columns[shared_added]] = True
        self.rank = int(self.added.sum())

    def _products(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(self.grouping.products(first[None], second[None])[0])

    def _without(self, basis: Floats, values: Floats) -> Floats:
        """What a basis leaves of `values` in each group. A second pass removes rounding error."""
        for _ in range(2 if basis.size else 0):
            weights = self._products(basis, values)[self.group]
            values = values - np.einsum("ul,ulc->uc", basis, weights)
        return values

    def _orthonormal(self, local: Floats) -> tuple[Floats, Mask]:
        """As `independent`, in all groups at once. A column that adds nothing becomes zero."""
        basis, added = np.zeros_like(local), np.zeros(self.local_columns.shape, bool)
        for k, column in enumerate(local.T):
            rest = self._without(basis[:, :k], column[:, None])[:, 0]
            size = np.sqrt(np.bincount(self.group, rest**2))
            added[:, k] = size > 1e-9 * np.sqrt(np.bincount(self.group, column**2))
            basis[:, k] = rest / np.where(added[:, k], size, np.inf)[self.group]
        return basis, added

    def basis(self) -> Basis:
        scale = len(self.group) ** 0.5
        return Basis(self.local_basis * scale, self.shared_basis * scale, False)

    def coefficients(self, grouping: Grouping, matrix: Floats) -> Rows:
        """The formula's coefficients as sums of ours, given the parameter's `matrix` of slots.

        They are NaN where the design cannot tell.
        """
        inverse = np.linalg.pinv(self.shared_weights)
        on_basis = grouping.total(grouping.products(matrix[None], self.shared_basis[None]))[0]
        wide = inverse @ on_basis.T
        unknown = np.eye(len(inverse)) - inverse @ self.shared_weights

        group = np.zeros(self.size, np.int64)
        rows = np.zeros((self.size, matrix.shape[1]))
        mix = np.zeros((self.size, len(wide)))
        estimable = np.zeros(self.size, bool)
        mix[self.shared_columns] = np.eye(len(wide))
        estimable[self.shared_columns] = np.abs(np.diag(unknown)) < 1e-5
        if self.local_basis.size:
            # A local coefficient fits what the shared ones leave of its group's values.
            inverse = np.linalg.pinv(self.local_weights)
            present = self.local_columns >= 0
            columns = self.local_columns[present]
            group[columns] = np.nonzero(present)[0]
            rows[columns] = (inverse @ self._products(self.local_basis, matrix))[present]
            mix[columns] = -(inverse @ self.overlap)[present]
            alone = np.diagonal(inverse @ self.local_weights, 0, 1, 2)[present]
            leak = ((mix[columns] @ unknown) ** 2).sum(axis=1)
            estimable[columns] = np.isclose(alone, 1) & (leak < 1e-10)
        rows[~estimable] = np.nan
        return Rows(Grouping(group, grouping.unused), rows, mix, wide)
