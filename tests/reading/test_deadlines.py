"""Deadlines that are worked out from the RTs: by time-outs, by piles and by abrupt ends."""

import math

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
from helpers import CASES, REAL, needs_real_data

import ezdiffusion as ezd

# A response at the very deadline could not be told from a time-out that was logged there.
UNCUT = uncut(n=300).with_columns(rt=RT + 0.0005)
SUBJECT = pl.col("subject").str.slice(1).cast(int)
TWO_DEADLINES = by_condition(0.8, 1.1)
# Up to a frame before or after, evenly spread.
JITTER = (ROW * 13 % 35 - 17) / 1000


def near(seconds):
    """Where a dozen trials time out, the slowest RT is within 0.1 s in all but 1 of 100 pools."""
    return pytest.approx(seconds, abs=0.1)


def test_the_deadline_is_the_slowest_rt_and_stays_out_of_the_recipe():
    data = timed_out(UNCUT, 1.2)
    trials = ezd.read(data, by="condition")
    assert trials.sample.window.deadline == data["rt"].max()
    assert f"{round(data['rt'].max(), 3):g} s" in said(trials.notes, "deadline")
    assert trials.recipe.deadline is None


@pytest.mark.parametrize("strays", [[83.0], [1.6, 3.4, 9.0], list(np.linspace(1.5, 4, 12))])
def test_stray_rts_past_the_deadline_do_not_move_it(strays):
    data = timed_out(UNCUT, 1.2)
    trials = ezd.read(pl.concat([data, data[: len(strays)].with_columns(rt=np.array(strays))]))
    assert trials.sample.window.deadline == data["rt"].max()
    assert len(trials) == data["rt"].count()
    # The fence drops the slowest strays, and the others are time-outs.
    n_timeouts = trials.sample.n_timeouts.sum()
    assert n_timeouts + reasons(trials)["too slow"] == data["rt"].null_count() + len(strays)


def test_a_fast_subject_who_lapses_has_the_common_deadline():
    fast = UNCUT.with_columns(rt=pl.when(SUBJECT == 0).then(0.2 + RT / 4).otherwise("rt"))
    lapsing = fast.with_columns(rt=pl.when(ROW % 20 == 0).then(9).otherwise("rt"))
    assert ezd.read(timed_out(lapsing, 1.2), by="condition").sample.window.deadline == near(1.2)


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize(
    ("deadline", "columns"),
    [
        (TWO_DEADLINES, ["condition"]),
        (pl.when(SUBJECT < 3).then(0.8).otherwise(1.1), ["group"]),
        (pl.when(SUBJECT == 2).then(0.7).otherwise(1.1), ["subject"]),
        (0.6 + SUBJECT * 0.12, ["subject"]),
        (by_condition(0.6, 0.8) + SUBJECT % 2 * 0.25, ["subject", "condition"]),
    ],
)
def test_deadlines_that_plainly_differ_are_kept_apart(deadline, columns, logged):
    data = UNCUT.with_columns(group=SUBJECT // 3, limit=deadline)
    data = timed_out(data, pl.col("limit"), rt=pl.col("limit") if logged else None)
    truth = data.select(pl.concat_str(columns, separator=" "), "limit").unique()
    by = ["condition", "group"]
    trials = ezd.read(data, by=by)
    assert deadlines(trials, *columns) == {name: near(x) for name, x in truth.iter_rows()}
    assert trials.sample.n_timeouts.tolist() == late(UNCUT, deadline)
    assert_same_trials(trials, ezd.read(data, split_by=by))


def test_subjects_with_few_trials_show_a_shared_deadline_together():
    deadline = pl.when(SUBJECT == 0).then(3).otherwise(1)
    data = uncut(subjects=30, n=30).with_columns(rt=RT * pl.when(SUBJECT == 0).then(2).otherwise(1))
    trials = ezd.read(timed_out(data, deadline))
    found = deadlines(trials, "subject")
    with_timeouts = trials.table.filter(pl.col("n_no_response") > 0, SUBJECT > 0)["subject"]
    assert [found[name] for name in with_timeouts] == [near(1)] * len(with_timeouts)
    assert found["s0"] > 2


@pytest.mark.parametrize("given", [None, 1.2])
@pytest.mark.parametrize(
    ("rt", "correct"), [(1.2, 0), (1.2 + JITTER.abs(), 0), (1.2, None), (9.999, 0), (1.2, ROW % 2)]
)
def test_time_outs_that_were_logged_with_an_rt(rt, correct, given):
    trials = ezd.read(timed_out(UNCUT, 1.2, rt, correct), by="condition", deadline=given)
    assert trials.sample.n_timeouts.tolist() == late(UNCUT, 1.2)
    assert trials.sample.window.deadline == pytest.approx(1.2, abs=0.017)
    assert "were read as having no response" in " ".join(trials.notes)
    assert not trials.warnings


@pytest.mark.parametrize("given", [None, 1.2])
def test_time_outs_logged_a_frame_early_or_late(given):
    trials = ezd.read(timed_out(UNCUT, 1.2, 1.2 + JITTER), deadline=given)
    # Real errors within a frame of the deadline cannot be told from time-outs.
    doubtful = UNCUT.filter(RT.is_between(1.183, 1.2), correct=0).height
    assert 0 <= trials.sample.n_timeouts.sum() - sum(late(UNCUT, 1.2)) <= doubtful


def test_real_errors_just_before_the_deadline_stay_errors():
    hurried = UNCUT[:12].with_columns(rt=1.188 + ROW / 1000, correct=pl.lit(0, pl.Int64))
    data = pl.concat([timed_out(UNCUT, 1.2), hurried])
    assert len(ezd.read(data)) == data["rt"].count()
    deleted = pl.concat([UNCUT.filter(RT <= 1.2), hurried[-2:]])
    assert len(ezd.read(deleted)) == deleted.height


def test_equal_outliers_with_correct_responses_are_no_pile():
    trials = ezd.read(UNCUT.with_columns(rt=pl.when(ROW % 100 == 0).then(30).otherwise("rt")))
    assert trials.sample.window.is_open and reasons(trials)["too slow"] == UNCUT.height / 100


def test_a_pile_is_only_warned_of_if_nothing_may_be_inferred():
    data = timed_out(UNCUT, 1.2, 1.2)
    for trials in (ezd.read(data, screen=False), ezd.read(data, deadline="none")):
        assert len(trials) == data.height and said(trials.warnings, "common_rt")


def test_late_trials_that_were_deleted():
    trials = ezd.read(CASES / "late_trials_absent.csv", by="condition")
    window = trials.sample.window
    assert window.deadline == pytest.approx(1.5, abs=0.001)
    assert not window.counts_timeouts and trials.sample.timeouts is None
    assert "end abruptly at 1.5 s" in said(trials.notes, "deadline")


@pytest.mark.parametrize(("easy", "hard"), [(0.8, 1.1), (0.8, math.inf), (1.1, 1.1)])
def test_an_edge_for_each_condition(easy, hard):
    data = UNCUT.filter(RT.le(by_condition(easy, hard)))
    trials = ezd.read(data, by="condition")
    assert deadlines(trials, "condition") == pytest.approx({"easy": easy, "hard": hard}, abs=0.017)
    assert np.ndim(trials.sample.window.deadline) == (easy != hard)
    later = ezd.read(data, split_by="condition")
    assert deadlines(later, "condition") == deadlines(trials, "condition")


@pytest.mark.parametrize("given", [None, 1])
def test_a_few_empty_rows_do_not_account_for_deleted_trials(given):
    data = timed_out(UNCUT.filter((RT <= 1) | (ROW % 40 == 0)), 1)
    trials = ezd.read(data, deadline=given)
    assert trials.sample.window.deadline == pytest.approx(1, abs=0.017)
    assert not trials.sample.window.counts_timeouts
    assert reasons(trials)["no response"] == data["rt"].null_count() > 0
    assert "far too few" in said(trials.notes, "deadline")


def test_a_given_deadline_that_the_rts_end_before_is_warned_of():
    assert said(ezd.read(timed_out(UNCUT, 1), deadline=2).warnings, "edge_before_deadline")
    assert not ezd.read(UNCUT, deadline=5).warnings


@pytest.mark.parametrize(
    "change",
    [
        lambda rng, rt: rt,
        lambda rng, rt: np.round(rt * 60) / 60,
        lambda rng, rt: np.where(rng.random(len(rt)) < 0.05, rng.uniform(0.1, 3, len(rt)), rt),
        lambda rng, rt: np.where(rng.random(len(rt)) < 0.1, rng.uniform(2, 3.5, len(rt)), rt),
        lambda rng, rt: rng.uniform(0.3, 1, len(rt)),
        lambda rng, rt: rng.normal(0.7, 0.1, len(rt)),
    ],
)
def test_rts_that_were_not_cut_have_no_deadline(rng, change):
    data = UNCUT.with_columns(rt=change(rng, UNCUT["rt"].to_numpy()))
    assert ezd.read(data, by="condition").sample.window.is_open


@needs_real_data
def test_a_real_study_with_time_outs_at_two_seconds():
    sample = ezd.read(REAL / "tasks" / "cnp_taskswitch.csv.gz", by="switch").sample
    assert sample.window.deadline == pytest.approx(2, abs=0.017)
    assert sample.n_timeouts.sum() == 1084


LIMIT = pl.col("limit")
BY_TRIAL = UNCUT.with_columns(limit=0.8 + 0.3 * (ROW % 3))
EMPTIED = BY_TRIAL.with_columns(pl.when(RT < LIMIT).then(pl.col("rt", "correct")))


@pytest.mark.parametrize("jitter", [0, JITTER])
def test_errors_that_pile_up_at_each_trials_own_deadline_are_time_outs(jitter):
    logged = EMPTIED.with_columns(RT.fill_null(LIMIT + jitter), pl.col("correct").fill_null(0))
    found = ezd.read(logged, deadline="limit").sample.n_timeouts.sum()
    # A real error in the last frame cannot be told from a time-out.
    doubtful = EMPTIED.filter(RT > LIMIT - 0.018, pl.col("correct") == 0).height
    assert 0 <= found - EMPTIED["rt"].null_count() <= doubtful


@pytest.mark.parametrize("per_second", [1, 1000])
def test_a_column_named_deadline_is_used(per_second):
    data = EMPTIED.with_columns(deadline=LIMIT * per_second).drop("limit")
    assert ezd.read(data).recipe.deadline == "deadline"
    assert_same_trials(ezd.read(data), ezd.read(data, deadline="deadline"))
    assert ezd.read(data, screen=False).recipe.deadline is None


@pytest.mark.parametrize("values", [1 + ROW % 3, LIMIT + 0.5, LIMIT - 0.2, pl.lit("short")])
def test_a_column_named_deadline_that_the_rts_do_not_bear_out_is_not_used(values):
    assert ezd.read(EMPTIED.with_columns(deadline=values)).recipe.deadline is None


def test_a_deadline_that_only_most_trials_had_is_applied_to_all():
    data = uncut(n=1000)
    data = data.with_columns(pl.when((RT < 0.9) | (ROW % 10 == 0)).then(pl.col("rt", "correct")))
    trials = ezd.read(data, by="condition")
    assert said(trials.notes, "step_in_rts")
    assert 0.85 < np.max(trials.sample.window.deadline) <= 0.9
    assert trials.sample.n_timeouts.sum() > data["rt"].null_count()


def test_cells_that_were_each_cut_by_their_own_sd_get_their_own_edges():
    limit = (RT.mean() + 2 * RT.std()).over("subject", "condition")
    data = UNCUT.with_columns(rt=RT * (1 + SUBJECT / 10)).with_columns(limit=limit)
    sample = ezd.read(data.filter(RT < LIMIT).drop("limit"), by="condition").sample
    limits = sample.cells.join(
        data.unique(["subject", "condition"]), on=["subject", "condition"], maintain_order="left"
    )["limit"]
    assert list(sample.window.deadline[sample.offsets[:-1]]) == pytest.approx(list(limits), rel=0.1)


def cut_by_group():
    is_patient = SUBJECT % 2 == 0
    data = UNCUT.with_columns(kind=pl.when(is_patient).then(pl.lit("a")).otherwise(pl.lit("b")))
    return data.filter(pl.when(is_patient).then(1.2).otherwise(0.8) > RT)


def test_the_command_compare_finds_the_edges_of_groups(cli):
    cut_by_group().write_csv("groups.csv")
    assert "s for kind b" in cli("compare groups.csv --between kind").err


def test_compare_fits_again_if_groups_have_their_own_edges():
    data = cut_by_group()
    pooled = ezd.compare(ezd.fit(ezd.read(data)), between="kind")
    split = ezd.compare(ezd.fit(ezd.read(data, split_by="kind")), between="kind")
    assert pooled.table.equals(split.table)
    assert "s for kind b" in said(pooled.notes, "deadline") and not said(split.notes, "refitted")


@pytest.mark.parametrize("word", ["timeout", "Timed out", "TOO_SLOW", "no response"])
def test_a_word_for_no_response_marks_a_time_out(word):
    key = pl.when(ROW % 2 == 0).then(pl.lit("f")).otherwise(pl.lit("j"))
    data = timed_out(UNCUT, 1.2, rt=1.2).with_columns(
        response=pl.when(RT == 1.2).then(pl.lit(word)).otherwise(key)
    )
    trials = ezd.read(data, by="condition")
    assert trials.sample.n_timeouts.tolist() == late(UNCUT, 1.2)
    assert not trials.warnings
