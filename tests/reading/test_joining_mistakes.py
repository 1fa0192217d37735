"""Tables that could be joined wrongly, and what the user is told."""

from pathlib import Path

import polars as pl
import pytest
from helpers import study

import ezdiffusion as ezd

ROW = pl.int_range(pl.len())
DATA = study(subjects=["1", "2", "3", "4"]).with_columns(
    word=pl.format("w{}", ROW % 5), picture=ROW % 3 + 1
)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, name="table.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text.replace(" / ", "\n") + "\n")
    return name


def refusal(data, join):
    with pytest.raises(ezd.InputError) as caught:
        ezd.read(data, join=join)
    return caught.value.message


@pytest.mark.parametrize(
    "header", ["Nr,participant", "id,participant_id", "No,Participant code", "Nr,VPNr"]
)
def test_a_running_number_does_not_win_over_the_id(header):
    trials = ezd.read(DATA, join=table(f"{header},g / 1,2,b / 2,3,c / 3,4,d / 4,5,e"))
    assert trials.subjects["g"].to_list() == [None, "b", "c", "d"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Nr,ID,g / 1,2,b / 2,3,c / 3,4,d / 4,5,e", "several_ids"),
        ("Nr,participant,g / 1,P2,b / 2,P3,c / 3,P4,d / 4,P5,e", "no_id_matches"),
        ("ID,g / P1,a / P2,b / P3,c / P4,d", "no_id_matches"),
        ("ID,Stimulus,size / 1,w0,5 / 2,w1,6 / 3,w2,7 / 4,w3,8 / 5,w4,9", "subjects_or_items"),
        ("ID,size / 1,5 / 2,6 / 3,7", "subjects_or_items"),
        ("subject,condition / 1,easy / 2,easy / 3,hard / 4,hard / 4,easy", "id_twice"),
        ("subject,g / 1,a / 2,a / 02,b / 3,a / 4,a", "id_twice"),
        ("subject,g / 1,a / P02,a / p02,b", "id_twice"),
    ],
)
def test_a_doubtful_table_stops(text, code):
    assert refusal(DATA, table(text)).code == code


def test_two_ids_that_agree_are_no_doubt():
    trials = ezd.read(DATA, join=table("Nr,ID,g / 1,1,a / 2,2,b / 3,3,c / 4,4,d"))
    assert trials.subjects["g"].to_list() == list("abcd")


def test_zeros_after_a_letter_do_not_matter_unless_the_trials_have_both():
    data = DATA.with_columns(subject="P0" + pl.col("subject"))
    trials = ezd.read(data, join=table("ID,g / P1,a / P2,b / P3,c / P4,d"))
    assert trials.subjects["g"].to_list() == list("abcd")
    trials = ezd.read(study(subjects=["007", "07"]), join=table("subject,g / 007,a / 07,b"))
    assert dict(trials.subjects["subject", "g"].rows()) == {"007": "a", "07": "b"}


def test_tables_of_one_name_keep_their_columns():
    names = ["e1.csv", "pre/q.csv", "post/q.csv"]
    tables = [table(f"subject,mood / 1,{i} / 2,7 / 3,8 / 4,9", x) for i, x in enumerate(names)]
    trials = ezd.read(DATA, join=tables)
    assert trials.subjects["mood", "pre.q.mood", "post.q.mood"].row(0) == (0, 1, 2)
    assert [x.values["place"] for x in trials.warnings] == ["e1.csv", "e1.csv"]
    again = table("subject,mood / 1,5", "pre/q.tsv")
    assert refusal(DATA, [*tables, again]).code == "joined_name_taken"


@pytest.mark.parametrize("second", ["mood", "Mood"])
def test_two_columns_of_one_name_are_numbered(second):
    trials = ezd.read(DATA, join=table(f"subject,mood,{second} / 1,5,6 / 2,7,8"))
    assert trials.subjects["mood.1", f"{second}.2"].row(0) == (5, 6)


def write_bids(participants):
    for (subject,), rows in DATA.group_by("subject"):
        (folder := Path(f"bids/sub-{subject}/beh")).mkdir(parents=True)
        rows.drop("subject").write_csv(folder / f"sub-{subject}_task-a_events.tsv", separator="\t")
    table(participants.replace(",", "\t"), "bids/participants.tsv")


@pytest.mark.parametrize(
    "text", ["participant_id,age / sub-1,20 / sub-1,30", "participant_id,age", "a,b / x,20", ""]
)
def test_a_faulty_table_that_nobody_asked_for_is_left_out(text):
    write_bids(text)
    trials = ezd.read("bids", screen=False)
    (warning,) = trials.warnings
    assert len(trials) == DATA.height
    assert "participants.tsv" in warning and "--join=" in warning.for_command_line()


def test_a_gap_in_a_table_is_blamed_on_the_table():
    write_bids("participant_id,group / sub-1,a / sub-2,n/a / sub-3,b / sub-4,b")
    (warning,) = ezd.read("bids", by="group").warnings
    assert "participants.tsv" in warning and warning.values["subjects"] == ["2"]


def test_a_recipe_finds_its_table_from_any_folder(cli, monkeypatch):
    Path("st/data").mkdir(parents=True)
    DATA.write_csv("st/data/a.csv")
    table("subject,g / 1,a / 2,b / 3,c / 4,d", "st/data/people.csv")
    table("subject,g / 1,x / 2,x / 3,x / 4,x", "people.csv")
    top = Path.cwd()
    monkeypatch.chdir("st")
    assert cli("inspect data --join data/people.csv --out data/r.toml").code == 0
    monkeypatch.chdir(top)
    assert ezd.read("st/data", recipe="st/data/r.toml").subjects["g"].to_list() == list("abcd")


def test_a_mark_on_a_later_trial_is_not_spread():
    data = DATA.with_columns(bad=pl.when(ROW.is_in([50, 170])).then(1))
    assert len(ezd.read(data, where="bad = 1", screen=False)) == 2
    for where in ("bad IS NULL", "bad IS DISTINCT FROM 1", "1 IS DISTINCT FROM bad"):
        assert len(ezd.read(data, where=where, screen=False)) == DATA.height - 2


@pytest.mark.parametrize("option", [{"where": "iq > 0"}, {"by": "iq"}, {"require": "iq"}])
def test_filling_in_a_trait_is_noted(option):
    data = DATA.with_columns(iq=pl.when(ROW % 80 == 0).then(ROW + 100))
    assert "trait_filled_in" in [note.code for note in ezd.read(data, **option).notes]


def test_the_remedies_for_an_undecided_filter_work():
    ages = {"1": "20", "2": "89+", "3": None, "4": "17"}
    data = DATA.with_columns(age=pl.col("subject").replace_strict(ages))
    text, empty = ezd.read(data, where="age > 18").warnings
    assert "OR age IN ('89+')" in text and "OR age IS NULL" in empty
    trials = ezd.read(data, where="age > 18 OR age IN ('89+') OR age IS NULL", screen=False)
    assert len(trials) == 240 and not trials.warnings


def test_the_remedy_for_empty_accuracy_works():
    data = DATA.with_columns(correct=pl.when(ROW % 40 > 0).then("correct"))
    (warning,) = ezd.read(data, correct="correct").warnings
    trials = ezd.read(data, screen=False, **warning.values["remedy"].values["example"])
    assert (len(trials), trials.sample.correct.sum()) == (DATA.height, data["correct"].sum())
