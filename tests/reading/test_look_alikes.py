"""What looks like practice, a copy or a shared id, and what really is one."""

import numpy as np
import polars as pl
import pytest
from helpers import REAL, needs_real_data

import ezdiffusion as ezd

ROW = pl.int_range(pl.len())


def sessions(column, levels, sizes, subjects=12):
    """Each subject does the levels in turn."""
    labels = np.tile(np.repeat(levels, sizes), subjects)
    rt, correct = ezd.Diffusion(2, 1.2, 0.3, scale=1).simulate(len(labels), seed=1)
    ids = np.arange(len(labels)) // sum(sizes)
    return pl.DataFrame({"subject": ids, column: labels, "rt": rt.round(3), "correct": correct})


def read(data, **options):
    return ezd.read(data, screen=False, **options)


def codes(trials):
    return [warning.code for warning in trials.warnings]


@pytest.mark.parametrize("column", ["block_type", "phase", "task", "condition"])
def test_practiced_is_never_practice(column):
    data = sessions(column, ["practiced", "unpracticed", "novel"], [20, 60, 60])
    assert len(read(data)) == data.height and not read(data).warnings


@pytest.mark.parametrize("column", ["phase", "block_type", "condition", "method"])
@pytest.mark.parametrize(
    "data",
    [
        sessions("x", ["practice", "restudy", "control"], [60, 60, 60]),
        sessions("x", ["test", "practice"], [80, 20]),
        sessions("x", ["practice", "control"], [60, 60]).with_columns(subject=ROW // 60),
    ],
)
def test_a_level_that_is_no_real_practice_is_kept_with_a_warning(column, data):
    trials = read(data.rename({"x": column}), by=column)
    assert len(trials) == data.height and codes(trials) == ["practice_kept"]


@pytest.mark.parametrize("column", ["task", "procedure", "phase", "condition"])
@pytest.mark.parametrize("label", ["practice", "flanker_practice", "PracProc"])
def test_real_practice_goes_whatever_the_options(column, label):
    data = sessions(column, [label, "main"], [20, 80])
    for options in ({}, {"by": column, "rt": "rt", "correct": "correct"}):
        assert len(read(data, **options)) == 12 * 80


def test_practice_as_long_as_a_numbered_block():
    assert len(read(sessions("block", ["practice", "1", "2", "3"], [20] * 4), by="block")) == 720


PLAIN = sessions("condition", ["a", "b"], [40, 40])
COARSE = sessions("block", range(10), [40] * 10).with_columns(
    trial=ROW % 40, rt=(pl.col("rt") * 60).round() / 60
)


@pytest.mark.parametrize(
    "data",
    [
        COARSE,
        COARSE.sort("subject", "trial", "block"),
        COARSE.sort("subject", "trial", "block").drop("block"),
        COARSE.sort("subject", "rt"),
        COARSE.drop("trial", "block"),
        COARSE.sort("subject", "block", "rt").drop("trial", "block"),
        COARSE.with_columns(trial=ROW % 400 // 10).drop("block"),
    ],
)
def test_rows_that_agree_by_chance_stay(data):
    trials = read(data)
    assert len(trials) == data.height and not trials.warnings


@pytest.mark.parametrize("index", [None, "", "counter"])
@pytest.mark.parametrize(
    "messy",
    [
        pl.concat([PLAIN] * 3),
        pl.concat([PLAIN] * 3).sample(fraction=1, shuffle=True, seed=1),
        pl.concat([PLAIN, PLAIN.head(30)]),
        pl.concat([PLAIN[:50], PLAIN[30:]]),
    ],
)
def test_copies_without_a_trial_number(tmp_path, messy, index):
    (messy if index is None else messy.with_row_index(index)).write_csv(tmp_path / "a.csv")
    for by in (None, "condition"):
        trials = read(tmp_path / "a.csv", by=by)
        assert len(trials) == PLAIN.height and codes(trials) == ["repeated_rows"]


def test_single_copies_where_trials_are_numbered_within_blocks():
    assert len(read(pl.concat([COARSE, COARSE[::97]]))) == COARSE.height


def test_rows_doubled_in_one_condition():
    data = sessions("condition", ["a", "b"], [40, 40], 1).unique("rt", maintain_order=True)
    messy = data[sorted([*range(data.height), *range(30)])]
    assert len(read(messy)) == data.height


@pytest.mark.parametrize("other", [{"condition": pl.lit("c")}, {"trial": pl.col("trial") + 80}])
def test_repeated_rts_in_rows_that_differ_are_kept_with_a_warning(other):
    numbered = PLAIN.with_columns(trial=ROW).head(80)
    trials = read(pl.concat([numbered, numbered.head(30).with_columns(**other)]))
    assert len(trials) == 110 and codes(trials) == ["repeated_rts"]


@needs_real_data
def test_a_real_session_whose_rts_repeat():
    trials = read(REAL / "classic" / "rr98.csv")
    assert "n_repeated_row" not in trials.table
    assert trials.warnings[0].values["subjects"] == ["nh"]


def stacked(column, levels):
    """All ids with one level, and then all with the other."""
    return sessions(column, levels, [60, 60]).sort(column, maintain_order=True)


DAY = ROW // 720


@pytest.mark.parametrize(
    ("data", "column"),
    [
        (stacked("status", ["ctl", "pat"]).with_columns(day=DAY), "status"),
        (stacked("hand", ["a", "b"]).with_columns(day=DAY), "hand"),
        (sessions("status", ["ctl", "pat"], [60, 60]), "status"),
        (sessions("kind", ["young", "old"], [60, 60]), "kind"),
        (sessions("type", ["Patient", "Control"], [60, 60]), "type"),
    ],
)
def test_shared_ids_are_asked_about_once(data, column):
    with pytest.raises(ezd.InputError, match=f"more than one {column}"):
        read(data)
    assert not read(data, subject="subject").warnings


@pytest.mark.parametrize(
    "data",
    [
        sessions("arm", ["left", "right"], [60, 60]),
        sessions("status", ["old", "new"], [1, 1], 12 * 60).with_columns(subject=ROW // 120),
        sessions("face_age", ["young", "old"], [60, 60]),
        sessions("kind", ["control", "load"], [60, 60]),
        stacked("drug", ["a", "b"]).with_columns(session=DAY),
        stacked("drug", ["a", "b"]).with_columns(day=(DAY + pl.col("subject")) % 2),
    ],
)
def test_the_same_people_are_read_without_a_question(data):
    trials = read(data)
    assert trials.table.height == 12 and not trials.warnings
