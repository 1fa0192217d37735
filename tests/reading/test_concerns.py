import polars as pl
import pytest
from helpers import study, two_choice

import ezdiffusion as ezd

DATA = study(n=60)
EVERY_FOURTH = pl.int_range(pl.len()) % 4 == 0


def warnings(data, **options):
    with pytest.warns(ezd.DataWarning):
        return " ".join(ezd.read(data, **options).warnings)


def test_clean_data_raise_no_concern():
    assert not ezd.read(DATA, by="condition").warnings


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"correct": 1 - pl.col("correct")}, "reverse-scored"),
        ({"correct": 1}, "constant"),
        ({"correct": 0}, "constant"),
        ({"response": pl.int_range(pl.len()) % 3}, "more than two responses"),
        ({"rt": pl.when(~EVERY_FOURTH).then("rt")}, "go/no-go"),
        ({"rt": pl.col("rt") * (2 * pl.col("correct") - 1)}, "negative"),
        ({"age": pl.int_range(pl.len()) // 60}, "several people"),
    ],
)
def test_suspicious_data_are_named(change, words):
    assert words in warnings(
        DATA.with_columns(**change), rt="rt", correct="correct", subject="subject"
    )


def test_a_third_key_is_no_error_under_response_coding(rng):
    slip = pl.when(pl.int_range(pl.len()) < 3).then(pl.lit("q")).otherwise("response")
    data = two_choice(rng, 100).with_columns(response=slip)
    trials = ezd.read(data, response="response", stimulus="stimulus")
    assert trials.table["n_trials", "n_other_response"].row(0) == (97, 3)
    assert "more than two responses" in trials.warnings[0]


@pytest.mark.parametrize("columns", [["subject", "rt", "correct"], ["rt", "correct"]])
def test_a_copy_of_a_file_is_counted_once(tmp_path, columns):
    for name in ("p1.csv", "p1 (1).csv"):
        DATA[columns].write_csv(tmp_path / name)
    assert "appears twice" in warnings(tmp_path)
    assert len(ezd.read(tmp_path, screen=False)) == DATA.height


def test_a_file_appended_to_itself():
    assert "appear twice" in warnings(pl.concat([DATA, DATA]))


def test_a_folder_may_hold_other_files(tmp_path):
    DATA.write_csv(tmp_path / "trials.csv")
    (tmp_path / "aborted.csv").touch()
    (tmp_path / "people.csv").write_text("subject,age\n007,31\n")
    ezd.fit(ezd.read(DATA)).save(tmp_path / "results.csv")
    found = warnings(tmp_path)
    assert all(name in found for name in ("aborted.csv", "people.csv", "results.csv"))
    assert len(ezd.read(tmp_path, screen=False)) == DATA.height


def test_a_filter_of_ones_own_does_not_silently_let_practice_in():
    data = DATA.with_columns(practice=EVERY_FOURTH)
    assert "AND (practice IS NULL OR NOT practice)" in warnings(data, where="subject <> '07'")


def test_a_cleaned_copy_is_not_added_to_the_raw_data(tmp_path):
    DATA.filter(correct=1).write_csv(tmp_path / "cleaned.csv")
    DATA.write_csv(tmp_path / "raw.csv")
    assert "cleaned.csv (its trials are in" in warnings(tmp_path)
    assert len(ezd.read(tmp_path, screen=False)) == DATA.height


def test_a_code_among_the_rts():
    data = DATA.with_columns(rt=pl.when(EVERY_FOURTH).then(999).otherwise(pl.col("rt") * 1000))
    assert "exactly 0.999 s" in warnings(data)
    assert len(ezd.read(data, missing=999)) == 0.75 * DATA.height


def test_ids_typed_only_once_are_an_error():
    data = DATA.with_columns(subject=pl.when(pl.col("subject").is_first_distinct()).then("subject"))
    with pytest.raises(ezd.InputError, match="Fill the cells in"):
        ezd.read(data)


def test_files_that_name_accuracy_differently():
    assert (
        len(ezd.read([DATA[:120], DATA[120:].rename({"correct": "acc"})], screen=False))
        == DATA.height
    )
