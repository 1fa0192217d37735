"""Limiting how deeply the operations of an expression are nested.

The time that polars takes grows with the cube of that depth, and a very deep expression crashes it.
Long chains of OR and AND are common, as in a list of subjects to leave out. They are bracketed
in halves, as in (a OR b) OR (c OR d), which keeps their meaning. An expression that is still
deeper than MOST_DEPTH is refused.
"""

from typing import NamedTuple

from ezdiffusion.reading.expressions.sql import ARITHMETIC, EQUALITY, PATTERNS

MOST_DEPTH = 60
_OPERATORS = ARITHMETIC | EQUALITY | PATTERNS | {"NOT", "XOR", "IS", "IN", "::", "&", "|"}
_SEPARATORS = {",", "WHEN", "THEN", "ELSE", "AS"}


class Piece(NamedTuple):
    """Some SQL, and how deeply its operations are nested."""

    sql: str
    depth: int = 0


def shallow(words: list[str]) -> Piece:
    """The words of an expression, put together as SQL."""
    open_brackets: list[list[Piece]] = [[]]
    for word in words:
        if word in ("(", "CASE"):
            open_brackets.append([Piece(word)])
        elif word in (")", "END") and len(open_brackets) > 1:
            opening, *inside = open_brackets.pop()
            content = _with_separators(inside)
            open_brackets[-1].append(
                Piece(f"{opening.sql} {content.sql} {word}", content.depth + 1)
            )
        else:
            open_brackets[-1].append(Piece(word))
    # A bracket that was left open is passed on, and polars reports it as a syntax error.
    return _with_separators([piece for pieces in open_brackets for piece in pieces])


def _with_separators(pieces: list[Piece]) -> Piece:
    parts = []
    current: list[Piece] = []
    for piece in pieces:
        if piece.sql in _SEPARATORS:
            parts += [_alternatives(current), piece]
            current = []
        else:
            current.append(piece)
    return _in_sequence([*parts, _alternatives(current)])


def _alternatives(pieces: list[Piece]) -> Piece:
    """Split at each OR and then at each AND (except BETWEEN's), and bracket the terms in halves."""
    terms: list[list[list[Piece]]] = [[[]]]
    in_between = False
    for piece in pieces:
        if piece.sql == "OR":
            terms.append([[]])
        elif piece.sql == "AND" and not in_between:
            terms[-1].append([])
        else:
            terms[-1][-1].append(piece)
            if piece.sql in ("BETWEEN", "AND"):
                in_between = piece.sql == "BETWEEN"
    return _in_halves([_in_halves(list(map(_in_sequence, term)), "AND") for term in terms], "OR")


def _in_halves(terms: list[Piece], operator: str) -> Piece:
    if len(terms) == 1:
        return terms[0]
    middle = len(terms) // 2
    left = _in_halves(terms[:middle], operator)
    right = _in_halves(terms[middle:], operator)
    return Piece(f"({left.sql} {operator} {right.sql})", max(left.depth, right.depth) + 1)


def _in_sequence(pieces: list[Piece]) -> Piece:
    deepest = max((piece.depth for piece in pieces), default=0)
    operators = sum(piece.sql in _OPERATORS for piece in pieces)
    return Piece(" ".join(piece.sql for piece in pieces), deepest + operators)
