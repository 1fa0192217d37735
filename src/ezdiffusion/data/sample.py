"""Trials as arrays, sorted by cell: what every estimator works on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Setting
from ezdiffusion.data.congruency import Congruency
from ezdiffusion.data.values import BLOCK, Labels, combine, tally
from ezdiffusion.data.window import OPEN, Window

STIMULUS_CLASSES = 3  # a trial's stimulus is unknown, the lower one or the upper one


class Moments(NamedTuple):
    """Moments of RT, as arrays of cells by classes. A moment is NaN where trials are too few."""

    n: Floats
    mean: Floats
    variance: Floats  # divided by n − 1
    third: Floats  # the third central moment, divided by n


@dataclass(frozen=True, eq=False)
class Sample:
    """Trials, sorted by cell. A cell is one subject in one combination of conditions.

    The trials of cell `i` are those from `offsets[i]` up to `offsets[i + 1]`. They all have a
    response, and the trials that have none stand apart in `timeouts`. Code that must treat both
    kinds alike, as resampling does, works on `all_trials` and ends with `timeouts_apart()`.

    Attributes:
        cells: One row for each cell: `subject`, then its conditions. A subject's rows are
            next to each other.
        rt: Seconds.
        stimulus: Per trial, 1 if it called for the upper response, 0 if for the lower one,
            −1 if unknown. None if no trial's is known.
        responses: The names of the lower and the upper response.
        response_coded: Whether the boundaries are those responses, not error and correct.
        predictors: Numbers that vary by trial.
        window: The cut-offs and the deadline.
        timeouts: The trials with no response, in the same cells and with infinite RTs. It is None
            unless the window counts them. They are errors, apart from those on no-go trials.
        congruency: Which condition holds it. It is set only for a conflict model.
    """

    cells: pl.DataFrame
    offsets: Ints
    rt: Floats
    correct: Mask
    stimulus: Ints | None = None
    responses: tuple[str, str] = ("lower", "upper")
    response_coded: bool = False
    predictors: Mapping[str, Floats] = field(default_factory=dict)
    window: Window = OPEN
    timeouts: "Sample | None" = None
    congruency: Congruency | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def n_timeouts(self) -> Ints:
        """The number of time-outs in each cell, as far as they are counted."""
        return np.zeros(len(self), np.int64) if self.timeouts is None else self.timeouts.sizes

    @property
    def all_trials(self) -> "Sample":
        """The responses and the time-outs together. In each cell, the time-outs come last."""
        return self if self.timeouts is None else self._with_timeouts

    @cached_property
    def _with_timeouts(self) -> "Sample":
        timeouts = self.timeouts
        assert timeouts is not None
        places = np.repeat(self.offsets[1:], timeouts.sizes)

        def joined(of_responses: Any, of_timeouts: Any) -> Any:
            return np.insert(of_responses, places, of_timeouts)

        deadline = self.window.deadline
        if np.ndim(deadline):
            deadline = joined(deadline, timeouts.window.deadline)
        return replace(
            self,
            offsets=self.offsets + timeouts.offsets,
            rt=joined(self.rt, timeouts.rt),
            correct=joined(self.correct, timeouts.correct),
            stimulus=None if self.stimulus is None else joined(self.stimulus, timeouts.stimulus),
            predictors={
                name: joined(values, timeouts.predictors[name])
                for name, values in self.predictors.items()
            },
            window=replace(self.window, deadline=deadline),
            timeouts=None,
        )

    def timeouts_apart(self) -> "Sample":
        """The reverse of `all_trials`: the trials with an infinite RT become the `timeouts`."""
        if not self.window.counts_timeouts:
            return self
        is_timeout = np.isinf(self.rt)
        return replace(self.filter(~is_timeout), timeouts=self.filter(is_timeout))

    @property
    def conditions(self) -> list[str]:
        return self.cells.columns[1:]

    @cached_property
    def cell(self) -> Ints:
        """Each trial's cell."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def upper(self) -> Mask:
        """Whether each trial ended at the upper boundary."""
        if self.response_coded and self.stimulus is not None:
            return np.asarray((self.stimulus == 1) == self.correct)
        return self.correct

    @property
    def shows_choice(self) -> Mask:
        """Whether each trial shows a choice. A time-out does not, unless withholding is a choice."""
        return np.asarray(np.isfinite(self.rt) | self.window.go_no_go)

    @cached_property
    def summary(self) -> Moments:
        """Moments of RT, for errors (class 0) and correct responses (class 1)."""
        return self.moments(self.correct, 2)

    def group_cells(self, columns: list[str]) -> Ints:
        """Number the cells so that those which agree in `columns` share a number."""
        return group_numbers(self.cells, columns)

    def moments(self, classes: Array, count: int, *, log: bool = False) -> Moments:
        """Moments of RT, or of its logarithm, within each of `count` classes of each cell."""
        sums = np.zeros((4, len(self) * count))
        with np.errstate(invalid="ignore", divide="ignore"):
            for first, last in self._blocks():
                trials = slice(self.offsets[first], self.offsets[last])
                size = (last - first) * count
                sizes = np.diff(self.offsets[first : last + 1])
                group = np.repeat(np.arange(0, size, count), sizes) + classes[trials]
                x: Floats = np.log(self.rt[trials]) if log else self.rt[trials]
                n = np.bincount(group, minlength=size)
                centre = np.bincount(group, x, size) / n
                x = x - centre[group]
                squares = x * x
                powers = (np.bincount(group, y, size) for y in (squares, squares * x))
                sums[:, first * count : last * count] = n, centre, *powers
            totals, mean, second, third = sums.reshape(4, len(self), count)
            # If all RTs are equal, rounding error leaves a tiny variance, which is set to 0.
            second = np.where(second < totals * (1e-10 * mean) ** 2, 0, second)
            return Moments(
                totals, mean, np.where(totals > 1, second / (totals - 1), np.nan), third / totals
            )

    def _blocks(self) -> Iterator[tuple[int, int]]:
        """Ranges of cells whose trials fit the processor's cache."""
        starts = np.searchsorted(self.offsets, np.arange(0, len(self.rt), BLOCK))
        return pairwise(sorted({0, *starts.tolist(), len(self)}))

    def take(self, trials: Array, offsets: Ints, cells: pl.DataFrame | None = None) -> "Sample":
        """Some of the trials, as the cells that `offsets` marks out."""
        assert cells is None or self.timeouts is None, "the time-outs would stay in the old cells"
        return replace(
            self,
            cells=self.cells if cells is None else cells,
            offsets=offsets,
            rt=self.rt[trials],
            correct=self.correct[trials],
            stimulus=None if self.stimulus is None else self.stimulus[trials],
            predictors={name: values[trials] for name, values in self.predictors.items()},
            window=self.window.at(trials),
        )

    def filter(self, keep: Mask) -> "Sample":
        dropped_before = np.searchsorted(np.flatnonzero(~keep), self.offsets)
        return self.take(keep, self.offsets - dropped_before)

    def regroup(self, cell: Ints, cells: pl.DataFrame) -> "Sample":
        """The same trials in other cells; `cell` gives each trial's new one."""
        return self.take(*sort_by_cell(cell, cells.height), cells)

    def tells_stimulus(self, condition: str) -> bool:
        """Whether, for each subject, each level of a condition goes with just one of the stimuli."""
        if self.stimulus is None or condition == "subject":
            return False

        def has_both_stimuli(columns: list[str]) -> Mask:
            group = self.group_cells(columns)
            lower, upper = (np.bincount(group, n) > 0 for n in self.stimulus_counts.T)
            return np.asarray(lower & upper)

        is_mixed = has_both_stimuli(["subject", condition]).any()
        return bool(not is_mixed and has_both_stimuli(["subject"]).any())

    def apart_from_stimulus(self, columns: list[str]) -> list[str]:
        """Those of the columns that do not tell the stimulus."""
        return [name for name in columns if not self.tells_stimulus(name)]

    @cached_property
    def congruency_codes(self) -> Ints:
        """Each cell's congruency: 1, 0 or −1. It is 0 throughout if the congruency is not set."""
        if self.congruency is None:
            return np.zeros(len(self), np.int64)
        levels = self.cells[self.congruency.condition].to_list()
        return np.array([self.congruency.codes[level] for level in levels], np.int64)

    def apart_from_congruency(self, columns: list[str]) -> list[str]:
        """Those of the columns whose levels do not give the congruency away."""
        return [name for name in columns if name not in self._telling_congruency]

    @cached_property
    def cells_over_congruency(self) -> Ints:
        """Number the cells so that those which differ only in congruency share a number."""
        return self.group_cells(self.apart_from_congruency(self.cells.columns))

    @cached_property
    def _telling_congruency(self) -> set[str]:
        """The conditions that give it away alone or as a pair, as target and flanker do."""
        if self.congruency is None:
            return set()
        codes = self.congruency_codes.tolist()

        def tell(names: tuple[str, ...]) -> bool:
            labels = self.cells.select("subject", *names).rows()
            return len(set(zip(labels, codes, strict=True))) == len(set(labels))

        if tell(()):  # no subject has two kinds of trial
            return {self.congruency.condition}
        alone = {name for name in self.conditions if tell((name,))}
        others = [name for name in self.conditions if name not in alone]
        return alone.union(*filter(tell, combinations(others, 2)))

    @cached_property
    def shared_rts(self) -> "Sample":
        """The responses that show how fast each cell is. Use `shared_rts_cell` to look them up.

        They are the cell's own. But a no-go cell may have few or none, so it shares the go cell's.
        """
        if not self.window.go_no_go:
            return self
        _, first = np.unique(self.shared_rts_cell, return_index=True)
        responses = replace(self, timeouts=None)
        return responses.regroup(self.shared_rts_cell[self.cell], self.cells[first])

    @cached_property
    def shared_rts_cell(self) -> Ints:
        """For each cell, its number among the cells of `shared_rts`."""
        if not self.window.go_no_go:
            return np.arange(len(self))
        return self.group_cells(self.apart_from_stimulus(self.cells.columns))

    @cached_property
    def slowest_rts(self) -> Floats:
        """The slowest of each cell's `shared_rts`, or NaN if it has none."""
        return self.shared_rts.slowest_by_cell(if_empty=np.nan)[self.shared_rts_cell]

    def slowest_by_cell(self, if_empty: float = 0.0) -> Floats:
        """The slowest of each cell's own RTs."""
        filled = np.flatnonzero(self.sizes)
        slowest = np.full(len(self), if_empty)
        slowest[filled] = np.maximum.reduceat(self.rt, self.offsets[filled])
        return slowest

    @property
    def has_trials_to_fit(self) -> Mask:
        """The cells that have trials, and RTs of their own or shared ones."""
        return np.asarray(np.isfinite(self.slowest_rts) & (self.all_trials.sizes > 0))

    @cached_property
    def stimulus_counts(self) -> Ints:
        """The trials of each cell that called for the lower and for the upper response."""
        assert self.stimulus is not None
        counts = np.bincount(self.all_trials.strata(), minlength=STIMULUS_CLASSES * len(self))
        return counts.reshape(-1, STIMULUS_CLASSES)[:, 1:]

    def has_one_response(self) -> Mask:
        """The cells in which only one of the two responses was given, as far as that is known."""
        if self.stimulus is None:
            return np.zeros(len(self), bool)
        known = self.stimulus >= 0
        gave_upper = (self.stimulus == 1) == self.correct
        upper = np.bincount(self.cell[known & gave_upper], minlength=len(self))
        lower = np.bincount(self.cell[known & ~gave_upper], minlength=len(self))
        return np.asarray((lower == 0) != (upper == 0))

    def strata(self) -> Ints:
        """A number for each trial, shared by the trials of one cell and stimulus."""
        if self.stimulus is None:
            return self.cell
        return self.cell * STIMULUS_CLASSES + self.stimulus + 1


def sort_by_cell(cell: Ints, cells: int) -> tuple[Ints, Ints]:
    """The order that sorts trials by cell, and the offsets that result."""
    cell = cell.astype(np.min_scalar_type(cells), copy=False)  # small integers sort in linear time
    return np.argsort(cell, kind="stable"), np.append(0, np.cumsum(tally(cell, cells + 1)[:-1]))


def sorted_within(rt: Floats, group: Ints) -> Floats:
    """The RTs in rising order within each group. The groups must be in rising order already."""
    # Each RT becomes a fraction, added to its group's number, so that one sort serves all groups.
    # That is several times faster than np.lexsort, which would double the time of a simple fit.
    return rt[np.argsort(group + rt / (2 * rt.max()))]


def group_numbers(cells: pl.DataFrame, columns: list[str]) -> Ints:
    """Number the rows so that those which agree in `columns` share a number."""
    labels = [Labels.of(cells[name]).rename(str) for name in columns]
    return combine(labels)[0].astype(np.int64) if labels else np.zeros(cells.height, np.int64)


def varies_within(cells: pl.DataFrame, condition: str) -> bool:
    """Whether any subject has more than one level of a condition."""
    return cells.select("subject", condition).n_unique() > cells["subject"].n_unique()


def beside(cells: pl.DataFrame, columns: Mapping[str, Any]) -> pl.DataFrame:
    """A result's columns next to the labels of its cells. NaN becomes an empty value."""
    if clash := [name for name in columns if name in cells.columns]:
        raise InputError(
            "condition_named_like_result",
            "The condition '{name}' has the name of a column of results. Rename it: {renamed}.",
            name=clash[0],
            renamed=Setting(by=f"{clash[0]} AS my_{clash[0]}"),
        )
    values = [
        pl.lit(x).alias(name) if np.isscalar(x) else pl.Series(name, x, nan_to_null=True)
        for name, x in columns.items()
    ]
    return cells.with_columns(values)
