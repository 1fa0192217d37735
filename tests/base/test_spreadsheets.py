"""No label becomes a formula in a spreadsheet, and every label is read back unchanged."""

import base64
import csv
import gzip
import io
import re

import polars as pl
import pytest
from helpers import study

import ezdiffusion as ezd
from ezdiffusion.base.result import Result

FORMULAS = ["=1+1", "@A1", "+A1", "-cue", "-1+2", "--1", '=IF(A1,"a","b")', "-1\n=2", "-1e"]
LOOK_PROTECTED = ["'=1+1", "''=1+1", "'-cue"]
HARMLESS = ["+", "-1", "+0.5", "-1e3", "-.5", "a=b", "a,'=b", "'t Hart", "'", "''", "'-1", "'+"]
LABELS = [*FORMULAS, *LOOK_PROTECTED, *HARMLESS]
WRITTEN = [*("'" + label for label in FORMULAS + LOOK_PROTECTED), *HARMLESS]
KINDS = ["csv", "tsv", "xlsx", "parquet", "json"]


def cells(text, separator=","):
    return list(csv.reader(io.StringIO(text), delimiter=separator))


def summaries(labels):
    columns = {"=who": labels, "'=who": labels[::-1]}
    return pl.DataFrame(columns | {"accuracy": 0.3, "rt_variance": 0.11, "rt_mean": 0.72})


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(LABELS)])
@pytest.mark.parametrize(("kind", "separator"), [("csv", ","), ("tsv", "\t")])
def test_only_what_a_spreadsheet_would_evaluate_is_changed(tmp_path, kind, separator, dtype):
    table = pl.DataFrame({"@who": pl.Series(LABELS, dtype=dtype), "-1": -0.5, "sign": "-"})
    Result(table=table).save(path := tmp_path / f"labels.{kind}")
    header, *rows = cells(path.read_text(), separator)
    assert header == ["'@who", "-1", "sign"]
    assert rows == [[label, "-0.5", "-"] for label in WRITTEN]
    assert table.columns[0] == "@who"


def test_piped_output_is_protected(cli, tmp_path):
    summaries(LABELS).write_parquet(tmp_path / "cells.parquet")
    header, *rows = cells(cli("calc cells.parquet").out)
    assert header[:2] == ["'=who", "''=who"]
    assert [row[0] for row in rows] == WRITTEN


def test_the_reports_downloads_are_protected(tmp_path):
    trials = ezd.read(study(subjects=("=1+1", "@A1", "-1")), by="condition")
    ezd.write_report(trials, path := tmp_path / "report.html")
    downloads = re.findall(r'data-csv="([^"]+)"', path.read_text(encoding="utf-8"))
    texts = [gzip.decompress(base64.b64decode(x)).decode() for x in downloads]
    found = {cell for text in texts for row in cells(text) for cell in row}
    assert {"'=1+1", "'@A1", "-1"} <= found
    assert not any(cell.startswith(("=", "@")) for cell in found)


@pytest.mark.parametrize("kind", KINDS)
def test_read_gets_every_label_back(tmp_path, kind):
    table = study(subjects=LABELS, n=10).rename({"condition": "-load"})
    Result(table=table).save(path := tmp_path / f"trials.{kind}")
    trials = ezd.read(path, subject="subject", by="-load")
    assert set(trials.table["subject"]) == set(LABELS)
    assert trials.columns == table.columns


@pytest.mark.parametrize("kind", KINDS)
def test_calc_gets_every_label_back(cli, tmp_path, kind):
    table = summaries([*LABELS, "-", "\t=1", " =1", "\u00a0=1"])
    Result(table=table).save(tmp_path / f"cells.{kind}")
    assert cli(f"calc cells.{kind} --out again.parquet").code == 0
    assert pl.read_parquet(tmp_path / "again.parquet")[:, :2].equals(table[:, :2])
