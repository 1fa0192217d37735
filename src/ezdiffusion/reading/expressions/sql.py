"""The SQL that column options may use: its tokens, and the lists of all that is allowed.

A recipe may come from anyone, and polars' SQL can open files and URLs. So an expression reaches
polars only if every part of it is a column, a literal, or on one of the lists here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.values import NUMBER, column_name

MOST_TOKENS = 5_000
_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*')
      | (?P<quoted>"(?:[^"]|"")+"|`[^`]+`|\[[^\[\]]+\])
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w))
      | (?P<word>\w[\w.]*(?:\[\w+\])?)
      | (?P<mark><>|<=|>=|!=|==|\|\||::|\S)""",
    re.VERBOSE,
)
_OPENING = re.compile(r"\s*\(")

LOGIC = {"AND", "OR", "NOT", "WHEN", "XOR"}
PATTERNS = {"LIKE", "ILIKE", "REGEXP", "RLIKE", "~", "||"}
EQUALITY = {"=", "==", "!=", "<>"}
ORDER = {"<", ">", "<=", ">="}
ARITHMETIC = ORDER | {"+", "-", "*", "/", "%", "BETWEEN"}
KEYWORDS = LOGIC | PATTERNS | {"IN", "IS", "NULL", "TRUE", "FALSE", "BETWEEN", "DISTINCT", "FROM"}
KEYWORDS |= {"CASE", "THEN", "ELSE", "END", "AS", "FOR"}
PUNCTUATION = {"(", ")", ",", "::", "&", "|"}

TEXT_FUNCTIONS = {
    *("CONCAT", "CONCAT_WS", "LEFT", "RIGHT", "SUBSTR", "SUBSTRING", "SPLIT_PART", "REVERSE"),
    *("LOWER", "UPPER", "INITCAP", "TRIM", "LTRIM", "RTRIM", "LPAD", "RPAD", "REPLACE"),
    *("LENGTH", "CHAR_LENGTH", "STRPOS", "POSITION", "STARTS_WITH", "ENDS_WITH"),
    *("REGEXP_LIKE", "REGEXP_REPLACE", "REGEXP_EXTRACT"),
}
FUNCTIONS = TEXT_FUNCTIONS | {
    *("COALESCE", "IF", "IFNULL", "NULLIF", "GREATEST", "LEAST", "CAST", "TRY_CAST"),
    *("ABS", "SIGN", "ROUND", "FLOOR", "CEIL", "CEILING", "TRUNC", "DIV", "MOD"),
    *("EXP", "LN", "LOG", "LOG2", "LOG10", "LOG1P", "POW", "POWER", "SQRT", "CBRT"),
    *("PI", "DEGREES", "RADIANS", "SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN", "ATAN2"),
    *("SIND", "COSD", "TAND"),
    *("AVG", "MEDIAN", "MIN", "MAX", "SUM", "COUNT", "STDDEV", "VARIANCE", "QUANTILE_CONT"),
}
TEXT_TYPES = {"VARCHAR", "TEXT", "STRING", "CHAR"}
TYPES = TEXT_TYPES | {"INT", "INTEGER", "SMALLINT", "BIGINT", "BOOL", "BOOLEAN"}
TYPES |= {"FLOAT", "DOUBLE", "REAL", "NUMERIC", "DECIMAL"}
_ALLOWED = KEYWORDS | EQUALITY | ARITHMETIC | PUNCTUATION | FUNCTIONS | TYPES


@dataclass
class Token:
    """A part of an expression.

    Attributes:
        kind: "text", "number", "column", or "mark" for a keyword, function, operator or bracket.
        within: What stands before the innermost bracket around it, such as a function's name.
    """

    kind: str
    value: str
    within: str = ""


def tokenize(source: str) -> list[Token]:
    tokens: list[Token] = []
    calls = [""]
    for kind, value in _parts(source.replace("‘", "'").replace("’", "'")):
        if len(tokens) == MOST_TOKENS:
            raise InputError(
                "expression_too_long",
                "An expression has over {most:,} parts. Make it a column.",
                most=MOST_TOKENS,
            )
        if (kind, value) == ("mark", ")") and len(calls) > 1:
            calls.pop()
        tokens.append(Token(kind, value, calls[-1]))
        if (kind, value) == ("mark", "("):
            calls.append(tokens[-2].value if len(tokens) > 1 else "")
    return tokens


def _parts(source: str) -> Iterator[tuple[str, str]]:
    names_a_type = False
    for match in _TOKEN.finditer(source):
        kind = str(match.lastgroup)
        value = match[0]
        if kind == "quoted":
            kind = "column"
            value = column_name(value[1:-1].replace('""', '"'))
        elif kind == "word":
            is_called = _OPENING.match(source, match.end())
            if is_called or names_a_type or value.upper() in KEYWORDS:
                kind = "mark"
                value = value.upper()
            else:
                kind = "column"
        names_a_type = kind == "mark" and value in ("AS", "::")
        yield kind, value


def refusal(tokens: list[Token]) -> Message | None:
    """Why an expression may not be run, or None if it may."""
    values = ["", *(token.value if token.kind == "mark" else token.kind for token in tokens), ""]
    for token, before, after in zip(tokens, values, values[2:], strict=False):
        if token.kind != "mark":
            continue
        if token.value not in _ALLOWED:
            if after == "(" and token.value.isidentifier():
                return Message(
                    "unknown_function",
                    "{name} is not among the functions that it may use",
                    name=token.value,
                )
            return Message("forbidden_word", "it cannot hold {word}", word=token.value)
        # Anywhere else, FROM would start a query.
        in_substring = token.within in ("SUBSTR", "SUBSTRING") and before != "("
        if token.value == "FROM" and before != "DISTINCT" and not in_substring:
            return Message("forbidden_query", "it cannot hold a query")
    return None


def names_in(source: str) -> list[str]:
    """The columns of an expression."""
    return list(dict.fromkeys(token.value for token in tokenize(source) if token.kind == "column"))


def tested_for_gaps(source: str) -> list[str]:
    """The columns that an expression tests with IS, or passes to COALESCE or IFNULL."""
    tokens = tokenize(source)
    following = [*(token.value for token in tokens[1:]), ""]
    return [
        token.value
        for token, after in zip(tokens, following, strict=False)
        if token.kind == "column" and (after == "IS" or token.within in ("COALESCE", "IFNULL"))
    ]


def compared_columns(source: str) -> list[str]:
    """The two columns of `a = b`; nothing for any other expression."""
    tokens = tokenize(source)
    plain = [token.kind for token in tokens] == ["column", "mark", "column"]
    return names_in(source) if plain and tokens[1].value in ("=", "==") else []


def quote(name: str) -> str:
    """A column's name as an expression would write it."""
    if re.fullmatch(r"[^\W\d][\w.]*(\[\w+\])?", name) and name.upper() not in KEYWORDS:
        return name
    if not re.search(r'[\[\]"]', name):
        return f"[{name}]"  # Unlike double quotes, brackets pass through every shell.
    return '"' + name.replace('"', '""') + '"'


def literal(value: str) -> str:
    """A cell's value as an expression would write it."""
    return value if NUMBER.fullmatch(value) else text_literal(value)


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
