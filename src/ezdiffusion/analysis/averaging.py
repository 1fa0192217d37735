"""Averaging over the conditions that are not tested, when some subjects lack a cell.

A *mean* is one subject's average in one combination of the tested factors, and a *level* is a
combination of the conditions that are averaged over. A mean that lacks a hard level looks better
than a whole one, which would pass for an effect.

Levels that are averaged together somewhere in the study form a *set*. Conditions nested in a tested
factor, counterbalanced lists and conditions of one group each make sets of their own. A mean has a
gap only if it lacks a level of its own set, so such designs get plain averages.

Where there are gaps, the things compared keep only the levels that they share, if that is possible.
Each cell is also taken relative to its level's effect, so that what is left of a mean is on the
scale of a whole one. Nobody is dropped, since those who lack a cell are seldom a random few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.messages import listing
from ezdiffusion.data.sample import Sample

FEW_MEANS = 5  # a level that enters fewer means than this has an effect that cannot be measured
MOST_NAMED = 40


@dataclass(frozen=True)
class Averaging:
    """How each cell of a sample enters its mean.

    Attributes:
        conditions: Those whose levels must be alike in the means that are compared.
        usable: Whether a cell has an estimate.
        used: Whether it enters its mean. A cell does not if what it is compared with lacks its level.
        gaps: Whether its mean lacks a level.
        unmatched: Whether a whole group lacks its level.
    """

    sample: Sample
    conditions: list[str]
    mean: Ints
    level: Ints
    level_set: Ints
    usable: Mask
    used: Mask
    gaps: Mask
    unmatched: Mask

    @classmethod
    def of(cls, sample: Sample, within: list[str], usable: Mask, group: Ints) -> "Averaging":
        """`group` numbers each cell's group of subjects, among those that are compared."""
        mean = sample.group_cells(["subject", *within])
        conditions, level = _averaged_levels(sample, within, mean)
        level_set = _sets(mean, level)
        gaps = _levels_in(mean, level, usable) < _levels_in(level_set, level, usable)
        in_all_groups = used = usable
        if gaps.any():
            in_all_groups = _shared_levels(level_set, group, level, usable)
            subject = sample.group_cells(["subject"])
            used = _shared_levels(_combined(level_set, subject), mean, level, in_all_groups)
        unmatched = usable & ~in_all_groups
        return cls(sample, conditions, mean, level, level_set, usable, used, gaps, unmatched)

    def means(self, values: Floats, slot: Ints, slots: int) -> Floats:
        """The mean of the cells in each slot; NaN where a slot has none."""
        if (self.gaps & self.usable).any():
            values = values - self._level_effects(values)
        slot = slot[self.used]
        with np.errstate(invalid="ignore"):
            return np.bincount(slot, values[self.used], slots) / np.bincount(slot, minlength=slots)

    def _level_effects(self, values: Floats) -> Floats:
        """How far each cell's level lies from its set's average, judged within means."""
        mean, level = self.mean[self.usable], self.level[self.usable]
        cells = np.arange(len(mean))
        centres = np.bincount(mean, values[self.usable])[mean] / np.bincount(mean)[mean]
        design = sparse.hstack([_membership(cells, level), _membership(cells, mean)], format="csr")
        solution = lsqr(design, values[self.usable] - centres, atol=1e-13, btol=1e-13)[0]
        effects = solution[level]
        # Each level weighs as much as it does in a whole mean, however many means lack it.
        weights = 1 / _levels_in(self.level, self.mean, self.usable)[self.usable]
        level_set = self.level_set[self.usable]
        totals = np.bincount(level_set, weights * effects)[level_set]
        averages = totals / np.bincount(level_set, weights)[level_set]
        found = np.zeros(len(values))
        found[self.usable] = effects - averages
        return found

    def incomplete(self, included: list[str]) -> list[str]:
        """Those of the `included` subjects who lack a level, or an estimate in some cell."""
        lacking = set(self.sample.cells["subject"].filter(self.gaps | ~self.usable))
        return [subject for subject in included if subject in lacking]

    def name(self, subjects: list[str]) -> str:
        """The sentence that names the `subjects` who are incomplete."""
        of = f" of {listing(self.conditions)}" if self.conditions else ""
        return (
            f"These subjects lack a cell{of}, or have no estimate in it: "
            f"{listing(subjects, MOST_NAMED)}."
        )

    def warnings(self, included: list[str]) -> list[str]:
        """What a reader must know of the means of the `included` subjects."""
        found = []
        if subjects := self.incomplete(included):
            found.append(f"{self.name(subjects)} They stay in, and their means allow for it.")
        if self.unmatched.any():
            levels = self.sample.cells.filter(self.unmatched).select(self.conditions)
            names = [" and ".join(row) for row in levels.unique(maintain_order=True).rows()]
            found.append(
                f"A group lacks these cells of {' and '.join(self.conditions)}, so the groups are "
                f"compared without them: {listing(names)}."
            )
        return found


def _averaged_levels(sample: Sample, within: list[str], mean: Ints) -> tuple[list[str], Ints]:
    """The conditions that vary within a mean, and each cell's level of them.

    Items that hardly any subjects share are taken as interchangeable, and do not count.
    """
    codes = {name: sample.group_cells([name]) for name in sample.conditions if name not in within}
    everywhere = np.ones(len(sample), bool)
    conditions: list[str] = []
    level: Ints = np.zeros(len(sample), np.int64)
    for name in sorted(codes, key=lambda name: codes[name].max()):
        varies = _levels_in(mean, codes[name], everywhere).max() > 1
        finer = _combined(level, codes[name])
        entered = np.median(_levels_in(finer, mean, everywhere))
        if varies and entered >= min(FEW_MEANS, (mean.max() + 1) / 4):
            conditions.append(name)
            level = finer
    return conditions, level


def _sets(mean: Ints, level: Ints) -> Ints:
    """Each cell's set: two levels are in one set if a chain of means links them."""
    node = level + mean.max() + 1
    size = node.max() + 1
    links = sparse.csr_array((np.ones(len(mean)), (mean, node)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][node], np.int64)


def _shared_levels(whole: Ints, part: Ints, level: Ints, used: Mask) -> Mask:
    """Where one part of a whole has only levels that all its other parts have, keep just those.

    If no part does, the levels were dealt out among the parts, and all of them stay.
    """
    part = _combined(whole, part)
    shared = _levels_in(_combined(whole, level), part, used) == _levels_in(whole, part, used)
    has_others = np.bincount(part, used & ~shared)[part] > 0
    can_match = np.bincount(whole, used & ~has_others)[whole] > 0
    return np.asarray(used & (shared | ~can_match))


def _levels_in(owner: Ints, level: Ints, counted: Mask) -> Ints:
    """For each cell, the number of different levels among the `counted` cells of its owner."""
    first = np.unique(_combined(owner, level)[counted], return_index=True)[1]
    return np.bincount(owner[counted][first], minlength=owner.max() + 1)[owner]


def _combined(first: Ints, second: Ints) -> Ints:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _membership(rows: Ints, columns: Ints) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)))
