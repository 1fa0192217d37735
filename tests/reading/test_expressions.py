"""An expression computes on columns, and can do nothing else."""

import subprocess
import sys

import polars as pl
import pytest
from helpers import study

import ezdiffusion as ezd
from ezdiffusion.reading.expressions import sql

DATA = study()
QUERIES = [
    "1 IN (SELECT(rt) FROM read_csv('x.csv'))",
    "1 IN (FROM read_csv('x.csv'))",
    "1 IN (from /**/ Read_Csv ('x.csv'))",
    "1 IN (FROM 'x.csv')",
    "EXISTS(FROM read_parquet('x.csv'))",
    "1 IN (WITH(rt) AS (FROM read_csv('x.csv')) FROM rt)",
    "SUBSTRING((FROM read_csv('x.csv')) FROM 1) = '1'",
    "SUBSTRING('a' FROM (FROM 'x.csv')) = '1'",
    "rt IS DISTINCT FROM (FROM 'x.csv')",
    "1 IN (1 AS SELECT 1)",
    "1::read_csv('x.csv')",
    "COLUMNS('.*') = 1",
    "1 = 1; 2",
    "$$ = '$$ OR 1 IN (FROM read_csv($$x.csv$$)) --'",
]


@pytest.mark.parametrize("option", ["where", "rt", "correct", "by", "subject", "timeout"])
@pytest.mark.parametrize("query", QUERIES)
def test_queries_never_reach_polars(tmp_path, monkeypatch, option, query):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.csv").write_text("rt\n1\n")
    reached = []
    run = pl.sql_expr
    monkeypatch.setattr(pl, "sql_expr", lambda text: reached.append(text) or run(text))
    with pytest.raises(ezd.InputError):
        ezd.read(DATA, **{option: query})
    assert reached == []


def test_a_recipe_is_held_to_the_same_rule(tmp_path):
    (tmp_path / "x.csv").write_text("rt\n1\n")
    (tmp_path / "r.toml").write_text(f"where = \"1 IN (FROM read_csv('{tmp_path}/x.csv'))\"")
    with pytest.raises(ezd.InputError, match="query"):
        ezd.read(DATA, recipe=tmp_path / "r.toml")


@pytest.mark.parametrize("text", ["\\", "a\\''b", "''", "''''x", "--", "/*", "$$", '"', "{a}"])
def test_polars_ends_a_text_where_we_do(text):
    """If it did not, what we take for text could be a query."""
    source = f"'{text}' || ' OR 1'"
    assert [token.kind for token in sql.tokenize(source)] == ["text", "mark", "text"]
    assert pl.select(pl.sql_expr(source)).item() == text.replace("''", "'") + " OR 1"


@pytest.mark.parametrize(
    ("where", "share"),
    [
        ("condition IS DISTINCT FROM 'easy'", 0.5),
        ("SUBSTRING(condition FROM 1 FOR 2) = 'ha'", 0.5),
        ("CAST(correct AS INT) >= 0 AND rt::DOUBLE > 0", 1),
        ("NOT [condition] ~ 'h.*'", 0.5),
        ("rt < AVG(rt) + 100 * STDDEV(rt)", 1),
        ("rt BETWEEN 0 AND 99 AND NOT condition = 'easy' OR rt < 0 AND correct", 0.5),
        ("CASE WHEN rt > 0 AND condition = 'easy' THEN TRUE ELSE rt < 0 OR rt > 99 END", 0.5),
        ("condition <> 'FROM read_csv(x)'", 1),
    ],
)
def test_ordinary_sql_is_allowed(where, share):
    assert len(ezd.read(DATA, where=where, screen=False)) == share * DATA.height


def test_a_column_is_converted_once_however_many_terms_name_it(monkeypatch):
    widths = []
    with_columns = pl.DataFrame.with_columns

    def counting(frame, *columns, **named):
        if "value" in named:
            widths.append(frame.width)
        return with_columns(frame, *columns, **named)

    monkeypatch.setattr(pl.DataFrame, "with_columns", counting)
    where = " OR ".join(f"subject = {i} AND condition = 'easy'" for i in range(600))
    assert len(ezd.read(DATA, where=where, screen=False)) == 80
    assert max(widths) == 2


@pytest.mark.parametrize(
    "where",
    [
        "(" * 2000 + "rt > 0" + ")" * 2000,
        "NOT " * 4000 + "correct",
        *("rt" + x * 2400 for x in (" + 1", " || 'a'", "::INT", " OR correct")),
        "rt" + " || 'a'" * 55,
        "CASE" + " WHEN correct THEN 1" * 1200 + " END",
    ],
)
def test_the_deepest_expressions_do_not_crash(tmp_path, where):
    DATA.write_csv(tmp_path / "a.csv")
    line = [sys.executable, "-m", "ezdiffusion", "fit", tmp_path / "a.csv", "--where", where]
    done = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert done.returncode in (0, 2) and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "by = " + "[" * 5000 + "]" * 5000,
        "by = " + "[" * 200 + "]" * 200,
        "rt = " + "{a = " * 5000 + "1" + "}" * 5000,
        "rt" + ".a" * 50_000 + " = 1",
        "[by" + ".a" * 50_000 + "]",
        "by = 2020-01-01",
        "min_rt = [1]",
        "rt_unit = ['s']",
        "[report]\nwithin = 3",
    ],
    ids=lambda text: f"{text[:12]} {len(text)}",
)
def test_strange_recipes_are_refused(cli, tmp_path, text):
    DATA.write_csv("a.csv")
    (tmp_path / "r.toml").write_text(text)
    run = cli("report a.csv --recipe r.toml")
    assert run.code == 2 and "r.toml" in run.err and len(run.err) < 500
