"""Finding the header among the first rows of a table."""

from collections import Counter
from collections.abc import Sequence

from ezdiffusion.data.values import MISSING, NUMBER

SEARCHED_ROWS = 100


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Which row names the columns, or None if none does.

    A header's cells are words that differ from each other and from the cells below them. A word
    above a numeric column counts double. A title row scores low because it has few such cells,
    and a row of data because it holds numbers.
    """
    cells = [
        {i: text for i, cell in enumerate(row) if (text := cell.strip()).casefold() not in MISSING}
        for row in rows
    ]
    numeric = [{i for i, text in row.items() if NUMBER.fullmatch(text)} for row in cells]
    distinct_rows = {tuple(row.items()) for row in cells}  # pasted files repeat their header
    seen = Counter(cell for row in distinct_rows for cell in row)
    number_columns = set().union(*numeric[len(rows) // 2 :])

    def names(row: int) -> dict[str, int]:
        filled = cells[row].items()
        return {text: i for i, text in filled if i not in numeric[row] and seen[i, text] == 1}

    def score(row: int) -> int:
        found = names(row)
        return len(found) + len(number_columns & set(found.values())) - len(numeric[row])

    best = max(range(len(rows)), key=score)
    named = len(number_columns & (cells[best].keys() - numeric[best]))
    return best if named >= len(numeric[best]) and 2 * named >= len(number_columns) else None
