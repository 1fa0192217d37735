"""Formulas such as `~ group * load`. They only name columns, and are never run as code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Setting
from ezdiffusion.data.values import column_name

MAX_TERMS = 256
Term = tuple[str, ...]  # the columns of a main effect or an interaction
_TOKEN = re.compile(
    r"`(?P<backticked>[^`]+)`"
    r'|"(?P<quoted>[^"]+)"'
    r"|(?P<word>\w[\w.]*(?:\[\w+\])?)"
    r"|(?P<mark>\S)"
)


@dataclass(frozen=True)
class Formula:
    """What a parameter varies with.

    Attributes:
        terms: Main effects first, then interactions.
        intercept: Whether it has an intercept, which `0 +` or `- 1` removes.
        factors: Columns written as `C(x)`, whose numbers are only names of levels.
    """

    terms: tuple[Term, ...] = ()
    intercept: bool = True
    factors: frozenset[str] = frozenset()

    @property
    def columns(self) -> list[str]:
        """The columns that it names, each once."""
        return list(dict.fromkeys(column for term in self.terms for column in term))

    def without(self, columns: list[str]) -> "Formula":
        """The formula as it reads within one level of each of these columns."""
        terms = dict.fromkeys(tuple(x for x in term if x not in columns) for term in self.terms)
        return Formula(
            terms=tuple(sorted((term for term in terms if term), key=len)),
            intercept=self.intercept or () in terms,
            factors=self.factors - set(columns),
        )

    def __str__(self) -> str:
        terms = [
            ":".join(f"C({x})" if x in self.factors else x for x in term) for term in self.terms
        ]
        if not self.intercept:
            terms.insert(0, "0")
        return "~ " + (" + ".join(terms) or "1")


Rule = Formula | list[str]  # a list gives a value to each combination of those conditions


def parse_formula(text: str) -> Formula:
    """Read a formula, or raise an InputError that says how to write one."""
    return _Parser(text).formula()


class _Token(NamedTuple):
    """A piece of a formula: either a name, or a mark such as `+`."""

    name: str | None = None
    mark: str | None = None


class _Parser:
    """Reads a formula from left to right. Each step gives the terms that its part stands for.

    A sum is products joined by `+`. A product is interactions joined by `*`. An interaction is
    atoms joined by `:`. An atom is a name, `C(name)`, 0, 1, or a sum in parentheses.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [
            _Token(name=found["backticked"] or found["quoted"] or found["word"], mark=found["mark"])
            for found in _TOKEN.finditer(text)
        ]
        self.factors: set[str] = set()
        self.intercept = True

    def formula(self) -> Formula:
        if len(self.tokens) > MAX_TERMS or not self._take("~"):
            raise self._error()
        terms = [term for term in self._sum() if term]
        if self.tokens or not (terms or self.intercept):
            raise self._error()
        return Formula(tuple(sorted(terms, key=len)), self.intercept, frozenset(self.factors))

    def _sum(self) -> list[Term]:
        terms = self._product()
        while True:
            if self._take("+"):
                terms += self._product()
            elif self.tokens[:2] == [_Token(mark="-"), _Token(name="1")]:
                self.intercept = False
                del self.tokens[:2]
            else:
                return self._distinct(terms)

    def _product(self) -> list[Term]:
        terms = self._interaction()
        while self._take("*"):
            right = self._interaction()
            terms = self._distinct(terms + right + [x + y for x, y in product(terms, right)])
        return terms

    def _interaction(self) -> list[Term]:
        terms = self._atom()
        while self._take(":"):
            terms = self._distinct([x + y for x, y in product(terms, self._atom())])
        return terms

    def _atom(self) -> list[Term]:
        if self._take("("):
            return self._closed(self._sum())
        name = self.tokens.pop(0).name if self.tokens else None
        if name is None:
            raise self._error()
        if name == "0":
            self.intercept = False
        if name in ("0", "1"):
            return [()]  # a constant is the term with no columns
        if name in ("C", "factor") and self._take("("):
            terms = self._closed(self._atom())
            self.factors.update(*terms)
            return terms
        return [(column_name(name),)]

    def _closed(self, terms: list[Term]) -> list[Term]:
        """The terms, once the parenthesis that ends them has been read."""
        if not self._take(")"):
            raise self._error()
        return terms

    def _take(self, mark: str) -> bool:
        """Move past this mark if it comes next, and say whether it did."""
        if self.tokens and self.tokens[0].mark == mark:
            self.tokens.pop(0)
            return True
        return False

    def _distinct(self, terms: list[Term]) -> list[Term]:
        """The terms without repeats: `b:a` is `a:b`, and `a:a` is `a`."""
        distinct: dict[frozenset[str], Term] = {}
        for term in terms:
            distinct.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(distinct) > MAX_TERMS:
            raise InputError(
                "too_many_terms",
                "The formula '{text}' has over {most} terms. Simplify it.",
                text=self.text,
                most=MAX_TERMS,
            )
        return list(distinct.values())

    def _error(self) -> InputError:
        return InputError(
            "bad_formula",
            "Cannot read the formula '{text}'. Join column names with + * or :, as in "
            '"~ group * load"; C(x) makes a number a factor, and "~ 1" is one value for all. '
            "To transform a column, make it a condition: {example}.",
            text=self.text,
            example=Setting(by="LN(x) AS log_x"),
        )


def formulas_among(rules: Mapping[str, Rule]) -> dict[str, Formula]:
    return {name: rule for name, rule in rules.items() if isinstance(rule, Formula)}


def saturated(conditions: list[str]) -> list[Formula]:
    """Two formulas that give a value to each combination of the conditions.

    The first crosses them all. Nested conditions cannot be crossed, so the second has only their
    highest interaction.
    """
    all_terms: tuple[Term, ...] = ()
    for size in range(1, len(conditions) + 1):
        all_terms += tuple(combinations(conditions, size))
    highest_interaction = all_terms[-1:]
    factors = frozenset(conditions)
    return [Formula(terms, factors=factors) for terms in (all_terms, highest_interaction)]
