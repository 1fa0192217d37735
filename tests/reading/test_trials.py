"""Units, screening, scoring and the account of every row."""

import pandas as pd
import polars as pl
import pytest
from helpers import study, two_choice
from polars.testing import assert_frame_equal

import ezdiffusion as ezd


def reasons(trials):
    return dict(trials.accounting.group_by("reason").agg(pl.sum("rows")).iter_rows())


def with_rts(*rts):
    data = study(subjects=["a"]).filter(condition="easy")
    return pl.concat([data, data.head(len(rts)).with_columns(rt=pl.Series(rts, dtype=pl.Float64))])


def test_every_row_is_accounted_for():
    trials = ezd.read(with_rts(None, 0, -1, 0.05, 83), by="condition")
    assert reasons(trials) == {"used": 40, "no response": 3, "too fast": 1, "too slow": 1}
    assert trials.dropped["row"].to_list() == [41, 42, 43, 44, 45]
    assert trials.table.row(0) == ("a", "easy", 40, 3, 1, 1)


def test_no_screen_still_drops_missing_responses():
    assert reasons(ezd.read(with_rts(0, 0.05, 83), screen=False)) == {"used": 42, "no response": 1}


def test_cutoffs_replace_the_defaults():
    assert len(ezd.read(with_rts(0.06, 0.04, 83, 101), min_rt=0.05, max_rt=100)) == 42
    with pytest.raises(ezd.InputError, match=r"write 0\.2"):
        ezd.read(study(), min_rt=200)


@pytest.mark.parametrize("limit", [4, 0.05])
def test_fast_guessers_can_be_left_out(limit):
    data = pl.concat([with_rts(*[0.2] * 5), study(subjects=["b"])])
    trials = ezd.read(data, max_fast_guesses=limit)
    assert reasons(trials) == {"used": 80, "fast guessing subject": 45}


def test_units_are_told_apart_for_each_file(tmp_path):
    data = study(subjects=["a", "b"])
    data.filter(subject="a").write_csv(tmp_path / "a.csv")
    data.filter(subject="b").with_columns(pl.col("rt") * 1000).write_csv(tmp_path / "b.csv")
    trials = ezd.read(tmp_path)
    assert_frame_equal(trials.frame, ezd.read(data).frame)
    assert any(
        "seconds in 1 file" in note and "milliseconds in 1 file" in note for note in trials.notes
    )


def test_unclear_units_stop_and_ask():
    data = study().with_columns(pl.col("rt") * 70)
    with pytest.raises(ezd.InputError, match="rt_unit='ms'"):
        ezd.read(data)
    assert ezd.read(data, rt_unit="s", screen=False).frame["rt"].max() == data["rt"].max()


def test_two_units_in_one_file_are_refused():
    factor = pl.when(subject="07").then(1000).otherwise(1)
    with pytest.raises(ezd.InputError, match="subject 07"):
        ezd.read(study().with_columns(pl.col("rt") * factor))


def test_pandas_frames_give_the_same_trials():
    data = study()
    frame = pd.DataFrame(data.to_dict(as_series=False)).astype(
        {"condition": "category", "correct": "Int64"}
    )
    expected = ezd.read(data, by="condition").frame
    assert_frame_equal(ezd.read(frame.set_index("subject"), by="condition").frame, expected)


def test_accuracy_from_response_and_stimulus(rng):
    data = two_choice(rng, 100)
    expected = data["response"] == data["stimulus"]
    keys = data.with_columns(pl.col("response").replace({"a": "F", "b": "j"}))
    trials = ezd.read(keys, response="response", stimulus="stimulus", key_map={"f": "a", "j": "b"})
    assert trials.frame["correct"].equals(expected)
    with pytest.raises(ezd.InputError, match="key_map="):
        ezd.read(keys, response="response", stimulus="stimulus")


ROWS = pl.DataFrame(
    {
        "id": ["007", "7", "8", "x"],
        "key.resp": ["F", "j", "1.0", None],
        "my key": ["f", "f", "1", "f"],
        "flag": ["WAHR", "false", "0", "1"],
        "n": ["2", "10", "1,5", "NA"],
        "rt": ["0.1", "0.2", "0.3", "0.4"],
    }
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("id = 7", [1, 2]),
        ("id = '007'", [1]),
        ("id <> 7", [3, 4]),
        ("ID IN (8, 9)", [3]),
        ("key.resp = 'f'", [1]),
        ('key.resp = "my key"', [1, 3]),
        ("`my key` NOT IN ('F')", [3]),
        ("key.resp IS NULL", [4]),
        ("NOT flag", [2, 3]),
        ("flag = TRUE AND n < 3", [1]),
        ("flag = 1", [1, 4]),
        ("n > 1.7", [1, 2]),
        ("n / 4 = 0.5", [1]),
        ("n BETWEEN 1 AND 2", [1, 3]),
        ("COALESCE(n, 99) > 5", [2, 4]),
        ("id LIKE '0%'", [1]),
        ("LEFT(id, 1) = '0' OR (flag)", [1, 4]),
        ("CASE WHEN flag THEN rt > 0.3 ELSE rt < 0.25 END", [2, 4]),
    ],
)
def test_columns_take_the_type_that_an_expression_needs(where, kept):
    trials = ezd.read(ROWS, rt="rt", correct="flag", subject="file", where=where, screen=False)
    assert (trials.frame["rt"] * 10).round().to_list() == kept


@pytest.mark.parametrize(
    "where", ["__import__('os').system('true')", "n >", "(SELECT 1)", "n = = 1", "1 < n < 3"]
)
def test_only_sql_over_columns_is_accepted(where):
    with pytest.raises(ezd.InputError, match="where="):
        ezd.read(ROWS, rt="rt", correct="flag", where=where)


def test_none_can_be_a_condition():
    for word in ("none", "None"):
        data = study().with_columns(pl.col("condition").replace("hard", word))
        assert set(ezd.read(data, by="condition").table["condition"]) == {"easy", word}
