"""A packed file that is past the limit is refused before it fills the memory."""

import gzip
import struct
import tracemalloc
import zipfile

import polars as pl
import pytest
from helpers import study

import ezdiffusion as ezd

MEGABYTE = 1 << 20


def peak_while_refusing(path):
    read = ezd.read  # importing it is not part of the measure
    tracemalloc.start()
    try:
        with pytest.raises(ezd.InputError, match=f"{path.name}: it is over 2 GB when unpacked"):
            read(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_gzip_of_many_members_whose_last_is_small(tmp_path):
    member = gzip.compress(b"0.5,1\n" * MEGABYTE)
    (path := tmp_path / "large.csv.gz").write_bytes(member * 700 + gzip.compress(b"0.5,1\n"))
    assert peak_while_refusing(path) < 200 * MEGABYTE


def test_gzip_that_packs_unusually_well_is_read_whole(tmp_path):
    table = study().with_columns(note=pl.lit("x" * 100_000))
    text = table.write_csv().encode()
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(text[:99]) + gzip.compress(text[99:]))
    assert ezd.read(path).frame.equals(ezd.read(table).frame)


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_workbook(tmp_path, kind):
    with zipfile.ZipFile(path := tmp_path / f"large.{kind}", "w") as archive:
        for name in ("sheet1.xml", "sheet2.xml"):
            archive.writestr(name, "<row/>")
            archive.getinfo(name).file_size = 1100 * MEGABYTE  # as the archive's list gives it
    assert peak_while_refusing(path) < 10 * MEGABYTE


def test_parquet(tmp_path):
    block = pl.select(pl.repeat(None, 1_000_000, dtype=pl.Boolean).alias(x) for x in "abcdefghij")
    pl.concat([block] * 30).write_parquet(path := tmp_path / "large.parquet")
    with pytest.raises(ezd.InputError, match="over 2 GB when unpacked, with 30,000,000 rows of 10"):
        ezd.read(path)


def test_spss(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    pyreadstat.write_sav(study(), path := tmp_path / "large.sav", row_compress=True)
    data = bytearray(path.read_bytes())
    struct.pack_into("<i", data, 80, 100_000_000)  # the header's number of rows
    path.write_bytes(data)
    assert peak_while_refusing(path) < 10 * MEGABYTE
