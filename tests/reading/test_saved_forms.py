"""One study, saved as people save it, gives one table. Damage gives a message."""

import gzip
import json
import random

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from helpers import study
from polars.testing import assert_frame_equal

import ezdiffusion as ezd

DATA = study()
OPTIONS = {"rt": "rt", "correct": "correct", "subject": "subject", "by": "condition"}
CLEAN = ezd.read(DATA, **OPTIONS).frame
TRUTHS = [("0", "1"), ("0.0", "1.0"), ("false", "TRUE"), ("FALSCH", "WAHR"), ("FAUX", "VRAI")]
TRUTHS += [("Incorrect", "correct"), ("no", "Yes")]


def saved(chance):
    """The study as bytes, with a random combination of habits."""
    sometimes = lambda: chance.random() < 0.35  # noqa: E731
    separator, truth = chance.choice(",;\t|"), chance.choice(TRUTHS)
    mark, in_ms, pad, quote_all = "," if sometimes() else ".", sometimes(), sometimes(), sometimes()
    note = chance.choice(["", "ok", "a, b; c", 'said "no"', "two\nlines"])
    header = [x.upper() if sometimes() else x for x in DATA.columns] + chance.choice(
        [["", ""], ["x", "x"]]
    )
    rows = [header]
    for subject, condition, rt, correct in DATA.iter_rows():
        time = f"{rt * 1000:.0f}" if in_ms else f"{rt}".replace(".", mark)
        spelled = condition.upper() if chance.random() < 0.05 else condition
        rows.append([subject, spelled, time, truth[correct], note * sometimes(), "z"])
        if chance.random() < 0.02:
            gap = chance.choice(["NA", "n/a", "None", "null", ".", ""])
            rows.append(chance.choice([[], [""] * 6, [subject, condition, gap, gap, "", "z"]]))
    padding = [""] * 5 * sometimes()
    titles = [["Flanker study, wave 2", *padding], ["Exported:", "2024", *padding[1:]], padding]
    rows = titles * sometimes() + rows + [["END OF FILE", *padding]] * sometimes()

    def cell(text):
        text = f" {text} " if pad and text else text
        needs = quote_all or any(x in text for x in (separator, '"', "\n"))
        return '"' + text.replace('"', '""') + '"' if needs else text

    lines = [f"sep={separator}"] * sometimes() + [separator.join(map(cell, row)) for row in rows]
    text = ("\n".join(lines) + "\n" * chance.randrange(3)).replace(
        "\n", chance.choice(["\n", "\r\n", "\r"])
    )
    return text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("seed", range(150))
def test_any_combination_of_habits(tmp_path, seed):
    (tmp_path / "data.csv").write_bytes(saved(random.Random(seed)))
    assert_frame_equal(ezd.read(tmp_path / "data.csv", **OPTIONS).frame, CLEAN)


def write_xlsx(path):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("notes").write(0, 0, "Simulated")
        sheet = workbook.add_worksheet("trials")
        for i, row in enumerate([[], ["A title"], [], DATA.columns, *DATA.rows()]):
            sheet.write_row(i, 1, row)


def write_xls(path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("trials")
    for i, row in enumerate([DATA.columns, *DATA.rows()]):
        for j, value in enumerate(row):
            sheet.write(i, j, value)
    workbook.save(path)


def write_sav(path):
    coded = DATA.with_columns(condition=(pl.col("condition") == "hard") + 1.0)
    labels = {"condition": {1: "easy", 2: "hard"}}
    pyreadstat.write_sav(
        pd.DataFrame(coded.to_dict(as_series=False)), path, variable_value_labels=labels
    )


RECORDS = [{"page": "welcome"}, *DATA.to_dicts()]
WRITERS = {
    "a.xlsx": write_xlsx,
    "a.xls": write_xls,
    "a.sav": write_sav,
    "a.parquet": DATA.write_parquet,
    "a.json": lambda path: path.write_text(json.dumps(RECORDS, indent=1)),
    "nested.json": lambda path: path.write_text(json.dumps({"version": 2, "trials": RECORDS})),
    "a.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, RECORDS))),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(DATA.write_csv().encode())),
    "hash.dat": lambda path: path.write_bytes(
        b"# " + DATA.write_csv(separator=" ").replace(" ", "   ").encode()
    ),
    "joined.csv": lambda path: path.write_bytes(
        (DATA[:99].write_csv() + DATA[99:].write_csv()).encode()
    ),
    "inches.csv": lambda path: path.write_bytes(
        DATA.with_columns(screen=pl.lit('24" wide')).write_csv(quote_style="never").encode()
    ),
    "from_r.txt": lambda path: path.write_bytes(
        DATA.with_row_index(offset=1).write_csv(separator=" ").removeprefix("index ").encode()
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_frame_equal(ezd.read(tmp_path / name, **OPTIONS).frame, CLEAN)


@pytest.mark.parametrize("mark", [",", "."])
def test_thousands_marks_in_milliseconds(tmp_path, mark):
    rts = [f"{round(rt * 1000):,}".replace(",", mark) for rt in DATA["rt"]]
    DATA.with_columns(rt=pl.Series(rts)).write_csv(tmp_path / "a.csv")
    assert_frame_equal(ezd.read(tmp_path, **OPTIONS).frame, CLEAN)


def test_files_whose_columns_differ(tmp_path):
    DATA[:80].rename({"rt": "a"}).write_csv(tmp_path / "1.csv")
    DATA[80:].rename({"rt": "b"}).select(pl.all().name.to_uppercase()).write_parquet(
        tmp_path / "2.parquet"
    )
    assert_frame_equal(ezd.read(tmp_path, **OPTIONS | {"rt": "COALESCE(a, b)"}).frame, CLEAN)
    with pytest.raises(ezd.InputError, match=r"2\.parquet has no column 'a'"):
        ezd.read(tmp_path, **OPTIONS | {"rt": "a"})


@pytest.mark.parametrize("seed", range(120))
def test_damage_is_never_silent(tmp_path, seed):
    chance = random.Random(seed)
    text = DATA.write_csv().encode()
    at = chance.randrange(40, len(text) - 30)
    damaged = chance.choice(
        [
            text[:at] + b'"' + text[at:],
            text[:at] + b"," + text[at:],
            text[:at] + b"\0\0\0" + text[at:],
            text[:at] + text[at:].replace(b",", b"", 1),
            text[:at] + text[at:].replace(b"\n", b"", 1),
            text[:at] + text[at:].replace(b",", b',"', 1),
        ]
    )
    (tmp_path / "a.csv").write_bytes(damaged)
    try:
        trials = ezd.read(tmp_path / "a.csv", **OPTIONS, screen=False)
    except ezd.InputError as error:
        message = str(error)
    else:
        message = "a.csv" if len(trials) == DATA.height else " ".join(trials.warnings)
    assert "a.csv" in message


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.sav", "a.parquet", "a.json", "a.csv.gz"])
def test_half_a_file_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ezd.InputError, match=name):
        ezd.read(path, **OPTIONS)


def test_a_cut_off_row_is_reported_and_not_used(tmp_path):
    (tmp_path / "a.csv").write_text(
        DATA["correct", "rt", "subject", "condition"].write_csv() + "1,0.4", "utf-8"
    )
    trials = ezd.read(tmp_path, **OPTIONS, screen=False)
    assert len(trials) == DATA.height
    assert "cut off in row 242" in trials.warnings[0]


def test_a_repeated_name_with_different_values_is_ambiguous(tmp_path):
    text = DATA.with_columns(other=pl.col("rt") * 2).write_csv().replace("other", "rt")
    (tmp_path / "a.csv").write_text(text, "utf-8")
    with pytest.raises(ezd.InputError, match="column_3, column_5"):
        ezd.read(tmp_path, **OPTIONS)
    assert_frame_equal(ezd.read(tmp_path, **OPTIONS | {"rt": "column_3"}).frame, CLEAN)
