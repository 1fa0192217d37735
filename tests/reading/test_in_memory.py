"""Trials hold their data, are screened once, and have a recipe that gives them again."""

import html
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import study
from polars.testing import assert_frame_equal

import ezdiffusion as ezd
from ezdiffusion.reading.columns import with_conditions, with_predictors

ROW = pl.int_range(pl.len())
# Each easy cell has one RT that is extreme there, but ordinary among the slow hard trials.
DATA = study(subjects="abcdef", n=60).with_columns(
    rt=pl.when(ROW % 120 == 5)
    .then(3.9)
    .when(condition="hard")
    .then(pl.col("rt") + 2)
    .otherwise(pl.col("rt") / 2 + 0.2),
    group=pl.when(ROW < 360).then(pl.lit("x")).otherwise(pl.lit("y")),
    age=20 + ROW // 120 * 3,
    load=(ROW * 37 % 101) / 100,
)


def through_pickle(result):
    return pickle.loads(pickle.dumps(result))  # noqa: S301, as these are our own bytes


def analyses(trials):
    fit = ezd.fit(trials, drift="~ condition")
    return [
        fit.table,
        fit.trials.dropped,
        with_predictors(trials, ["load"]).frame,
        pl.DataFrame(with_predictors(trials, ["load"]).sample.predictors),
        ezd.compare(ezd.fit(trials, "ez"), between="group", covariate="age").table,
        trials.subjects,
    ]


def assert_same_analyses(trials, data):
    for found, expected in zip(analyses(trials), analyses(ezd.read(data)), strict=True):
        assert_frame_equal(*(x.drop("source", "row", strict=False) for x in (found, expected)))


@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "xlsx"])
def test_no_file_is_touched_again(tmp_path, kind):
    def write(data):
        getattr(data, "write_excel" if kind == "xlsx" else f"write_{kind}")(folder / f"a.{kind}")

    (folder := tmp_path / "data").mkdir()
    write(DATA)
    trials = ezd.read(folder)
    write(DATA.with_columns(pl.col("rt", "age") * 2))
    assert_same_analyses(trials, DATA)
    shutil.rmtree(folder)
    assert_same_analyses(through_pickle(trials), DATA)


def test_a_frame_may_change_afterwards():
    frame = pd.DataFrame(DATA.to_dict(as_series=False))
    trials = ezd.read(frame)
    frame.loc[:, ["rt", "age", "load"]] *= 2
    assert_same_analyses(trials, DATA)
    load = DATA["load"].to_numpy().copy()
    trials = ezd.read(DATA.with_columns(load=load))
    load *= 2
    assert_same_analyses(trials, DATA)


def test_results_pickle():
    fit = ezd.fit(
        ezd.read(DATA, join=pl.DataFrame({"subject": ["a"], "iq": [1]})), drift="~ condition"
    )
    again = through_pickle(fit)
    assert_frame_equal(ezd.compare(again).table, ezd.compare(fit).table)
    assert [x.code for x in again.trials.notes] == [x.code for x in fit.trials.notes]
    assert ezd.read(DATA, recipe=again.trials.recipe).subjects["iq"][0] == 1


def test_a_formula_does_not_screen_again():
    pooled = ezd.read(DATA)
    split = ezd.fit(pooled, drift="~ condition").trials
    assert len(split) == len(pooled) > len(ezd.read(DATA, by="condition"))
    expected = DATA.sort("subject", "condition", maintain_order=True)
    assert_frame_equal(split.frame.drop("correct"), expected["subject", "condition", "rt"])
    codes = [note.code for note in split.notes]
    assert "conditions_pooled" not in codes and codes.count("trials_used") == 1
    assert "12 cells" in split.notes[-1]


def test_the_recipe_gives_the_trials_again_after_rows_were_lost(tmp_path):
    data = DATA.with_columns(
        condition=pl.when(ROW % 50 > 0).then("condition"), load=pl.when(ROW % 7 > 0).then("load")
    )
    trials = with_conditions(with_predictors(ezd.read(data), ["load"]), ["condition"])[0]
    kept = data.drop_nulls().sort("subject", "condition", maintain_order=True)
    assert trials.sample.predictors["load"].tolist() == kept["load"].to_list()
    assert trials.dropped.height == data.height - kept.height
    assert trials.accounting["rows"].sum() == data.height
    assert [x.code for x in trials.warnings].count("rows_left_out") == 2
    (tmp_path / "r.toml").write_text(trials.recipe.as_toml())
    again = ezd.read(data, recipe=tmp_path / "r.toml")
    assert_frame_equal(again.frame, trials.frame)
    assert_frame_equal(again.table, trials.table)


def test_files_that_a_split_parts_are_no_longer_said_to_be_pooled():
    trials = ezd.read(DATA.partition_by("condition"), subject="subject")
    assert "files_pooled" in [x.code for x in trials.warnings]
    assert not with_conditions(trials, ["condition"])[0].warnings


def test_within_joins_the_reading_before_screening(cli):
    DATA.write_csv("a.csv")
    expected = cli("compare a.csv --by condition").table
    assert_frame_equal(cli("compare a.csv --within condition").table, expected)
    used = len(ezd.read(DATA, by="condition"))
    assert f"Using {used} trials" in cli("report a.csv").err


@pytest.mark.parametrize("options", [{}, {"drift": "~ condition", "between": "group"}])
def test_a_report_from_python_is_reproduced_by_its_command(cli, options):
    DATA.write_csv("a.csv")
    trials = ezd.read("a.csv")
    Path("a.csv").rename("moved.csv")
    ezd.write_report(trials, "first.html", **options)
    Path("moved.csv").rename("a.csv")
    first = Path("first.html").read_text("utf-8")
    command, recipe = map(html.unescape, re.findall(r"(?s)<pre>(.*?)</pre>", first)[-2:])
    Path("recipe.toml").write_text(recipe)
    assert cli(command.removeprefix("ezdiffusion ").replace("FILES", "a.csv")).code == 0
    second = Path("report.html").read_text("utf-8")
    numbers = [re.findall(r"<td[^>]*>([-−\d.,e]+)</td>", page) for page in (first, second)]
    assert len(numbers[0]) > 100 and numbers[0] == numbers[1]


@pytest.mark.parametrize("name", ["group", "diagnosis", "agegroup"])
@pytest.mark.parametrize("by", [None, "condition"])
def test_a_pilot_is_split_by_its_groups(name, by):
    row = np.arange(24 * 200)
    drift = np.where(row % 2, 3, 1.5)
    boundary = np.where(row // 200 % 2, 1.6, 0.8)
    rt, correct = ezd.Diffusion(drift, boundary, 0.3, scale=1).simulate(seed=1)
    data = {"subject": row // 200, "condition": row % 2, name: row // 200 % 2}
    data = pl.DataFrame({**data, "rt": rt, "correct": correct})
    found = ezd.Population.from_pilot(ezd.read(data, by=by, screen=False), "ez")
    split = ezd.read(data, by=["condition", name], screen=False)
    assert found.spreads == ezd.Population.from_pilot(split, "ez").spreads
