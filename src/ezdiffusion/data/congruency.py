"""Telling from a condition's levels which trials are congruent, neutral and incongruent."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ezdiffusion.data.values import BOOLEANS, NUMBER, fold, level_key

CONGRUENT, NEUTRAL, INCONGRUENT = 1, 0, -1
WORDS = {CONGRUENT: "congruent", NEUTRAL: "neutral", INCONGRUENT: "incongruent"}
NAME = "congruency"  # of the condition, where it is simulated or comes from an expression

_AGREEING = (
    r"[ck]ongruente?|[ck]ongr?|[ck]ompatib(le|el)|[ck]ompat|[ck]omp|corresponding|con|com|cg|c"
)
_PATTERNS = {
    CONGRUENT: re.compile(_AGREEING),
    NEUTRAL: re.compile(r"neutral|neutr?|neu|ntr|n|baseline|control"),
    INCONGRUENT: re.compile(rf"(in|non|not|no|i)({_AGREEING})|inc|in|i"),
}
_NEGATION = re.compile(r"\b(in|non|not|no) (?=[ck])")
_NUMBERS = {"1": CONGRUENT, "+1": CONGRUENT, "0": NEUTRAL, "-1": INCONGRUENT}
_TRUTHS = {**BOOLEANS, "1": 1, "0": 0, "yes": 1, "no": 0}
_CONGRUENCY = re.compile(r"congruenc[ey]|congruity|compatibility")
# The next three are matched against single words.
_CONDITION = re.compile(
    r"((in|non)?cong|(in|non)?comp|cond|flank).*|(trial)?type|simon|stroop|conflict"
)
_OUTCOME = re.compile(r"outcome|result|acc(uracy)?|corr(ect)?|score|feedback|status|resp(onse)?")
_OF_OTHER_TRIALS = re.compile(
    r"prev.*|last|prior|preceding|after|next|lag|back|mostly|mainly|prop(ortion)?|percent(age)?"
)
_ONE_BEFORE = re.compile(r"(^|[\W_])n[-_]?1$")


class Congruency(NamedTuple):
    """The condition that holds the congruency, and the code of each of its levels."""

    condition: str
    codes: Mapping[str, int]


def recognised(levels_by_name: Mapping[str, Sequence[str]]) -> list[Congruency]:
    """The columns that evidently hold the congruency of the present trial."""
    found = []
    for name, spellings in levels_by_name.items():
        levels = _once_each(spellings)
        codes = _codes_by_words(levels) or _codes_by_name(name, levels)
        if codes and _has_one_level_each(codes) and not _is_something_else(name, levels):
            found.append(Congruency(name, codes))
    return found


def is_named_congruency(name: str) -> bool:
    return bool(_CONGRUENCY.fullmatch(fold(name)))


def _once_each(spellings: Sequence[str]) -> list[str]:
    """The levels that a column will have as a condition, when its spellings have been merged."""
    keys = {level_key(x): x for x in spellings}
    return [key if NUMBER.fullmatch(x) else x for key, x in keys.items()]


def _is_something_else(name: str, levels: Sequence[str]) -> bool:
    """Such as the congruency of a block or of the last trial, or C and I for correct and incorrect."""
    in_name = _words(name)
    in_levels = [word for level in levels for word in _words(level)]
    if any(map(_OF_OTHER_TRIALS.fullmatch, in_name + in_levels)) or _ONE_BEFORE.search(fold(name)):
        return True
    if any(map(_CONDITION.fullmatch, in_name)):
        return False
    return any(map(_OUTCOME.fullmatch, in_name)) or max(map(len, levels)) == 1


def _words(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[\W\d_]+", " ", label).casefold()
    return _NEGATION.sub(r"\1", spaced).split()


def declared_codes(name: str, levels: Sequence[str]) -> dict[str, int] | None:
    """The codes of a column that the user has said to hold the congruency, if they are clear.

    Ones and zeros alone are not, since 0 may stand for neutral or for incongruent trials.
    """
    codes = _codes_by_words(levels) or _codes_by_name(name, levels) or _codes_by_numbers(levels)
    if codes or any(level.isdecimal() for level in levels):
        return codes
    return _codes_by_truth(levels, CONGRUENT)


def _has_one_level_each(codes: Mapping[str, int]) -> bool:
    """Levels such as "congruent speed" and "congruent accuracy" hold a second factor as well."""
    values = list(codes.values())
    return len(set(values)) == len(values) and {CONGRUENT, INCONGRUENT} <= set(values)


def _code_of(label: str) -> int | None:
    words = _words(label)
    # A word of one or two letters counts only if it is the whole label.
    telling = [word for word in words if len(word) > 2 or len(words) == 1]
    codes = {code for code, x in _PATTERNS.items() for word in telling if x.fullmatch(word)}
    return codes.pop() if len(codes) == 1 else None


def _codes_by_words(levels: Sequence[str]) -> dict[str, int] | None:
    codes = {level: code for level in levels if (code := _code_of(level)) is not None}
    return codes if len(codes) == len(levels) else None


def _codes_by_numbers(levels: Sequence[str]) -> dict[str, int] | None:
    if "-1" not in levels or not set(levels) <= _NUMBERS.keys():
        return None
    return {level: _NUMBERS[level] for level in levels}


def _codes_by_truth(levels: Sequence[str], if_true: int) -> dict[str, int] | None:
    if not all(fold(level) in _TRUTHS for level in levels):
        return None
    return {level: if_true if _TRUTHS[fold(level)] else -if_true for level in levels}


def _codes_by_name(name: str, levels: Sequence[str]) -> dict[str, int] | None:
    """Such as a column `congruency` with 1 and −1, or a column `is_congruent` with true and false."""
    if is_named_congruency(name):
        return _codes_by_numbers(levels)
    code = _code_of(name)
    if not code or len(name) < len("congruent"):
        return None
    return _codes_by_truth(levels, code)
