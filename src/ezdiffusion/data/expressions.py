"""Column options: a column's name, or an SQL expression over columns.

Files are read as text, so that `007` stays `007`. Each column in an expression is given the
type that its neighbours call for: `id = 7` compares numbers, and `id = '007'` compares text.
"""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Mask
from ezdiffusion.base.errors import InputError, listing
from ezdiffusion.data.rows import Rows
from ezdiffusion.data.values import (
    BOOLEANS,
    NUMBER,
    TRUTHS,
    Labels,
    fold,
    is_missing_label,
    meaning,
    numbers,
)

MAX_TOKENS = 5_000
TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*')
      | (?P<quoted>"(?:[^"]|"")+"|`[^`]+`)
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w))
      | (?P<word>\w[\w.]*(?:\[\w+\])?)
      | (?P<mark><>|<=|>=|!=|==|\|\||::|\S)""",
    re.VERBOSE,
)
LOGIC = {"", "AND", "OR", "NOT", "WHEN", "XOR"}
PATTERNS = {"LIKE", "ILIKE", "REGEXP", "RLIKE", "~", "||"}
KEYWORDS = LOGIC | PATTERNS | {"IN", "IS", "NULL", "TRUE", "FALSE", "BETWEEN", "DISTINCT", "FROM"}
KEYWORDS |= {"CASE", "THEN", "ELSE", "END", "AS", "FOR"}
EQUALITY = {"=", "==", "!=", "<>"}
ORDER = {"<", ">", "<=", ">="}
ARITHMETIC = ORDER | {"+", "-", "*", "/", "%", "BETWEEN"}
TEXT_FUNCTIONS = re.compile(
    r"CONCAT.*|LEFT|RIGHT|LOWER|UPPER|LENGTH|[LR]?TRIM|REPLACE|REGEXP.*|SPLIT_PART|SUBSTR.*"
    r"|STRPOS|POSITION|(STARTS|ENDS)_WITH"
)


@dataclass
class Token:
    kind: str  # text, number, column or mark
    value: str


def quote(name: str) -> str:
    """A column's name as an expression would write it."""
    if re.fullmatch(r"[^\W\d][\w.]*", name) and name.upper() not in KEYWORDS:
        return name
    return '"' + name.replace('"', '""') + '"'


def _tokens(source: str) -> list[Token]:
    tokens: list[Token] = []
    for match in TOKEN.finditer(source.replace("‘", "'").replace("’", "'")):
        kind, word = str(match.lastgroup), match[0]
        if kind == "quoted":
            kind, word = "column", word[1:-1].replace('""', '"')
        elif kind == "word":
            called = source[match.end() :].lstrip().startswith("(")
            type_name = bool(tokens) and tokens[-1].value in ("AS", "::")
            is_sql = called or type_name or word.upper() in KEYWORDS
            kind, word = ("mark", word.upper()) if is_sql else ("column", word)
        tokens.append(Token(kind, word))
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"An expression has over {MAX_TOKENS:,} parts. Make it a column instead.")
    return tokens


def names_in(source: str) -> list[str]:
    """The columns of an expression."""
    return list(dict.fromkeys(token.value for token in _tokens(source) if token.kind == "column"))


def compared_columns(source: str) -> list[str]:
    """The two columns of `a = b`; nothing for any other expression."""
    tokens = _tokens(source)
    plain = [token.kind for token in tokens] == ["column", "mark", "column"]
    return names_in(source) if plain and tokens[1].value in ("=", "==") else []


@dataclass
class Expression:
    """The value of one option, ready to be evaluated on rows.

    Attributes:
        needed: The rows on which a value of the wrong kind is an error; None for all.
        warnings: Where to add its own.
    """

    source: str
    option: str
    needed: Mask | None = None
    warnings: list[str] = field(default_factory=list)

    def columns(self, rows: Rows) -> list[str]:
        return [self.source] if self.source in rows.frame.columns else names_in(self.source)

    def evaluate(self, rows: Rows) -> pl.Series:
        tokens = _tokens(self.source)
        if self.source in rows.frame.columns or all(token.kind == "column" for token in tokens):
            return rows.column(tokens[0].value if len(tokens) == 1 else self.source, self.option)
        padded = [Token("mark", "")] * 3 + tokens + [Token("mark", "")] * 4
        if any({x.value, y.value} <= ORDER for x, y in zip(tokens, tokens[2:], strict=False)):
            raise InputError(f"{self.option} cannot chain comparisons. Write: x BETWEEN 1 AND 2.")
        typed = []
        for i, token in enumerate(padded):
            if token.kind == "column":
                typed.append(self._typed(rows, padded, i).alias(f"c{i}"))
        sql = " ".join(f"c{i}" if x.kind == "column" else x.value for i, x in enumerate(padded))
        try:
            frame = pl.DataFrame(typed or [pl.Series(np.zeros(len(rows), bool))])
            return frame.with_columns(value=pl.sql_expr(f"({sql})"))["value"]
        except pl.exceptions.PolarsError as error:
            cause = re.sub(r"\bc\d+\b", "a column", str(error).splitlines()[0])
            raise InputError(
                f'{self.option} "{self.source}" is not a column or a valid expression ({cause}). '
                "Write SQL, such as: block > 1 AND phase = 'test'."
            ) from error

    def numbers(self, rows: Rows) -> Floats:
        return self._numbers(rows, self.evaluate(rows), self.source)

    def truths(self, rows: Rows) -> Array:
        """1 for true, 0 for false and −1 for missing."""
        return self._truths(rows, self.evaluate(rows), self.source)

    def _among_needed(self, rows: Mask) -> Mask:
        return rows if self.needed is None else rows & self.needed

    def _numbers(self, rows: Rows, column: pl.Series, name: str) -> Floats:
        values, text = numbers(column)
        if (text := self._among_needed(text)).any():
            first = int(text.argmax())
            word = str(column[first]).strip()
            others = f" ({int(text.sum()):,} rows hold text)" if text.sum() > 1 else ""
            raise InputError(
                f"{rows.place(first)}: '{word[:60]}' in {name} is not a number{others}. "
                "Correct it, "
                f'check {self.option}, or add --missing "{word[:60]}" if it marks an empty cell.'
            )
        return values

    def _truths(self, rows: Rows, column: pl.Series, name: str) -> Array:
        if column.dtype == pl.Boolean:
            return column.cast(pl.Int8).fill_null(-1).to_numpy()
        labels = Labels.of(column).rename(meaning)
        truths = labels.convert(lambda word: TRUTHS.get(word, 2), -1, np.int8)
        odd = self._among_needed(truths == 2)
        if odd.any():
            first, found = int(odd.argmax()), labels.counts(self.needed)
            usual = next(iter(found))
            raise InputError(
                f"{rows.place(first)}: '{column[first]}' in {name} is neither true nor false. Its "
                f"values are {listing(found)}. Say which value is true, as in {self.option} "
                f'"{quote(name)} = {literal(usual)}". If a value marks trials with no response, '
                f'add --timeout "{quote(name)} = '
                f'{literal(str(labels.values[labels.codes[first]]))}".'
            )
        return np.where(truths == 2, np.int8(-1), truths)

    def _typed(self, rows: Rows, tokens: list[Token], i: int) -> pl.Series:
        name = tokens[i].value
        if name not in rows.frame.columns and tokens[i - 1].value in EQUALITY:
            try:
                rows.column(name, self.option)
            except InputError as error:
                raise InputError(f"{error} If it is a value, write it as '{name}'.") from None
        column = rows.column(name, self.option)
        need, literals = _need(tokens, i)
        if need == "truth":
            return pl.Series(self._truths(rows, column, name)).replace(-1, None) == 1
        if need == "number" and self.option == "--rt":
            return pl.Series(self._numbers(rows, column, name), nan_to_null=True)
        if need in ("number", "any"):
            values, text = numbers(column)
            if need == "number" and text.any() and np.isnan(values).all():
                self._numbers(rows, column, name)
            spelled = need == "any" and self.option in ("--subject", "--by")
            if need == "number" or not (self._among_needed(text).any() or spelled):
                return pl.Series(values, nan_to_null=True)
        return self._labels(Labels.of(column), name, need, literals)

    def _labels(self, labels: Labels, name: str, need: str, literals: list[Token]) -> pl.Series:
        if need in ("same", "code"):
            labels = labels.rename(meaning)
        if need == "code":  # text equals no number, but is not missing
            values = labels.convert(lambda x: float(x) if NUMBER.fullmatch(x) else np.inf, np.nan)
            return pl.Series(values, nan_to_null=True)
        if need == "word":
            asked = set()
            for token in literals:
                asked.add(word := _word(token.value[1:-1].replace("''", "'")))
                token.value = "'" + word.replace("'", "''") + "'"
            labels = labels.rename(
                lambda x: None if is_missing_label(x) and _word(x) not in asked else _word(x)
            )
            if absent := asked - {*labels.values, ""}:
                self.warnings.append(
                    f"{self.option} looks for '{min(absent)}' in {name}, which never holds it. "
                    f"Its values are {listing(labels.counts())}."
                )
            return labels.series()
        labels = labels.rename(lambda x: None if is_missing_label(x) else x)
        if need == "any" and all(fold(x) in BOOLEANS for x in labels.values if x):
            return labels.rename(meaning).series() == "1"
        return labels.series()


def literal(value: str) -> str:
    return value if NUMBER.fullmatch(value) else "'" + value.replace("'", "''") + "'"


def _word(text: str) -> str:
    """Text for comparing with text: in any letter case, but `007` is not `7`."""
    return fold(text) if NUMBER.fullmatch(text) else meaning(text) or fold(text)


def _need(tokens: list[Token], i: int) -> tuple[str, list[Token]]:
    """What the column at `i` must be for its place to make sense, and the text it is held against."""
    before = tokens[i - 1].value
    j = i + 2 if tokens[i + 1].value == "NOT" else i + 1
    after = tokens[j].value
    if {before, after} & PATTERNS:
        return "text", []
    if {before, after} & ARITHMETIC:
        return ("text" if tokens[j + 1].kind == "text" else "number"), []
    if after == "IS":
        return (
            "truth" if {"TRUE", "FALSE"} & {x.value for x in tokens[j + 1 : j + 3]} else "text"
        ), []
    others: list[Token] = []
    if after == "IN":
        end = next((k for k in range(j, len(tokens)) if tokens[k].value == ")"), j)
        others = [token for token in tokens[j + 2 : end] if token.value not in (",", "-")]
    elif after in EQUALITY or before in EQUALITY:
        step = 1 if after in EQUALITY else -1
        k = i + 2 * step + (tokens[i + 2 * step].value == "-")
        if tokens[k + step].value in ARITHMETIC:
            return "code", []
        others = [] if tokens[k + step].value in PATTERNS else [tokens[k]]
    if others and others[0].kind != "mark":
        needs = {"text": "word", "number": "code", "column": "same"}
        return needs[others[0].kind], [token for token in others if token.kind == "text"]
    if others and others[0].value in ("TRUE", "FALSE"):
        return "truth", []
    call = _enclosing_call(tokens, i)
    if TEXT_FUNCTIONS.fullmatch(call) or tokens[i + 2].value in ("VARCHAR", "TEXT", "STRING"):
        return "text", []
    opens = before in LOGIC or (before == "(" and call in LOGIC | {"(", "IF"})
    between = before == "AND" and tokens[i - 3].value == "BETWEEN"
    closes = after in LOGIC | {"THEN", ")"} or (after, call) == (",", "IF")
    return ("truth" if opens and closes and not between else "any"), []


def _enclosing_call(tokens: list[Token], i: int) -> str:
    depth = 0
    for k in range(i - 1, 0, -1):
        depth += {")": 1, "(": -1}.get(tokens[k].value, 0)
        if depth < 0:
            return tokens[k - 1].value
    return ""
