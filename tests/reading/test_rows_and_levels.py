"""Who the people are, which rows are trials, and which labels are levels."""

import numpy as np
import polars as pl
import pytest
from helpers import CASES, study
from polars.testing import assert_frame_equal

import ezdiffusion as ezd

RESTARTED = pl.read_csv(CASES / "ids_repeat.csv")
PRACTISED = pl.read_csv(CASES / "practice_in_task.csv")
NUMBERED = study(n=60).with_columns(trial=pl.int_range(pl.len()).over("subject"))
EXPLICIT = {"rt": "rt", "correct": "correct"}


def two_rounds(same_people):
    """Ids 1 to 30 in one condition, and then in the other."""
    rng = np.random.default_rng(0)
    delays = rng.uniform(0.25, 0.55, (2, 30))
    nondecision = np.repeat(delays[[0, 0]] if same_people else delays, 80)
    rt, correct = ezd.Diffusion(2, 1.2, nondecision, scale=1).simulate(seed=1)
    ids = np.tile(np.repeat(np.arange(30), 80), 2)
    return pl.DataFrame(
        {"subject": ids, "condition": np.repeat(["a", "b"], 2400), "rt": rt, "correct": correct}
    )


@pytest.mark.parametrize("name", ["diagnosis", "handedness", "Gruppe"])
@pytest.mark.parametrize("options", [{}, EXPLICIT])
def test_ids_that_restart_stop_and_ask(name, options):
    data = RESTARTED.rename({"diagnosis": name})
    with pytest.raises(ezd.InputError, match=rf"subject=\['{name}', 'subject'\]; if not"):
        ezd.read(data, **options)
    assert ezd.read(data, subject=[name, "subject"]).table.height == 20
    assert ezd.read(data, subject="subject").table.height == 10


def test_ids_may_restart_far_into_a_file_or_in_each_folder(tmp_path):
    rt, correct = ezd.Diffusion(2, 1.2, 0.3, scale=1).simulate(140_000, seed=1)
    row = np.arange(len(rt))
    long = {"id": row // 700 % 100, "hand": row // 70_000, "rt": rt, "correct": correct}
    with pytest.raises(ezd.InputError, match="more than one hand"):
        ezd.read(pl.DataFrame(long))
    for (folder, subject), rows in RESTARTED.group_by("diagnosis", "subject"):
        (tmp_path / folder).mkdir(exist_ok=True)
        rows.drop("diagnosis").write_csv(tmp_path / folder / f"{subject}.csv")
    with pytest.raises(ezd.InputError, match=r"subject=\['folder', 'subject'\]"):
        ezd.read(tmp_path)


def test_the_same_people_are_not_asked_about(cli):
    assert ezd.read(RESTARTED.rename({"diagnosis": "session"})).table.height == 10
    assert ezd.read(two_rounds(same_people=True)).table.height == 30
    with pytest.raises(ezd.InputError, match="more than one condition"):
        ezd.read(two_rounds(same_people=False))
    RESTARTED.rename({"diagnosis": "drug"}).write_csv("a.csv")
    assert cli("compare a.csv --by drug").code == 2
    assert set(cli("compare a.csv --within drug --method ez").table["test"]) == {"paired t"}


@pytest.mark.parametrize("name", ["task", "phase", "screen", "condition"])
@pytest.mark.parametrize("options", [{}, EXPLICIT, {**EXPLICIT, "subject": "subject"}])
def test_only_a_filter_lets_practice_in(name, options):
    data = PRACTISED.drop("condition").rename({"task": name})
    real = data.filter(pl.col(name) != "practice").height
    assert len(ezd.read(data, screen=False, **options)) == real
    assert len(ezd.read(data, screen=False, by=name, **options)) == real
    assert len(ezd.read(data, screen=False, where="", **options)) == data.height


@pytest.mark.parametrize(
    "condition",
    [
        pl.when(subject="007").then(pl.lit("practice")).otherwise(pl.lit("control")),
        pl.col("condition").replace({"easy": "practice", "hard": "restudy"}),
        pl.when(pl.col("trial") < 20).then(pl.lit("practiced")).otherwise(pl.lit("new")),
    ],
)
def test_practice_as_a_manipulation_is_kept(condition):
    assert len(ezd.read(NUMBERED.with_columns(condition=condition), screen=False)) == 360


@pytest.mark.parametrize("options", [{}, EXPLICIT, {"where": "rt > 0"}])
@pytest.mark.parametrize(
    "messy",
    [
        pl.concat([NUMBERED, NUMBERED]),
        pl.concat([NUMBERED] * 3).sort("subject", "trial"),
        pl.concat([NUMBERED, NUMBERED[10:40]]),
        pl.concat([NUMBERED, NUMBERED[::17]]).sort("subject", "trial"),
        pl.concat([NUMBERED, NUMBERED]).drop("trial"),
        pl.concat([NUMBERED, NUMBERED]).sort("subject", "trial").drop("trial"),
    ],
)
def test_repeated_rows_count_once(messy, options):
    trials, clean = (ezd.read(x, by="condition", **options) for x in (messy, NUMBERED))
    assert_frame_equal(ezd.fit(trials).table, ezd.fit(clean).table)
    assert trials.table["n_repeated_row"].sum() == messy.height - NUMBERED.height
    assert len(ezd.read(messy, where="", screen=False)) == messy.height


def test_the_doubled_file():
    assert len(ezd.read(CASES / "rows_doubled.csv", screen=False)) == 1200


def test_trials_that_agree_by_chance_are_kept():
    rt, correct = ezd.Diffusion(2, 1.2, 0.3, scale=1).simulate(40_000, seed=1)
    row = np.arange(len(rt))
    data = {"subject": row // 1000, "trial": row % 50, "rt": rt.round(2), "correct": correct}
    assert len(ezd.read(pl.DataFrame(data), screen=False)) == len(rt)


@pytest.mark.parametrize(
    ("name", "levels"),
    [("levels_like_numbers.csv", {"1.1", "1.10", "1.2"}), ("level_minus.csv", {"+", "-", "0"})],
)
def test_levels_stay_apart(name, levels):
    table = ezd.read(CASES / name, by="condition", screen=False).table
    assert set(table["condition"]) == levels and table["n_trials"].sum() == 1920
    for level in levels:
        assert len(ezd.read(CASES / name, where=f"condition <> '{level}'", screen=False)) == 1280


def test_one_number_written_two_ways_in_two_files_is_one_level():
    files = [NUMBERED.with_columns(subject=pl.lit(x), load=pl.lit(x)) for x in ("1.5", "1.50")]
    assert set(ezd.read(files, by="load").table["load"]) == {"1.5"}


def test_plus_and_minus_can_be_the_responses():
    sign = pl.int_range(pl.len()) % 2
    data = NUMBERED.with_columns(stimulus=sign, response=(sign + pl.col("correct") + 1) % 2)
    data = data.with_columns(pl.col("stimulus", "response").replace_strict({0: "-", 1: "+"}))
    trials = ezd.read(data.drop("correct"), response="response", stimulus="stimulus", upper="-")
    assert_frame_equal(trials.frame, ezd.read(NUMBERED).frame)
