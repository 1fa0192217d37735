"""The type that a column needs in an expression, judged from the tokens around it."""

from enum import Enum, auto

from ezdiffusion.reading.expressions import sql
from ezdiffusion.reading.expressions.sql import ARITHMETIC, EQUALITY, PATTERNS, Token

EDGE = Token("mark", "")  # what lies beyond either end of an expression
_LOGIC = sql.LOGIC | {EDGE.value}
_EQUALITY_TESTS = [x.split() for x in (*EQUALITY, "IS DISTINCT FROM", "IS NOT DISTINCT FROM")]


class Need(Enum):
    """How a column's cells must be read."""

    NUMBER = auto()  # age > 18
    TEXT = auto()  # name LIKE 'a%'
    TRUTH = auto()  # NOT practice
    EQUAL_TO_TEXT = auto()  # phase = 'test'
    EQUAL_TO_NUMBER = auto()  # block = 1
    EQUAL_TO_COLUMN = auto()  # response = stimulus
    ANY = auto()  # COALESCE(a, b)


def token_at(tokens: list[Token], position: int) -> Token:
    return tokens[position] if 0 <= position < len(tokens) else EDGE


def need_of(tokens: list[Token], i: int) -> tuple[Need, list[int]]:
    """What the column at `i` needs, and the positions of any texts that it is compared with."""
    if need := _by_operator(tokens, i):
        return need, []
    others = _compared_with(tokens, i)
    need = _by_comparison(tokens, others) or _by_surroundings(tokens, i)
    if need is Need.EQUAL_TO_TEXT:
        return need, [k for k in others if token_at(tokens, k).kind == "text"]
    return need, []


def _operator_after(tokens: list[Token], i: int) -> int:
    """The position of the operator that follows a column, past the NOT of NOT IN or NOT LIKE."""
    return i + 2 if token_at(tokens, i + 1).value == "NOT" else i + 1


def _by_operator(tokens: list[Token], i: int) -> Need | None:
    """The type that the column needs if it is next to LIKE or the like, arithmetic, or IS."""
    at = _operator_after(tokens, i)
    after = token_at(tokens, at).value
    neighbours = {token_at(tokens, i - 1).value, after}
    if neighbours & PATTERNS:
        return Need.TEXT
    if neighbours & ARITHMETIC:
        return Need.TEXT if token_at(tokens, at + 1).kind == "text" else Need.NUMBER
    tested = {token.value for token in tokens[at + 1 : at + 3]}
    if after == "IS" and "DISTINCT" not in tested:
        return Need.TRUTH if tested & {"TRUE", "FALSE"} else Need.TEXT
    return None


def _compared_with(tokens: list[Token], i: int) -> list[int]:
    """The positions of the values to which the column at `i` is tested for equality."""
    at = _operator_after(tokens, i)
    if token_at(tokens, at).value == "IN":
        end = next((k for k in range(at, len(tokens)) if tokens[k].value == ")"), at)
        return [k for k in range(at + 2, end) if tokens[k].value not in (",", "-")]
    for test in _EQUALITY_TESTS:
        if _stands_at(tokens, i + 1, test):
            other = i + 1 + len(test)
            if token_at(tokens, other).value == "-":  # the sign of a negative number
                other += 1
            return _operand(tokens, other, beyond=other + 1)
    for test in _EQUALITY_TESTS:
        if _stands_at(tokens, i - len(test), test):
            other = i - len(test) - 1
            return _operand(tokens, other, beyond=other - 1)
    return []


def _stands_at(tokens: list[Token], start: int, words: list[str]) -> bool:
    return all(token_at(tokens, k).value == word for k, word in enumerate(words, start))


def _operand(tokens: list[Token], at: int, beyond: int) -> list[int]:
    """The position of an equation's other side, or of its operator if that side is calculated."""
    operator = token_at(tokens, beyond).value
    if operator in PATTERNS:
        return []
    return [beyond] if operator in ARITHMETIC else [at]


def _by_comparison(tokens: list[Token], others: list[int]) -> Need | None:
    other = token_at(tokens, others[0]) if others else EDGE
    if other.kind == "text":
        return Need.EQUAL_TO_TEXT
    if other.kind == "column":
        return Need.EQUAL_TO_COLUMN
    if other.kind == "number" or other.value in ARITHMETIC:
        return Need.EQUAL_TO_NUMBER
    return Need.TRUTH if other.value in ("TRUE", "FALSE") else None


def _by_surroundings(tokens: list[Token], i: int) -> Need:
    """The type for a column that is a function's argument, is cast, or is a test by itself."""
    call = tokens[i].within
    if call in sql.TEXT_FUNCTIONS or token_at(tokens, i + 2).value in sql.TEXT_TYPES:
        return Need.TEXT
    before = token_at(tokens, i - 1).value
    after = token_at(tokens, _operator_after(tokens, i)).value
    opens_test = before in _LOGIC or (before == "(" and call in _LOGIC | {"(", "IF"})
    closes_test = after in _LOGIC | {"THEN", ")"} or (after == "," and call == "IF")
    is_upper_limit = before == "AND" and token_at(tokens, i - 3).value == "BETWEEN"
    return Need.TRUTH if opens_test and closes_test and not is_upper_limit else Need.ANY
