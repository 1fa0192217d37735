"""Phrases that the findings, the threats and the methods paragraph share."""

from itertools import combinations

from ezdiffusion.analysis.comparison import Comparison

Effects = dict[str, tuple[str, ...]]


def series(words: list[str], conjunction: str) -> str:
    """Join words as in a sentence: 'a, b and c', or 'a, b or c'."""
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} {conjunction} {last}"


def possible_effects(tests: Comparison, covariates: list[str]) -> Effects:
    """Map each possible name in the tests' `effect` column to its factors, any covariate first.

    That column joins the factors' names with colons. Splitting it at the colons would be unsafe,
    because a factor's own name may contain a colon.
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
