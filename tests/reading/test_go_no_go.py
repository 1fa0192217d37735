"""Go/no-go tasks, recognised by their levels or named by the user."""

import numpy as np
import polars as pl
import pytest
from deadline_data import ROW, RT, assert_same_trials, said
from helpers import REAL, draw, needs_real_data

import ezdiffusion as ezd
from ezdiffusion.reading.columns import with_plain_conditions
from ezdiffusion.reading.steps import read_trials

IS_NO_GO = pl.col("kind") == "nogo"


def go_no_go(n=1200):
    """Three subjects with a deadline of 1 s. A quarter of the trials are no-go trials."""
    rng = np.random.default_rng(0)
    is_no_go = rng.random(n) < 0.25
    rt, went = np.where(is_no_go, draw(rng, n, -1.5), draw(rng, n, 2.0))
    return pl.DataFrame(
        {
            "subject": np.arange(n) * 3 // n,
            "kind": np.where(is_no_go, "nogo", "go"),
            "rt": pl.Series(
                np.where((went == 1) & (rt < 1), rt.round(3), np.nan), nan_to_null=True
            ),
        }
    )


DATA = go_no_go()
COUNTS = DATA.group_by("subject", "kind").agg(RT.count(), withheld=RT.null_count())
COUNTS = COUNTS.sort("subject", "kind")
LETTERS = DATA.select(
    "subject", "rt", letter=pl.when(IS_NO_GO).then(pl.lit("X")).otherwise((ROW % 5).cast(str))
)


def assert_read_right(trials):
    sample = trials.sample
    assert sample.window.go_no_go and sample.window.counts_timeouts and sample.response_coded
    assert sample.responses == ("no-go", "go")
    assert sample.window.deadline == pytest.approx(1, abs=0.02)
    assert sample.sizes.tolist() == COUNTS["rt"].to_list()
    assert sample.n_timeouts.tolist() == COUNTS["withheld"].to_list()
    assert sample.upper.all() and not sample.timeouts.upper.any()
    every = sample.all_trials
    assert every.stimulus.tolist() == (COUNTS["kind"] == "go").gather(every.cell).to_list()
    assert said(trials.notes, "go_no_go") and not trials.warnings


@pytest.mark.parametrize(
    "levels",
    [("go", "nogo"), ("Go", "NoGo"), ("go", "no-go"), ("GO", "NO GO"), ("go_trial", "no_go_trial")],
)
def test_levels_that_say_go_and_no_go_need_no_option(levels):
    data = DATA.with_columns(pl.col("kind").replace(["go", "nogo"], levels))
    trials = ezd.read(data)
    assert_read_right(trials)
    assert trials.table["kind"].to_list() == [*levels] * 3
    assert trials.recipe.no_go == f"kind = '{levels[1].lower()}'"
    assert_same_trials(trials, ezd.read(data, recipe=trials.recipe))


@pytest.mark.parametrize("rt", [None, 0, -1, 1.0, 1 + ROW % 17 / 1000])
@pytest.mark.parametrize("scored", [True, False])
@pytest.mark.parametrize("screen", [None, False])
def test_the_ways_to_log_a_withheld_trial(rt, scored, screen):
    data = DATA.with_columns(correct=RT.is_null() == IS_NO_GO) if scored else DATA
    data = data.with_columns(rt=pl.coalesce("rt", rt))
    assert_read_right(ezd.read(data, screen=screen))


def test_a_column_of_what_the_subject_did_is_not_the_stimulus():
    did = pl.when(RT.is_null()).then(pl.lit("nogo")).otherwise(pl.lit("go"))
    assert_read_right(ezd.read(DATA.select(did.alias("action"), pl.all())))


def test_an_expression_over_many_levels_adds_the_condition_stimulus():
    trials = ezd.read(LETTERS, no_go="letter = 'X'")
    assert_read_right(trials)
    assert trials.table["stimulus"].to_list() == ["go", "no-go"] * 3
    assert ezd.read(LETTERS, no_go="letter = 'X'", by="letter").sample.conditions == ["letter"]


def test_a_condition_named_stimulus_keeps_its_name():
    data = LETTERS.with_columns(stimulus=ROW % 2)
    trials = ezd.read(data, no_go="letter = 'X'", by="stimulus")
    assert trials.sample.conditions == ["go_no_go", "stimulus"]


def test_a_report_still_splits_by_the_plain_conditions():
    data = DATA.with_columns(load=ROW % 2, correct=RT.is_null() == IS_NO_GO)
    at_once = read_trials(data, ezd.Recipe(), split_plainly=True)
    assert at_once.sample.conditions == ["kind", "load"]
    assert_same_trials(at_once, with_plain_conditions(ezd.read(data)))


def test_a_no_go_cell_needs_no_response():
    trials = ezd.read(DATA.with_columns(rt=pl.when(~IS_NO_GO).then("rt")))
    no_go = COUNTS.filter(IS_NO_GO)
    assert trials.sample.sizes[1::2].tolist() == [0, 0, 0]
    assert trials.sample.n_timeouts[1::2].tolist() == (no_go["rt"] + no_go["withheld"]).to_list()
    assert not trials.warnings


def test_a_cut_off_leaves_the_withheld_trials_counted():
    sample = ezd.read(DATA, max_rt=0.9).sample
    assert sample.n_timeouts.tolist() == COUNTS["withheld"].to_list()


def test_a_task_that_only_looks_like_go_no_go_gets_a_warning():
    data = DATA.with_columns(correct=RT.is_null() == IS_NO_GO)
    for trials in (ezd.read(data, no_go=""), ezd.read(data.drop("kind"))):
        assert not trials.sample.window.go_no_go
        warning = next(x for x in trials.warnings if x.code == "go_no_go")
        assert "--no-go" in warning.for_command_line()


def test_levels_named_so_in_a_task_with_two_responses_are_a_condition():
    data = DATA.drop_nulls().with_columns(correct=ROW % 9 > 0)
    assert ezd.read(data).recipe.no_go is None


def test_mistaken_expressions_are_named():
    assert "more often on no-go" in ezd.read(DATA, no_go="kind = 'go'").warnings[0]
    with pytest.raises(ezd.InputError, match="no no-go trials"):
        ezd.read(DATA, no_go="kind = 'stop'")
    with pytest.raises(ezd.InputError, match="cannot be fitted without them"):
        ezd.read(DATA.with_columns(force=RT * 2), rt="rt", require="force")


@needs_real_data
def test_a_real_study_needs_no_option():
    trials = ezd.read(REAL / "tasks" / "hedge2018_gonogo.csv.gz", screen=False)
    sample = trials.sample
    assert sample.conditions == ["condition"] and not trials.warnings
    assert sample.summary.n.sum(axis=0).tolist() == [2947, 41800]
    assert np.bincount(sample.timeouts.correct).tolist() == [500, 11153]
    assert sample.window.deadline == pytest.approx(1.234, abs=0.001)


def test_withheld_trials_that_lack_a_condition_stop_the_reading():
    data = DATA.with_columns(load=pl.when(RT.is_not_null() | (ROW % 4 < 2)).then(ROW % 2))
    with pytest.raises(ezd.InputError, match="cannot be fitted without them"):
        ezd.read(data, by="load")
