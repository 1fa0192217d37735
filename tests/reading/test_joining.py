"""Tables of subjects and of items, and traits that are given only once."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from helpers import REAL, needs_real_data, study
from polars.testing import assert_frame_equal

import ezdiffusion as ezd
from ezdiffusion.reading.columns import subject_values, with_predictors

IDS = ["001", "002", "003", "004"]
ROW = pl.int_range(pl.len())
DATA = study(subjects=IDS).with_columns(word=pl.format("w{}", ROW % 20))
PEOPLE = pl.DataFrame({"subject": IDS, "group": list("abab"), "age": [21, 34, 47, 60]})
WORDS = pl.DataFrame({"word": [f"w{i}" for i in range(20)], "frequency": range(20)})


def message(trials, code):
    return next(x for x in (*trials.notes, *trials.warnings) if x.code == code)


@pytest.mark.parametrize("name", ["subject", "participant_id", "ID", "VPNr"])
@pytest.mark.parametrize(
    "ids", [IDS, [1, 2, 3, 4], [1.0, 2.0, 3.0, 4.0], [f"sub-{x}" for x in IDS]]
)
def test_ids_under_another_name_or_spelling(name, ids):
    table = PEOPLE.with_columns(subject=pl.Series(ids)).rename({"subject": name}).reverse()
    trials = ezd.read(DATA, join=table)
    assert_frame_equal(trials.subjects["subject", "group", "age"], PEOPLE)
    assert not trials.warnings
    assert ("ids_respelled" in [x.code for x in trials.notes]) == (not isinstance(ids[0], str))


def test_joined_columns_serve_in_every_option(cli):
    DATA.write_csv("a.csv")
    DATA.join(PEOPLE, "subject", maintain_order="left").join(
        WORDS, "word", maintain_order="left"
    ).write_csv("merged.csv")
    PEOPLE.write_excel("people.xlsx")
    WORDS.write_csv("words.csv")
    for line in (
        'fit --by group --where "age < 50 AND frequency > 3"',
        "compare --between group --covariate age",
        'fit --method simple --drift "~ frequency" --coefficients',
    ):
        joined = cli(f"{line} --join people.xlsx --join words.csv", "a.csv")
        assert_frame_equal(joined.table, cli(line, "merged.csv").table)


def test_a_table_in_the_data_folder_is_no_data_and_is_never_overwritten(cli):
    Path("data").mkdir()
    for (subject,), rows in DATA.group_by("subject"):
        rows.drop("subject").write_csv(f"data/{subject}_flanker_2024-01-03.csv")
    PEOPLE.with_columns(pl.col("subject").cast(int)).write_csv("data/people.csv")
    trials = ezd.read("data", join=Path("data/people.csv"))
    assert trials.subjects["age"].equals(PEOPLE["age"]) and not trials.warnings
    with pytest.raises(ezd.InputError, match="never overwritten"):
        ezd.fit(trials).save("data/people.csv", force=True)
    Path("data/recipe.toml").write_text('join = "people.csv"')
    for command in ("fit", "inspect", "check", "compare", "reliability", "select"):
        run = cli(f"{command} data/0*.csv --recipe data/recipe.toml --out data/people.csv --force")
        assert run.code == 2 and "never overwritten" in run.err


def test_bids_participants_join_by_themselves(tmp_path):
    for (subject,), rows in DATA.group_by("subject"):
        (folder := tmp_path / f"sub-{subject}" / "beh").mkdir(parents=True)
        rows.drop("subject").write_csv(folder / f"sub-{subject}_task-a_events.tsv", separator="\t")
    table = PEOPLE.select(participant_id="sub-" + pl.col("subject"), group="group", age="age")
    table.write_csv(tmp_path / "participants.tsv", separator="\t")
    for source in (tmp_path, tmp_path / "sub-*/beh/*.tsv", tmp_path / "**/*.tsv"):
        trials = ezd.read(source)
        assert_frame_equal(trials.subjects["subject", "group", "age"], PEOPLE)
        assert tmp_path / "participants.tsv" in trials.inputs and not trials.warnings
    assert "age" not in ezd.read(tmp_path, join="").columns
    assert len(ezd.read(tmp_path, join=tmp_path / "participants.tsv").columns) == len(
        trials.columns
    )


def test_ids_without_a_match_are_named():
    trials = ezd.read(DATA, join=PEOPLE.with_columns(pl.col("subject").replace("004", "099")))
    assert message(trials, "ids_not_in_table").values["ids"] == ["004"]
    assert message(trials, "ids_without_trials").values["ids"] == ["099"]
    assert trials.subjects["age"].to_list() == [21, 34, 47, None]


def test_a_number_that_could_be_either_id_matches_neither():
    data = DATA.with_columns(pl.col("subject").replace("002", "01"))
    trials = ezd.read(data, join=PEOPLE.with_columns(pl.col("subject").cast(int)))
    assert set(message(trials, "ids_not_in_table").values["ids"]) == {"001", "01"}


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (pl.concat([PEOPLE, PEOPLE[1]]), "id_twice"),
        (pl.concat([WORDS, WORDS[1]]), "id_twice"),
        (PEOPLE.with_columns(subject="x" + pl.col("subject")), "no_id_matches"),
        (pl.DataFrame({"score": [1, 2, 3, 4], "x": list("abcd")}), "no_shared_id"),
        (pl.DataFrame({"id": range(50), "frequency": range(50)}), "no_shared_id"),
        (PEOPLE.clear(), "empty_table"),
        ("absent.csv", "no_such_file"),
        (3, "not_a_table"),
    ],
)
def test_tables_that_cannot_be_joined(table, code):
    with pytest.raises(ezd.InputError) as caught:
        ezd.read(DATA, join=table)
    assert caught.value.message.code == code


def test_the_numbers_of_items_are_not_taken_for_subjects():
    trials = ezd.read(
        DATA.rename({"subject": "id"}), join=WORDS.with_row_index("id", 1), screen=False
    )
    expected = DATA["word"].str.slice(1).cast(float).to_list()
    assert (
        with_predictors(trials, ["frequency"]).sample.predictors["frequency"].tolist() == expected
    )


def test_a_row_for_each_subject_and_condition():
    table = DATA.select("subject", "condition").unique(maintain_order=True).with_row_index("dose")
    cells = ezd.read(DATA, join=table, by=["condition", "dose"]).table
    assert cells["dose"].to_list() == [str(i) for i in range(8)]


def test_a_column_that_both_sides_have():
    data = DATA.join(PEOPLE.drop("group"), "subject", maintain_order="left")
    assert not ezd.read(data, join=PEOPLE).warnings
    table = pd.DataFrame(PEOPLE.with_columns(pl.col("age") + 1).to_dict(as_series=False))
    trials = ezd.read(data, join=table)
    table.loc[:, "age"] = 0
    assert message(trials, "table_disagrees").values["name"] == "age"
    assert trials.subjects["age", "table_1.age"].row(0) == (21, 22)


@pytest.mark.parametrize("name", ["age", "score"])
@pytest.mark.parametrize("is_trial", [True, False])
def test_a_trait_on_the_first_row_counts_for_the_subject(name, is_trial):
    first = pl.col("subject").is_first_distinct()
    data = DATA.join(
        PEOPLE.select("subject", pl.col("age").alias(name)), "subject", maintain_order="left"
    )
    data = data.with_columns(pl.when(first).then(name), rt=pl.when(~first | is_trial).then("rt"))
    trials = ezd.read(data, screen=False)
    assert trials.subjects[name].to_list() == [21, 34, 47, 60]
    assert subject_values(trials, name) == dict(zip(IDS, ["21", "34", "47", "60"], strict=True))
    assert len(with_predictors(trials, [name])) == len(trials)
    assert len(ezd.read(data, by=name, screen=False)) == len(trials)
    assert len(ezd.read(data, where=f"{name} < 40", screen=False)) == len(trials) / 2


@pytest.mark.parametrize(
    "cue",
    [
        pl.when(ROW % 2 == 0).then(pl.lit("valid")),
        pl.when(ROW % 2 == 0).then("subject"),
        pl.when(ROW % 4 > 0).then("condition"),
    ],
)
def test_a_condition_with_gaps_is_not_filled_in(cue):
    data = DATA.with_columns(cue=cue)
    assert len(ezd.read(data, by="cue", screen=False)) == data["cue"].count()
    assert ezd.read(data).subjects.columns == ["subject"]


def test_a_filter_may_ask_for_the_gaps():
    data = DATA.with_columns(note=pl.when(ROW % 80 == 0).then(pl.lit("start")))
    assert len(ezd.read(data, where="note IS NULL", screen=False)) == DATA.height - 4


@needs_real_data
def test_a_real_table_of_participants():
    table = pl.read_csv(REAL / "tasks" / "cnp_participants.tsv", separator="\t")
    trials = ezd.read(
        REAL / "tasks" / "cnp_taskswitch.csv.gz", join=REAL / "tasks" / "cnp_participants.tsv"
    )
    expected = trials.subjects.select("subject").join(
        table, left_on="subject", right_on="participant_id", maintain_order="left"
    )
    assert_frame_equal(trials.subjects[expected.columns], expected)
