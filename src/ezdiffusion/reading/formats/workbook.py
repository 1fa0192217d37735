"""Excel and OpenDocument workbooks: every sheet that holds a table."""

import fastexcel

from ezdiffusion.reading.formats.frames import from_own_table
from ezdiffusion.reading.formats.header import SEARCHED_ROWS, find_header
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.formats.sizes import check_archive


def read_workbook(data: bytes) -> list[Sheet]:
    check_archive(data)
    workbook = fastexcel.read_excel(data)
    sheets = []
    for title in workbook.sheet_names:
        top = workbook.load_sheet(
            title, header_row=None, skip_rows=0, n_rows=SEARCHED_ROWS, dtypes="string"
        ).to_polars()
        if top.is_empty():
            continue
        rows = top.fill_null("").rows()
        header = find_header(rows)
        skipped = 0 if header is None else header + 1
        # Reading as text would round the numbers. The types are taken from every row, since text
        # that comes late in a column of numbers would otherwise be lost.
        body = workbook.load_sheet(
            title, header_row=None, skip_rows=skipped, schema_sample_rows=None
        )
        sheet = from_own_table(body.to_polars())
        sheet.names = [""] * top.width if header is None else list(rows[header])
        sheet.first_row = skipped + 1
        sheet.title = title
        sheets.append(sheet)
    return sheets
