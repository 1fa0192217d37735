"""Formulas such as `~ group * load`. They name columns, and nothing in them is ever run."""

import re
from dataclasses import dataclass
from itertools import product

from ezdiffusion.base.errors import InputError
from ezdiffusion.data.values import column_name

MAX_TERMS = 256
Term = tuple[str, ...]  # the columns of a main effect or an interaction
_TOKEN = re.compile(r'`([^`]+)`|"([^"]+)"|(\w[\w.]*(?:\[\w+\])?)|(\S)')


@dataclass(frozen=True)
class Formula:
    """What a parameter varies with.

    Attributes:
        terms: Main effects first, then interactions.
        factors: Columns written as `C(x)`, whose numbers are only names of levels.
    """

    terms: tuple[Term, ...] = ()
    intercept: bool = True
    factors: frozenset[str] = frozenset()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for term in self.terms for column in term))

    def __str__(self) -> str:
        terms = [
            ":".join(f"C({x})" if x in self.factors else x for x in term) for term in self.terms
        ]
        return "~ " + (" + ".join(terms if self.intercept else ["0", *terms]) or "1")


Rule = Formula | list[str]  # a list gives a value to each combination of those conditions


def parse_formula(text: str) -> Formula:
    return _Parser(text).formula()


class _Parser:
    """sum := product (+ product)*;  product := join (* join)*;  join := atom (: atom)*"""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [(x[1] or x[2] or x[3], x[4]) for x in _TOKEN.finditer(text)][::-1]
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
            elif self.tokens[-2:] == [("1", None), (None, "-")]:
                self.intercept = False
                del self.tokens[-2:]
            else:
                return self._distinct(terms)

    def _product(self) -> list[Term]:
        terms = self._join()
        while self._take("*"):
            right = self._join()
            terms = self._distinct(terms + right + [x + y for x, y in product(terms, right)])
        return terms

    def _join(self) -> list[Term]:
        terms = self._atom()
        while self._take(":"):
            terms = self._distinct([x + y for x, y in product(terms, self._atom())])
        return terms

    def _atom(self) -> list[Term]:
        if self._take("("):
            return self._closed(self._sum())
        name = self.tokens.pop()[0] if self.tokens else None
        if name is None:
            raise self._error()
        if name in ("0", "1"):
            self.intercept &= name == "1"
            return [()]
        if name in ("C", "factor") and self._take("("):
            terms = self._closed(self._atom())
            self.factors.update(*terms)
            return terms
        return [(column_name(name),)]

    def _closed(self, terms: list[Term]) -> list[Term]:
        if not self._take(")"):
            raise self._error()
        return terms

    def _take(self, mark: str) -> bool:
        found = bool(self.tokens) and self.tokens[-1][1] == mark
        if found:
            self.tokens.pop()
        return found

    def _distinct(self, terms: list[Term]) -> list[Term]:
        distinct: dict[frozenset[str], Term] = {}
        for term in terms:
            distinct.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(distinct) > MAX_TERMS:
            raise InputError(f"The formula '{self.text}' has over {MAX_TERMS} terms. Simplify it.")
        return list(distinct.values())

    def _error(self) -> InputError:
        return InputError(
            f"Cannot read the formula '{self.text}'. Join column names with + * or :, as in "
            '"~ group * load"; C(x) makes a number a factor, and "~ 1" is one value for all. '
            'To transform a column, make it a condition: --by "LN(x) AS log_x".'
        )
