"""Guessing which columns describe people, and not trials."""

import re
from collections.abc import Collection

import numpy as np

from ezdiffusion.base.arrays import Ints
from ezdiffusion.data.values import NUMBER, fold
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import GROUPS, OCCASIONS, TRAITS, matching

MOST_GROUPS = 12
_SIDES = {"left", "right", "l", "r", "both", "links", "rechts", "dominant", "nondominant"}
_NAMES = re.compile(
    r"(.*[ _.])?(status|gruppe|groep|groupe|grupo|gruppo|diagnos\w+|patient|clinical|disorder"
    r"|handedness|genotype|geschlecht)|(subject|participant|patient)[ _.]?type"
)
# In these columns, young and old or male and female describe what was shown.
_STIMULI = re.compile(r".*(stim|face|voice|speaker|target|prime|item|picture|image).*")
_CLINICAL = re.compile(
    r"pat(ient(s|en)?)?|healthy([ _-]?controls?)?|hc|adhd|asd|autis\w+|schz|schizo\w*|mdd|ocd|ptsd"
    r"|mci|depressed|bipolar|dyslexi\w+|parkinson\w*"
)
# A column must hold both words of a pair. One word alone is ambiguous: "old" may be the opposite
# of "new", and "control" may be a condition.
_OPPOSITES = [
    (r"young(er)?([ _-]?adults?)?|ya", r"old(er)?([ _-]?adults?)?|elderly|oa"),
    (r"child(ren)?|kids?|adolescents?|teens?", r"adults?"),
    (r"males?|m[ae]n|boys?", r"females?|wom[ae]n|girls?"),
    (r"monolinguals?", r"bilinguals?"),
    (r"experts?", r"novices?"),
    (r"cases?|clinical", r"controls?|ctr?l"),
]


def traits(probe: Probe) -> list[str]:
    """The columns that are named like a trait of a person, such as age or group."""
    return [
        name
        for name in matching(TRAITS, probe.columns)
        if not (fold(name) == "arm" and set(probe.labels(name).counts()) <= _SIDES)
    ]


def speaks_of_people(name: str, values: Collection[str]) -> bool:
    """Whether a column's name or values, such as patient and control, are kinds of people."""
    if _STIMULI.fullmatch(fold(name)):
        return False
    if _NAMES.fullmatch(fold(name)) or matching(_CLINICAL, values):
        return True
    return any(matching(one, values) and matching(other, values) for one, other in _OPPOSITES)


def kinds_of_people(probe: Probe, candidates: dict[str, list[str]]) -> list[str]:
    """The candidates that suggest kinds of people, and whose value rarely changes between rows."""
    return [
        name
        for name, levels in candidates.items()
        if name in probe.columns
        and not OCCASIONS.fullmatch(fold(name))
        and speaks_of_people(name, levels)
        and probe.labels(name).seldom_changes()
    ]


def groups(probe: Probe, subjects: Ints) -> list[str]:
    """The columns that plainly put nearly all subjects into a few groups."""
    found = []
    everyone = len(np.unique(subjects))
    for name in matching(rf"{GROUPS.pattern}|age", [*probe.columns, *probe.joined]):
        labels = probe.labels(name)
        levels = list(labels.counts())
        if fold(name) == "age" and any(map(NUMBER.fullmatch, levels)):
            continue  # an age in years is a covariate
        members = len(np.unique(subjects[~labels.missing()]))
        is_few = 2 <= len(levels) <= min(MOST_GROUPS, members / 2)
        if is_few and members >= 0.9 * everyone and probe.is_constant_within(name, subjects):
            found.append(name)
    return found
