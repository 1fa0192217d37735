"""Which rows are time-outs, and what a given deadline or cut-off does with them."""

import math
import pickle

import numpy as np
import polars as pl
import pytest
from deadline_data import (
    ROW,
    RT,
    assert_same_trials,
    by_condition,
    deadlines,
    late,
    reasons,
    said,
    timed_out,
    uncut,
)
from helpers import two_choice

import ezdiffusion as ezd
from ezdiffusion.reading.columns import with_conditions, with_predictors

UNCUT = uncut()
DATA = timed_out(UNCUT, 1.2)
LATE = late(UNCUT, 1.2)


def test_time_outs_stand_beside_the_responses_of_their_cells():
    trials = ezd.read(DATA, by="condition")
    sample = trials.sample
    assert sample.window.counts_timeouts
    assert sample.n_timeouts.tolist() == trials.table["n_no_response"].to_list() == LATE
    assert np.isinf(sample.timeouts.rt).all() and not sample.timeouts.correct.any()
    assert reasons(trials) == {"used": DATA.height - sum(LATE), "no response": sum(LATE)}
    assert "Dropped" not in said(trials.notes, "trials_used")
    assert_same_trials(trials, pickle.loads(pickle.dumps(trials)))  # noqa: S301


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (UNCUT, {}),
        (DATA, {"screen": False}),
        (DATA, {"deadline": "none"}),
        (DATA, {"deadline": math.inf}),
        (UNCUT.filter(RT < 1), {"screen": False}),
        (UNCUT.filter(RT < 1), {"deadline": "inf"}),
    ],
)
def test_with_nothing_to_correct_for_the_window_is_open(data, options):
    trials = ezd.read(data, **options)
    assert trials.sample.window.is_open and trials.sample.timeouts is None
    assert not said(trials.notes, "deadline")


def test_a_subject_who_guesses_loses_the_time_outs_too():
    guesses = pl.when(pl.col("subject") == "s0", ROW < 30).then(0.2 + ROW / 1000).otherwise("rt")
    trials = ezd.read(DATA.with_columns(rt=guesses), by="condition", max_fast_guesses=10)
    assert trials.sample.n_timeouts.tolist() == [0, 0, *LATE[2:]]


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("order", [ROW, ROW % DATA.height])
def test_repeated_time_outs_count_once(numbered, order):
    data = DATA.with_columns(trial=ROW % 400) if numbered else DATA
    trials = ezd.read(pl.concat([data, data]).sort(order), by="condition")
    assert trials.sample.n_timeouts.tolist() == LATE


def with_screens(data, every=1, **columns):
    """A row with no RT before some trials, as for a fixation cross."""
    data = data.with_columns(place=ROW)
    screens = data.gather_every(every).with_columns(**({"rt": None, "correct": None} | columns))
    both = pl.concat([screens, data], how="vertical_relaxed")
    return both.sort("place", maintain_order=True).drop("place")


@pytest.mark.parametrize("correct", [0, None])
@pytest.mark.parametrize(
    "add_rows",
    [
        lambda x: with_screens(x.with_columns(event=pl.lit("target")), event=pl.lit("fixation")),
        lambda x: with_screens(x.with_columns(kind=pl.lit("word")), 50, kind=pl.lit("Feedback")),
        lambda x: with_screens(x, 50, condition=None, correct=0),
        lambda x: with_screens(x, 50, condition=pl.lit("null"), correct=0),
        lambda x: with_screens(x.with_columns(trial=ROW), 3, correct=0),
        lambda x: with_screens(x.with_columns(trial=ROW), 50, trial=None, correct=0),
        lambda x: with_screens(x, x.height, subject=pl.lit("Total")),
    ],
)
def test_rows_that_are_no_trials_are_no_time_outs(add_rows, correct):
    data = timed_out(UNCUT, 1.2, correct=correct).with_columns(omitted=RT.is_null())
    assert ezd.read(add_rows(data)).sample.n_timeouts.sum() == sum(LATE)


def test_unmarked_screens_before_every_trial_are_no_time_outs():
    assert ezd.read(with_screens(DATA)).sample.n_timeouts.sum() == sum(LATE)
    assert ezd.read(with_screens(UNCUT)).sample.window.is_open


def test_a_footer_is_no_time_out(tmp_path):
    text = UNCUT.filter(subject="s0").drop("subject").write_csv()
    (tmp_path / "s0.csv").write_text(text + "hard,,\n")
    assert ezd.read(tmp_path, by="condition").sample.window.is_open


def test_rts_whose_sign_marks_the_response_are_no_time_outs():
    signed = UNCUT.with_columns(rt=RT * (2 * pl.col("correct") - 1))
    assert ezd.read(signed).sample.timeouts is None


def test_time_outs_of_unknown_stimulus_count_only_where_it_does_not_matter(rng):
    data = two_choice(rng, 400).with_columns(correct=pl.col("stimulus") == pl.col("response"))
    data = timed_out(data, 0.9, correct=False).with_columns(
        response=pl.when(RT.is_not_null()).then("response")
    )
    known = ezd.read(data, stimulus="stimulus", response="response").sample
    expected = data.filter(RT.is_null())["stimulus"] == "b"
    assert known.timeouts.stimulus.tolist() == expected.cast(int).to_list()
    unknown = data.rename({"stimulus": "shown"})
    assert set(ezd.read(unknown).sample.timeouts.stimulus) == {-1}
    by_response = ezd.read(unknown, upper="b")
    assert by_response.sample.timeouts is None and said(by_response.notes, "timeouts_lack_stimulus")
    assert by_response.sample.window.deadline == data["rt"].max()
    in_own_cells = ezd.read(unknown, upper="b", by="shown").sample
    assert in_own_cells.timeouts.stimulus.tolist() == sorted(expected.cast(int))


def test_a_split_that_loses_many_time_outs_counts_none():
    data = DATA.with_columns(part=pl.when(RT.is_not_null() | (ROW % 3 == 0)).then(ROW % 2))
    split, _ = with_conditions(ezd.read(data), ["part"])
    assert split.sample.timeouts is None and said(split.warnings, "timeouts_left_out")
    assert split.sample.window.deadline == data["rt"].max()


def test_a_later_split_carries_time_outs_predictors_and_deadlines():
    data = DATA.with_columns(x=ROW, limit=1.2 + ROW % 7 / 100)
    trials = with_predictors(ezd.read(data, deadline="limit"), ["x"])
    trials, _ = with_conditions(trials, ["condition"])
    assert_same_trials(trials, ezd.read(data, deadline="limit", by="condition"))
    every = trials.sample.all_trials
    rows = data[every.predictors["x"].astype(int)]
    assert rows["limit"].to_list() == every.window.deadline.tolist()
    assert rows["rt"].fill_null(math.inf).to_list() == every.rt.tolist()


@pytest.mark.parametrize("option", ["split_by", "require"])
def test_a_time_out_that_lacks_a_new_column_is_accounted_for(option):
    first = DATA["rt"].is_null().arg_max()
    trials = ezd.read(DATA.with_columns(x=pl.when(first != ROW).then(ROW % 2)), **{option: "x"})
    assert trials.sample.n_timeouts.sum() == sum(LATE) - 1
    assert "1 trial with no response and no x" in trials.warnings[0]
    assert "Dropped: 1 no response" in said(trials.notes, "trials_used")
    assert getattr(trials.recipe, option) == ("x",)


def test_a_predictor_that_only_responses_have_truncates():
    data = DATA.with_columns(confidence=pl.when(RT.is_not_null()).then(ROW % 5))
    window = ezd.read(data, require="confidence").sample.window
    assert not window.counts_timeouts
    assert window.deadline == pytest.approx(1.2, abs=0.02)


@pytest.mark.parametrize("screen", [None, False])
def test_with_time_outs_a_response_past_the_deadline_is_one_too(screen):
    trials = ezd.read(DATA, by="condition", deadline=1, screen=screen)
    assert trials.sample.window.deadline == 1
    assert trials.sample.n_timeouts.tolist() == late(UNCUT, 1)
    assert reasons(trials)["no response"] == sum(late(UNCUT, 1))
    assert f"{sum(late(UNCUT, 1)) - sum(LATE)} responses past" in said(trials.notes, "deadline")


def test_with_no_time_outs_a_deadline_truncates():
    trials = ezd.read(UNCUT, by="condition", deadline="1.2")
    window = trials.sample.window
    assert (window.deadline, window.counts_timeouts, trials.sample.timeouts) == (1.2, False, None)
    assert trials.table["n_too_slow"].to_list() == LATE


def test_a_column_of_deadlines_may_be_in_milliseconds():
    constant = ezd.read(DATA.with_columns(limit=1200), deadline="limit").sample.window.deadline
    assert isinstance(constant, float) and constant == 1.2
    limit = by_condition(0.9, 1.2)
    data = timed_out(UNCUT, limit).with_columns(limit=limit * 1000)
    trials = ezd.read(data, by="condition", deadline="limit")
    assert deadlines(trials, "condition") == {"easy": 0.9, "hard": 1.2}
    assert "0.9 s for condition easy, 1.2 s for condition hard" in said(trials.notes, "deadline")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"deadline": 0.2}, "deadline_under_rts"),
        ({"deadline": "CASE WHEN condition = 'easy' THEN 0.2 ELSE 2 END"}, "deadline_under_rts"),
        ({"deadline": 0.5}, "most_past_deadline"),
        ({"deadline": "1500"}, "cutoff_in_milliseconds"),
        ({"deadline": 0}, "not_positive"),
        ({"deadline": "-1"}, "not_positive"),
        ({"deadline": math.nan}, "not_positive"),
        ({"deadline": [1, 2]}, "not_positive"),
        ({"deadline": 1, "min_rt": 1}, "cutoffs_cross"),
        ({"deadline": "limit"}, "no_column"),
        ({"deadline": "condition"}, "not_a_number"),
        ({"deadline": "rt + 1"}, "no_deadline_in_row"),
        ({"no_go": 1}, "not_a_column"),
    ],
)
def test_a_faulty_deadline_is_named(options, code):
    with pytest.raises(ezd.InputError) as caught:
        ezd.read(DATA, **options)
    assert caught.value.message.code == code


def test_only_cut_offs_that_were_given_enter_the_window():
    window = ezd.read(UNCUT, min_rt=0.4, max_rt=2, screen=False).sample.window
    assert (window.fastest, window.slowest, window.deadline) == (0.4, 2, math.inf)


@pytest.mark.parametrize(("max_rt", "counted"), [(1, 0), (1.2, 0), (1.3, sum(LATE))])
def test_time_outs_past_the_cut_off_are_not_counted(max_rt, counted):
    sample = ezd.read(DATA, deadline=1.2, max_rt=max_rt).sample
    assert (sample.window.counts_timeouts, sample.n_timeouts.sum()) == (counted > 0, counted)


@pytest.mark.parametrize(("typed", "stored"), [("1.2", 1.2), ("none", math.inf), ("lim", "lim")])
def test_a_deadline_goes_from_the_command_line_into_a_recipe(cli, typed, stored):
    DATA.with_columns(lim=1.2).write_csv("a.csv")
    assert cli(f"inspect a.csv --deadline {typed} --out recipe.toml").code == 0
    assert ezd.read("a.csv", recipe="recipe.toml").recipe.deadline == stored
