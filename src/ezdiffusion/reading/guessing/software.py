"""What experiment software writes, as listed in `software.toml`."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ezdiffusion.data.values import fold

PRACTICE = re.compile(r"(?i)(?<!post)(?<!post_)(?<!un)prac(?!ti[cs]ed|tical)|warm.?up|übung|oefen")
NOT_A_TRIAL = re.compile(
    rf"{PRACTICE.pattern}|^(instr|fixation|feedback$|welcome|debrief|break$|rest$|iti$|training$)"
)
EXCLUSION_MARKS = re.compile(r"(is_?)?(practice|outlier|censor(ed)?|exclude(d)?)")
# In a column of any name, a value marks practice only if it is just such a word, perhaps followed
# by "trials", "block" or a number.
JUST_PRACTICE = re.compile(
    r"(prac(ti[cs]e)?|warm.?up|übung|oefen(ing)?)([ _.-]?(trials?|block|\d+))*"
)
# In these columns a longer label, such as flanker_practice, may mark practice too.
PARTS_OF_A_SESSION = re.compile(
    r"(task|proc(edure)?|running|routine|section|segment|display|screen|(trial|block|task)[ _.]?type)"
    r"([ _.]?name|\[\w+\])?"
)
GROUPS = re.compile(
    r"group|grp|diagnosis|dx|cohort|population|arm"
    r"|(age|subject|participant|patient|treatment)[ _.]?group"
)
# A person has one value of each of these.
TRAITS = re.compile(rf"{GROUPS.pattern}|age|sex|gender|site|lab|school|country")
# The same subjects take part in every level of these columns.
OCCASIONS = re.compile(
    r"(.*[ _.])?(ses(sion)?|run|block|day|time(point)?|wave|visit|phase|part|task|pre|post)"
    r"([ _.]?(n|nr|no|num|number|id|\d+))?"
)
PLAINLY_CONDITIONS = re.compile(
    r"cond(ition)?|group|congruen\w+|difficulty|instruction|emphasis|cue"
)
TRIAL_NUMBERS = re.compile(r"trials?([ _.]?(n|nr|no|num|number|index|id|count(er)?|thisn))?")


@dataclass(frozen=True)
class Software:
    """One table of `software.toml`, which explains the fields."""

    name: str
    signature: list[str]
    unit: str | None = None
    rt: list[str] = field(default_factory=list)
    correct: list[str] = field(default_factory=list)
    response: list[str] = field(default_factory=list)
    stimulus: list[str] = field(default_factory=list)
    subject: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    timeouts: list[str] = field(default_factory=list)
    phases: str = ""
    loops: str = ""
    decoys: str = ""
    status_codes: bool = False
    signed_rts: bool = False

    def tiers(self, role: str, columns: Iterable[str], rt: str = "") -> Iterator[list[str]]:
        """Columns that could play a role, the likeliest group first; `rt` is the RT's column."""
        usable = list(columns) if role == "subject" else self.without_decoys(columns)
        stem = re.escape(self._stem(rt))
        for pattern in [*getattr(self, role), *getattr(generic(), role)]:
            if found := matching(pattern.replace("{}", stem), usable):
                yield found

    def without_decoys(self, columns: Iterable[str]) -> list[str]:
        decoy = re.compile(f"{self.decoys}|{generic().decoys}")
        return [name for name in columns if not decoy.fullmatch(fold(name))]

    def _stem(self, rt: str) -> str:
        """The part of the RT column's name that related columns share: `key` in `key.rt`."""
        matches = (re.fullmatch(pattern, fold(rt)) for pattern in [*self.rt, *generic().rt])
        return next(("".join(filter(None, x.groups())) for x in matches if x), "")


def matching(pattern: str | re.Pattern[str], columns: Iterable[str]) -> list[str]:
    return [name for name in columns if re.fullmatch(pattern, fold(name))]


@cache
def known() -> list[Software]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [Software(name, **table) for name, table in tables.items()]


def generic() -> Software:
    """The names that any software may use."""
    return next(x for x in known() if x.name == "generic")


def subject_columns(columns: Iterable[str]) -> list[str]:
    """The columns whose names, such as participant_id, can only mean people."""
    surest_pattern = generic().subject[0]
    return matching(surest_pattern, columns)


def recognise(columns: list[str]) -> Software:
    return next(x for x in known() if all(matching(pattern, columns) for pattern in x.signature))
