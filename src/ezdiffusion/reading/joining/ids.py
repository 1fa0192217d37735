"""Matching the ids of the trials to those of a table, where they are spelled differently."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from ezdiffusion.data.values import fold

_PREFIX_OR_EXTENSION = re.compile(r"^sub-|\.(csv|tsv|txt|dat|xlsx?|json)$")
_WHOLE_NUMBER = re.compile(r"0*(\d+)([.,]0+)?")
_LEADING_ZEROS = re.compile(r"(?<![\d.,])0+(?=\d)")
_WORD = re.compile(r"[^\W_]+")


def match_ids(
    in_trials: Collection[str], in_table: Collection[str], are_file_names: bool = False
) -> dict[str, str]:
    """The table's id for each of the trials' ids that has one.

    Exact matches come first, then increasingly loose spellings. A loose match counts only if
    neither of its two ids could also match another id.
    """
    matches = {name: name for name in set(in_trials) & set(in_table)}
    steps: list[tuple[Callable[[str], set[str]], Callable[[str], str]]] = [
        (lambda name: {_plain(name)}, _plain),
        (lambda name: {loosely_spelled(name)}, loosely_spelled),
    ]
    if are_file_names:
        steps.append((_ids_in_file_name, loosely_spelled))
    for trial_spellings, table_spelling in steps:
        if len(matches) == len(in_trials):
            break
        spelled: dict[str, list[str]] = {}
        for name in in_table:
            spelled.setdefault(table_spelling(name), []).append(name)
        options = {
            name: [found for form in trial_spellings(name) for found in spelled.get(form, [])]
            for name in in_trials
        }
        times_matched = Counter(found for names in options.values() for found in names)
        for name, found in options.items():
            if name not in matches and len(found) == 1 and times_matched[found[0]] == 1:
                matches[name] = found[0]
    return matches


def _plain(name: str) -> str:
    """An id without its case, the prefix that BIDS gives it, or a file's extension."""
    return _PREFIX_OR_EXTENSION.sub("", fold(name))


def loosely_spelled(name: str) -> str:
    """An id without case or needless zeros: 007 and 7.0 become 7, and P01 becomes p1."""
    number = _WHOLE_NUMBER.fullmatch(_plain(name))
    return number[1] if number else _LEADING_ZEROS.sub("", _plain(name))


def _ids_in_file_name(name: str) -> set[str]:
    """What may be the id in a name such as p07_flanker_2024-05-01: a beginning, or one word."""
    name = _plain(name.rpartition("/")[2])
    words = list(_WORD.finditer(name))
    forms = {name[: word.end()] for word in words}
    forms |= {word[0] for word in words if not word[0].isdigit()}
    # Only the first number can be the id, since later ones are dates and sessions.
    forms |= set(re.findall(r"\d+", name)[:1])
    return {loosely_spelled(form) for form in forms}
