"""Guessing which columns hold the RT and the accuracy. If several fit, the user must choose."""

from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Setting
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import TRUTHS, fold
from ezdiffusion.reading.expressions.sql import quote
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import PRACTICE
from ezdiffusion.reading.units import has_negative_times

STATUS_CODES = {"1", "2", "3"}


@dataclass(frozen=True)
class Measures:
    """Finds the columns that hold the RT, the accuracy, the response and the stimulus.

    Attributes:
        probe: The first rows of some files.
        rows: The rows of the probe that may be trials.
        taken: The columns that the user has given another role.
    """

    probe: Probe
    rows: Mask
    taken: frozenset[str]

    @property
    def free_columns(self) -> list[str]:
        return [name for name in self.probe.columns if fold(name) not in self.taken]

    def rt(self, scored: bool) -> str:
        """The RT's column or expression. `scored` is true if the user has defined the accuracy."""
        for tier in self.probe.software.tiers("rt", self.free_columns):
            if not (found := self._timings(tier)):
                continue
            if len(found) > 1:
                found = {x: y for x, y in found.items() if self.accuracies(x, y > 0)} or found
            if len(found) == 1:
                ((name, values),) = found.items()
                signed = self.probe.software.signed_rts and has_negative_times(values)
                return f"ABS({quote(name)})" if signed else name
            raise self._several_rts(found, scored)
        likely = list(self._timings(self.probe.software.without_decoys(self.probe.columns)))
        if likely:
            raise InputError(
                "no_rt_column",
                "Cannot tell which column of {file} is the response time. Add one of: {choices}.",
                file=self.probe.sheets[0].label,
                choices=[Setting(rt=name) for name in likely],
            )
        raise InputError(
            "no_rt_column",
            "Cannot tell which column of {file} is the response time. Add {--rt COLUMN}. "
            "The columns are {columns:25}.",
            file=self.probe.sheets[0].label,
            columns=self.probe.columns,
        )

    def _timings(self, names: list[str]) -> dict[str, Floats]:
        """Those of the columns whose numbers could be the RTs of a task."""
        found: dict[str, Floats] = {}
        n_distinct = {}
        for name in sorted(names, key=len):
            values = np.where(self.rows, self.probe.numbers(name), np.nan)
            timed = values[values > 0]
            n_distinct[name] = len(np.unique(timed))
            counts_up = len(timed) > 9 and np.mean(np.diff(timed) >= 0) > 0.8
            holds_codes = len(timed) > 0 and timed.max() < 100 and not (timed % 1).any()
            unlikely = counts_up or holds_codes or (len(names) > 1 and PRACTICE.search(name))
            is_only_match = len(names) == 1 and not name.startswith("column_")
            if is_only_match or (n_distinct[name] and not unlikely and not _repeats(values, found)):
                found[name] = values
        most = max((n_distinct[name] for name in found), default=0)
        return {x: found[x] for x in names if x in found and n_distinct[x] >= most / 5}

    def _several_rts(self, found: dict[str, Floats], scored: bool) -> InputError:
        scores = {x: [] if scored else self.accuracies(x, y > 0)[:1] for x, y in found.items()}
        readings = [Recipe(rt=x, correct=next(iter(y), None)) for x, y in scores.items()]
        if np.sum([values > 0 for values in found.values()], axis=0).max() == 1:
            # No row has an RT in two of the columns, so merging the columns is a choice too.
            merged_rt, merged_correct = [
                f"COALESCE({', '.join(map(quote, filter(None, names)))})" if all(names) else None
                for names in ([x.rt for x in readings], [x.correct for x in readings])
            ]
            readings.append(Recipe(rt=merged_rt, correct=merged_correct))
        return several("response time", readings)

    def accuracies(self, rt: str, timed: Mask) -> list[str]:
        """Columns or expressions that could be the accuracy. Of equal ones, the first is kept.

        `timed` marks the rows that have an RT.
        """
        for tier in self.probe.software.tiers("correct", self.free_columns, rt):
            found: dict[bytes, str] = {}
            for name in tier:
                labels = self.probe.labels(name)
                counts = labels.counts(timed)
                truths = sum(n for value, n in counts.items() if value in TRUTHS)
                if self.is_status(name, timed):
                    found.setdefault(labels.among({"1"})[timed].tobytes(), f"{quote(name)} = 1")
                # Software fills a column with 0 when it was never told the right answer.
                elif truths > 0.7 * sum(counts.values()) and any(map(TRUTHS.get, counts)):
                    key = labels.convert(lambda x: TRUTHS.get(x, 0), 0, bool)[timed].tobytes()
                    found.setdefault(key, name)
            if found:
                return list(found.values())
        return []

    def is_status(self, name: str, timed: Mask) -> bool:
        """Whether a column holds PsyToolkit's codes: 1 correct, 2 wrong and 3 too slow."""
        counts = self.probe.labels(name).counts(timed)
        mostly_right = counts.get("1", 0) > 0.55 * sum(counts.values())
        return (
            self.probe.software.status_codes
            and {"1"} < set(counts) <= STATUS_CODES
            and mostly_right
        )

    def choice(self, role: str, rt: str, timed: Mask) -> str | None:
        """The column of responses, or of stimuli, if there is one with few values."""
        for tier in self.probe.software.tiers(role, self.probe.columns, rt):
            counts = list(self.probe.labels(tier[0]).counts(timed).values())
            few = len(counts) == 2 if role == "stimulus" else sum(counts[:6]) > 0.7 * timed.sum()
            if len(tier) == 1 and few:
                return tier[0]
        return None

    def answers_to(self, response: str, timed: Mask) -> dict[str, dict[str, str]]:
        """Columns that could be the stimulus, each with the key map that it implies.

        Such a column has two values, and predicts the response better than chance.
        """
        given = self.probe.labels(response)
        keys = list(given.counts(timed))[:2]
        rows = timed & given.among(keys)
        found = {}
        for name in self.probe.software.without_decoys(self.probe.columns):
            if len(keys) < 2 or len(self.probe.levels(name, rows, 2)) != 2:
                continue
            labels = self.probe.labels(name)
            if len(values := list(labels.counts(rows))) != 2:
                continue
            if labels.at(rows).seldom_changes():
                continue  # this column changes too rarely between trials to be the stimulus
            values = keys if set(keys) == set(values) else values
            agree = np.mean((given.among(keys[:1]) == labels.among(values[:1]))[rows])
            if agree < 0.5 and values != keys:
                agree = 1 - agree
                values = values[::-1]
            if 0.58 < agree < 1:  # a column that always agrees is a copy of the response
                found[name] = dict(zip(keys, values, strict=True))
        return found


def _repeats(values: Floats, others: dict[str, Floats]) -> bool:
    """Whether another column holds the same times, in either unit."""
    return any(
        np.allclose(values * factor, other, rtol=5e-3, equal_nan=True)
        for other in others.values()
        for factor in (1, 1000, 0.001)
    )


def several(what: str, readings: list[Recipe]) -> InputError:
    """The error that asks the user to choose among several ways to read the files."""
    return InputError(
        "several_readings",
        "The files allow more than one reading of the {what}. Add one of:{choices:lines}",
        what=what,
        choices=[Setting(reading.settings()) for reading in readings[:12]],
    )
