"""Column options: a column's name, or an SQL expression over columns.

Files are read as text, so that `007` stays `007`. Each column in an expression is given the
type that suits the way it is used: `id = 7` compares numbers, and `id = '007'` compares text.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.data.values import (
    BOOLEANS,
    MISSING,
    NUMBER,
    TRUTHS,
    Labels,
    fold,
    meaning,
    numbers,
)
from ezdiffusion.reading.expressions import chains, sql
from ezdiffusion.reading.expressions.needs import Need, need_of, token_at
from ezdiffusion.reading.expressions.sql import EQUALITY, ORDER, Token, literal, quote, text_literal
from ezdiffusion.reading.rows import Rows

# For these options, thousands marks (the comma in 1,234) are not removed here. Ids and keys are
# labels, not numbers, and the marks in RTs are interpreted later, together with the RT unit.
KEEP_MARKS = [Option(name) for name in ("rt", "subject", "correct", "response", "stimulus")]
NEITHER = 2  # marks a cell that is not true, false or empty


@dataclass
class Expression:
    """The value of one option, ready to be evaluated on rows.

    Attributes:
        source: The column's name, or the expression.
        option: How messages name its origin: an option, or else a few words.
        needed: The rows on which a value of the wrong kind is an error; None for all.
        warnings: The list to which warnings about this expression are added.
        not_numbers: For each column that it has used as numbers, the rows that held text.
    """

    source: str
    option: Option | str
    needed: Mask | None = None
    warnings: list[Message] = field(default_factory=list)
    not_numbers: dict[str, Mask] = field(default_factory=dict)

    def columns(self, rows: Rows) -> list[str]:
        return [self.source] if self.source in rows.frame.columns else sql.names_in(self.source)

    def evaluate(self, rows: Rows) -> pl.Series:
        tokens = sql.tokenize(self.source)
        if self.source in rows.frame.columns:
            return self._column(rows, self.source)
        if all(token.kind == "column" for token in tokens):
            return self._column(rows, tokens[0].value if len(tokens) == 1 else self.source)
        if reason := sql.refusal(tokens):
            raise self._invalid(reason)
        if any({x.value, y.value} <= ORDER for x, y in zip(tokens, tokens[2:], strict=False)):
            raise InputError(
                "chained_comparison",
                "{option} cannot chain comparisons. Write: x BETWEEN 1 AND 2.",
                option=self.option,
            )
        words, columns = self._with_typed_columns(rows, tokens)
        query = chains.shallow(words)
        if query.depth > chains.MOST_DEPTH:
            raise self._invalid(
                Message(
                    "too_deep",
                    "it has over {most} operations within each other",
                    most=chains.MOST_DEPTH,
                )
            )
        try:
            frame = pl.DataFrame(columns or [pl.Series(np.zeros(len(rows), bool))])
            return frame.with_columns(value=pl.sql_expr(f"({query.sql})"))["value"]
        except (pl.exceptions.SQLInterfaceError, pl.exceptions.SQLSyntaxError) as error:
            cause = Message("bad_syntax", "check its brackets, quotes, operators and arguments")
            raise self._invalid(cause) from error
        except pl.exceptions.PolarsError as error:
            cause = Message(
                "wrong_kind",
                "a value does not suit its use, such as text in place of a number, or a faulty "
                "pattern",
            )
            raise self._invalid(cause) from error

    def numbers(self, rows: Rows) -> Floats:
        return self._numbers(rows, self.evaluate(rows), self.source)

    def truths(self, rows: Rows) -> Array:
        """1 for true, 0 for false and −1 for missing."""
        return self._truths(rows, self.evaluate(rows), self.source)

    def _column(self, rows: Rows, name: str) -> pl.Series:
        column = rows.column(name, self.option)
        if self.option in KEEP_MARKS:
            return column
        return rows.without_thousands_marks(name, self.warnings)

    def _invalid(self, cause: Message) -> InputError:
        return InputError(
            "invalid_expression",
            "The value of {option} is not a column or a valid expression ({cause}): "
            "{source:.200}. Write SQL, such as: block > 1 AND phase = 'test'.",
            option=self.option,
            cause=cause,
            source=self.source,
        )

    def _among_needed(self, rows: Mask) -> Mask:
        return rows if self.needed is None else rows & self.needed

    def _numbers(self, rows: Rows, column: pl.Series, name: str) -> Floats:
        values, text = numbers(column)
        text = self._among_needed(text)
        if text.any():
            first = int(text.argmax())
            word = str(column[first]).strip()[:60]
            others = Message("rows_of_text", " ({n:,} rows hold text)", n=int(text.sum()))
            raise InputError(
                "not_a_number",
                "{place}: '{word}' in {column} is not a number{others}. Correct it, "
                "check {option}, or add {missing} if it marks an empty cell.",
                place=rows.place(first),
                word=word,
                column=name,
                others=others if text.sum() > 1 else "",
                option=self.option,
                missing=Setting(missing=word),
            )
        return values

    def _truths(self, rows: Rows, column: pl.Series, name: str) -> Array:
        if column.dtype == pl.Boolean:
            return column.cast(pl.Int8).fill_null(-1).to_numpy()
        labels = Labels.of(column).rename(meaning)
        truths = labels.convert(lambda word: TRUTHS.get(word, NEITHER), -1, np.int8)
        is_neither = self._among_needed(truths == NEITHER)
        if is_neither.any():
            first = int(is_neither.argmax())
            found = list(labels.counts(self.needed))
            usual = f"{quote(name)} = {literal(found[0])}"
            unusual = f"{quote(name)} = {literal(str(labels.values[labels.codes[first]]))}"
            raise InputError(
                "not_true_or_false",
                "{place}: '{word}' in {column} is neither true nor false. Its values are {found}. "
                "Say which value is true, as in {example}. If a value marks trials with no "
                "response, add {timeout}.",
                place=rows.place(first),
                word=str(column[first]),
                column=name,
                found=found,
                example=Setting({self.option.keyword: usual})
                if isinstance(self.option, Option)
                else usual,
                timeout=Setting(timeout=unusual),
            )
        return np.where(truths == NEITHER, np.int8(-1), truths)

    def _with_typed_columns(
        self, rows: Rows, tokens: list[Token]
    ) -> tuple[list[str], list[pl.Series]]:
        """The SQL's words, in which c0, c1 and so on stand for columns; and those columns.

        A column is converted once for each type, however many terms name it.
        """

        @cache
        def words_in(name: str) -> dict[str, int]:
            return Labels.of(rows.frame[name]).rename(_word).counts()

        words = [token.value for token in tokens]
        columns: dict[tuple[str, Need, frozenset[str]], pl.Series] = {}
        for i, token in enumerate(tokens):
            if token.kind != "column":
                continue
            may_be_value = token_at(tokens, i - 1).value in EQUALITY
            self._require_column(rows, token.value, may_be_value)
            need, literals = need_of(tokens, i)
            asked = set()
            for at in literals:
                word = _word(tokens[at].value[1:-1].replace("''", "'"))
                asked.add(word)
                words[at] = text_literal(word)
            if absent := [x for x in asked if x and x not in words_in(token.value)]:
                self.warnings.append(
                    Message(
                        "value_never_occurs",
                        "{option} looks for '{word}' in {column}, which never holds it. "
                        "Its values are {found}.",
                        option=self.option,
                        word=min(absent),
                        column=token.value,
                        found=list(words_in(token.value)),
                    )
                )
            # A word such as NA means an empty cell, unless the expression asks for it.
            use = token.value, need, frozenset(asked & MISSING)
            if use not in columns:
                columns[use] = self._typed(rows, *use).alias(f"c{len(columns)}")
            words[i] = columns[use].name
        return words, list(columns.values())

    def _require_column(self, rows: Rows, name: str, may_be_value: bool) -> None:
        try:
            rows.column(name, self.option)
        except InputError as error:
            if may_be_value:
                raise InputError(
                    "no_column",
                    "{cause} If it is a value, write it as '{name}'.",
                    cause=error.message,
                    name=name,
                ) from None
            raise

    def _typed(self, rows: Rows, name: str, need: Need, asked: frozenset[str]) -> pl.Series:
        column = rows.frame[name]
        if need in (Need.NUMBER, Need.EQUAL_TO_NUMBER, Need.ANY):
            column = self._column(rows, name)
        if need is Need.TRUTH:
            return pl.Series(self._truths(rows, column, name)).replace(-1, None) == 1
        if need is Need.NUMBER:
            return pl.Series(self._operand_numbers(rows, column, name), nan_to_null=True)
        # Ids and conditions keep their spelling.
        if need is Need.ANY and self.option not in (Option("subject"), Option("by")):
            values, text = numbers(column)
            if not self._among_needed(text).any():
                return pl.Series(values, nan_to_null=True)
        return _typed_labels(Labels.of(column), need, asked)

    def _operand_numbers(self, rows: Rows, column: pl.Series, name: str) -> Floats:
        """Numbers to calculate with. Text is an error among RTs, or if there is only text."""
        if self.option == Option("rt"):
            return self._numbers(rows, column, name)
        values, text = numbers(column)
        if text.any():
            if np.isnan(values).all():
                return self._numbers(rows, column, name)
            self.not_numbers[name] = text
        return values


def _typed_labels(labels: Labels, need: Need, asked: frozenset[str]) -> pl.Series:
    if need is Need.EQUAL_TO_COLUMN:
        return labels.meanings().series()
    if need is Need.EQUAL_TO_NUMBER:  # text becomes infinity: unequal to any number, not missing
        values = labels.meanings().convert(
            lambda x: float(x) if NUMBER.fullmatch(x) else np.inf, np.nan
        )
        return pl.Series(values, nan_to_null=True)
    labels = labels.without_missing(keep=asked)
    if need is Need.EQUAL_TO_TEXT:
        return labels.rename(_word).series()
    if need is Need.ANY and all(fold(x) in BOOLEANS for x in labels.values if x):
        return labels.rename(meaning).series() == "1"
    return labels.series()


def _word(text: str) -> str:
    """Text for comparing with text: in any letter case, but `007` is not `7`."""
    return fold(text) if NUMBER.fullmatch(text) else meaning(text) or fold(text)
