"""Guessing which columns hold the RT and the accuracy. Several good answers are an error."""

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

STATUS_CODES = {"1", "2", "3"}


@dataclass(frozen=True)
class Measures:
    """Finds the columns of outcomes.

    Attributes:
        probe: The first rows of some files.
        rows: Those of its rows that may be trials.
        taken: The columns that the user has given another role.
    """

    probe: Probe
    rows: Mask
    taken: frozenset[str]

    @property
    def free_columns(self) -> list[str]:
        return [name for name in self.probe.columns if fold(name) not in self.taken]

    def rt(self, scored: bool) -> str:
        """`scored` is whether the user has said how to score."""
        for tier in self.probe.software.tiers("rt", self.free_columns):
            if not (found := self._timings(tier)):
                continue
            if len(found) > 1:
                found = {x: y for x, y in found.items() if self.accuracies(x, y > 0)} or found
            if len(found) == 1:
                ((name, values),) = found.items()
                signed = (
                    self.probe.software.name == "HDDM" and len(np.unique(values[values < 0])) > 5
                )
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
        variety = {}
        for name in sorted(names, key=len):
            values = np.where(self.rows, self.probe.numbers(name), np.nan)
            timed = values[values > 0]
            variety[name] = len(np.unique(timed))
            counts_up = len(timed) > 9 and np.mean(np.diff(timed) >= 0) > 0.8
            coded = len(timed) > 0 and timed.max() < 100 and not (timed % 1).any()
            unlikely = counts_up or coded or (len(names) > 1 and PRACTICE.search(name))
            named = len(names) == 1 and not name.startswith("column_")
            if named or (variety[name] and not unlikely and not _repeats(values, found)):
                found[name] = values
        most = max((variety[name] for name in found), default=0)
        return {name: found[name] for name in names if name in found and variety[name] >= most / 5}

    def _several_rts(self, found: dict[str, Floats], scored: bool) -> InputError:
        scores = {x: [] if scored else self.accuracies(x, y > 0)[:1] for x, y in found.items()}
        readings = [Recipe(rt=x, correct=next(iter(y), None)) for x, y in scores.items()]
        if np.sum([values > 0 for values in found.values()], axis=0).max() == 1:
            both = [
                f"COALESCE({', '.join(map(quote, filter(None, names)))})" if all(names) else None
                for names in ([x.rt for x in readings], [x.correct for x in readings])
            ]
            readings.append(Recipe(rt=both[0], correct=both[1]))
        return several("response time", readings)

    def accuracies(self, rt: str, timed: Mask) -> list[str]:
        """The different ways in which the files say what was correct."""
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
        """Two-valued columns that the response follows, each with the key map that it implies."""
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
            if np.mean(np.diff(labels.codes[rows]) != 0) < 0.1:
                continue  # a stimulus changes from trial to trial
            values = keys if set(keys) == set(values) else values
            agree = np.mean((given.among(keys[:1]) == labels.among(values[:1]))[rows])
            if agree < 0.5 and values != keys:
                agree = 1 - agree
                values = values[::-1]
            if 0.58 < agree < 1:  # at 1 it is the response under another name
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
    return InputError(
        "several_readings",
        "The files allow more than one reading of the {what}. Add one of:{choices:lines}",
        what=what,
        choices=[Setting(reading.settings()) for reading in readings[:12]],
    )
