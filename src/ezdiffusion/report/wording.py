"""Phrases that the findings, the threats and the methods paragraph share."""

from itertools import combinations

from ezdiffusion.analysis.comparison import Comparison

Effects = dict[str, tuple[str, ...]]


def series(words: list[str], conjunction: str) -> str:
    """'a, b and c', or 'a, b or c'."""
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} {conjunction} {last}"


def possible_effects(tests: Comparison, covariates: list[str]) -> Effects:
    """The factors behind each name that the `effect` column can hold. A covariate comes first.

    That column joins factors by colons. It cannot be split again, as a name may hold a colon too.
    """
    factors = list(tests.levels)
    effects: list[tuple[str, ...]] = []
    for size in range(len(factors), 0, -1):
        effects += combinations(factors, size)
    for covariate in covariates:
        effects += [(covariate, *factors), (covariate,)]
    return {":".join(effect): effect for effect in effects}


def effect_name(factors: tuple[str, ...]) -> str:
    return " × ".join(factors)
