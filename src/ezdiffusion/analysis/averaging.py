"""Averaging over the conditions that are not tested, when some subjects lack a cell.

Suppose that cue is tested, and the estimates are averaged over difficulty. A *mean* is one subject's
average for one cue, and a *level* is one difficulty. A mean that lacks the hard level looks better
than a complete one, and that could be mistaken for an effect of the cue.

Levels that are averaged together somewhere in the study form a *set*. Conditions nested in a tested
factor, counterbalanced lists and conditions of one group each make sets of their own. A mean has a
gap only if it lacks a level of its own set, so such designs get plain averages.

Where there are gaps, the means that are compared keep only the levels that they share, if that is
possible. Each cell also has the effect of its level subtracted, so that a mean with a gap can be
compared with a complete one. Subjects who lack a cell are not dropped, because they are seldom a
random sample of the subjects.
"""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import Labels, combine

FEW_MEANS = 5  # The effect of a level cannot be measured if it enters fewer means than this.


@dataclass(frozen=True, kw_only=True)
class Averaging:
    """How each cell of a sample enters its mean. Each array has an entry for each cell.

    Attributes:
        sample: The trials, in their cells.
        conditions: The conditions whose levels must be alike in the means that are compared.
        group: The number of the cell's group of subjects.
        mean: The number of the mean that the cell belongs to.
        level: The number of the cell's level.
        level_set: The number of the set that the cell's level belongs to.
        usable: Whether the cell has an estimate that can be used.
        enters_mean: Whether the cell is averaged. It is left out if the other means lack its level.
        has_gap: Whether the cell's mean lacks a level.
        unmatched: Whether a whole group of subjects lacks the cell's level.
    """

    sample: Sample
    conditions: list[str]
    group: Ints
    mean: Ints
    level: Ints
    level_set: Ints
    usable: Mask
    enters_mean: Mask
    has_gap: Mask
    unmatched: Mask

    @classmethod
    def of(cls, sample: Sample, within: list[str], usable: Mask, group: Ints) -> "Averaging":
        """Decide how each cell of the sample enters its mean.

        `within` names the tested conditions, and `group` numbers each cell's group of subjects.
        """
        mean = sample.group_cells(["subject", *within])
        conditions, level = _averaged_levels(sample, within, mean)
        level_set = _sets(mean, level)
        has_gap = _count_distinct(level, mean, usable) < _count_distinct(level, level_set, usable)
        in_all_groups = usable
        enters_mean = usable
        if has_gap.any():
            in_all_groups = _in_shared_level(level_set, group, level, usable)
            set_of_subject = _combined(level_set, sample.group_cells(["subject"]))
            enters_mean = _in_shared_level(set_of_subject, mean, level, in_all_groups)
        return cls(
            sample=sample,
            conditions=conditions,
            group=group,
            mean=mean,
            level=level,
            level_set=level_set,
            usable=usable,
            enters_mean=enters_mean,
            has_gap=has_gap,
            unmatched=usable & ~in_all_groups,
        )

    def means(self, values: Floats, position: Ints, length: int) -> Floats:
        """Average the cells' `values` into an array of `length` means.

        `position` gives the index of each cell's mean in that array. A mean with no cells is NaN.
        """
        if (self.has_gap & self.usable).any():
            values = values - self._level_effects(values)
        position = position[self.enters_mean]
        sums = np.bincount(position, weights=values[self.enters_mean], minlength=length)
        with np.errstate(invalid="ignore"):
            return sums / np.bincount(position, minlength=length)

    def _level_effects(self, values: Floats) -> Floats:
        """How far each cell's level lies from the average level of its set.

        This is a regression on the levels with an intercept for each mean, so that differences
        between subjects do not count as differences between levels.
        """
        from scipy import sparse  # slow to import, and needed only where there are gaps
        from scipy.sparse.linalg import lsqr

        mean = self.mean[self.usable]
        level = self.level[self.usable]
        centres = np.bincount(mean, values[self.usable])[mean] / np.bincount(mean)[mean]
        # The design matrix has a row for each cell, with dummy codes for its level and its mean.
        rows = np.arange(len(mean))
        dummies = [sparse.csr_array((np.ones(len(rows)), (rows, x))) for x in (level, mean)]
        design = sparse.hstack(dummies, format="csr")
        solution = lsqr(design, values[self.usable] - centres, atol=1e-13, btol=1e-13)[0]
        effects = solution[level]
        # The weights give each level an equal share in the average of its set, as in a complete
        # mean, however many means lack that level.
        weights = 1 / _count_distinct(self.mean, self.level, self.usable)[self.usable]
        level_set = self.level_set[self.usable]
        totals = np.bincount(level_set, weights * effects)[level_set]
        averages = totals / np.bincount(level_set, weights)[level_set]
        centred_effects = np.zeros(len(values))
        centred_effects[self.usable] = effects - averages
        return centred_effects

    def incomplete(self, included: list[str]) -> list[str]:
        """Those of the `included` subjects who lack a level, or an estimate in some cell."""
        lacking = set(self.sample.cells["subject"].filter(self.has_gap | ~self.usable))
        return [subject for subject in included if subject in lacking]

    def who_lacks_cells(self, subjects: list[str]) -> Message:
        """The sentence that names the `subjects` who are incomplete."""
        if not self.conditions:
            return Message(
                "cells_lacking",
                "These subjects lack a cell, or have no estimate in it: {subjects:40}.",
                subjects=subjects,
            )
        return Message(
            "cells_lacking",
            "These subjects lack a cell of {conditions}, or have no estimate in it: {subjects:40}.",
            conditions=self.conditions,
            subjects=subjects,
        )

    def warnings(self, included: list[str]) -> list[Message]:
        """Warnings about the `included` subjects who lack cells, and about groups that do."""
        warnings = []
        if subjects := self.incomplete(included):
            warnings.append(
                Message(
                    "incomplete_subjects",
                    "{who} They stay in, and their means allow for it.",
                    who=self.who_lacks_cells(subjects),
                )
            )
        if self.unmatched.any():
            levels = self.sample.cells.filter(self.unmatched).select(self.conditions)
            warnings.append(
                Message(
                    "group_lacks_cells",
                    "A group lacks these cells of {conditions}, so the groups are compared without "
                    "them: {cells}.",
                    conditions=" and ".join(self.conditions),
                    cells=[" and ".join(row) for row in levels.unique(maintain_order=True).rows()],
                )
            )
        return warnings


def _averaged_levels(sample: Sample, within: list[str], mean: Ints) -> tuple[list[str], Ints]:
    """The conditions that vary within a mean, and each cell's level of them.

    A condition is ignored if its levels each occur in very few means, as items do when subjects see
    different ones. Such levels are treated as interchangeable.
    """
    codes = {name: sample.group_cells([name]) for name in sample.conditions if name not in within}
    all_cells = np.ones(len(sample), bool)
    enough_means = min(FEW_MEANS, (mean.max() + 1) / 4)  # A small study has few means in all.
    conditions: list[str] = []
    level: Ints = np.zeros(len(sample), np.int64)
    for name in sorted(codes, key=lambda name: codes[name].max()):
        varies = _count_distinct(codes[name], mean, all_cells).max() > 1
        finer_level = _combined(level, codes[name])
        means_per_level = np.median(_count_distinct(mean, finer_level, all_cells))
        if varies and means_per_level >= enough_means:
            conditions.append(name)
            level = finer_level
    return conditions, level


def _sets(mean: Ints, level: Ints) -> Ints:
    """The number of each cell's set of levels.

    Two levels are in one set if they enter the same mean, or are linked through other levels that
    do.
    """
    if _combined(mean, level).max() + 1 == len(np.unique(mean)) * len(np.unique(level)):
        return np.zeros(len(level), np.int64)  # every mean has every level
    from scipy.sparse import csgraph, csr_array  # slow to import, and seldom needed

    # In the graph, the means are the first nodes and the levels follow. Each cell is a link.
    level_node = level + mean.max() + 1
    nodes = level_node.max() + 1
    links = csr_array((np.ones(len(mean)), (mean, level_node)), shape=(nodes, nodes))
    _, set_of_node = csgraph.connected_components(links, directed=False)
    return np.asarray(set_of_node[level_node], np.int64)


def _in_shared_level(whole: Ints, part: Ints, level: Ints, usable: Mask) -> Mask:
    """The usable cells that remain when the parts of each whole are matched on their levels.

    For example, a whole is a subject and its parts are that subject's means. If one part has only
    levels that all the other parts have too, just those levels remain. If no part does, the design
    gave different levels to different parts, and they all remain.
    """
    part = _combined(whole, part)
    parts_with_level = _count_distinct(part, _combined(whole, level), usable)
    is_shared = parts_with_level == _count_distinct(part, whole, usable)
    part_has_unshared_level = np.bincount(part, usable & ~is_shared)[part] > 0
    can_match = np.bincount(whole, usable & ~part_has_unshared_level)[whole] > 0
    return np.asarray(usable & (is_shared | ~can_match))


def _count_distinct(values: Ints, per: Ints, counted: Mask) -> Ints:
    """For each cell, how many different `values` the `counted` cells with the same `per` have."""
    _, first_of_each = np.unique(_combined(per, values)[counted], return_index=True)
    return np.bincount(per[counted][first_of_each], minlength=per.max() + 1)[per]


def _combined(first: Ints, second: Ints) -> Ints:
    """Number the pairs of values that occur, from 0."""
    numbers, _ = combine([Labels.numbered(first), Labels.numbered(second)])
    return numbers.astype(np.int64)
