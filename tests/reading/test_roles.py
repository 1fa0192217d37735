"""No column takes two roles, and no guess contradicts an option."""

import numpy as np
import polars as pl
import pytest
from helpers import study, two_choice
from polars.testing import assert_frame_equal

import ezdiffusion as ezd

DATA = study(subjects="abcd")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (DATA.rename({"correct": "CorrectResp"}), {"correct": "CorrectResp"}),
        (DATA.rename({"correct": "CorrectResp"}), {"correct": "CorrectResp = 1"}),
        (DATA.rename({"correct": "hit"}), {"correct": "hit", "stimulus": "hit"}),
        (DATA.with_columns(correct_response="correct"), {}),
        (DATA.with_columns(correct_key=1 - pl.col("correct")), {}),
        (DATA.with_columns(response=pl.lit("space")), {}),
    ],
)
def test_resampling_is_never_stratified_by_accuracy(data, options):
    trials, plain = ezd.read(data, **options), ezd.read(DATA)
    assert_frame_equal(ezd.fit(trials, bootstrap=20).table, ezd.fit(plain, bootstrap=20).table)
    assert_frame_equal(ezd.reliability(trials).table, ezd.reliability(plain).table)


def test_identical_people_have_no_reliability():
    everyone = ezd.Population(scale=1, drift=1.5, boundary=1.2, nondecision=0.35)
    data = ezd.simulate(everyone, participants=200, trials=100, seed=1).table
    trials = ezd.read(data.rename({"correct": "CorrectResp"}), correct="CorrectResp")
    assert trials.recipe.stimulus is None
    assert ezd.reliability(trials).table["r"].abs().max() < 3.6 / np.sqrt(200)


def test_a_real_column_of_right_answers_is_still_the_stimulus(rng):
    data = two_choice(rng, 100).select(
        "rt", correct_response="stimulus", correct=pl.col("response") == pl.col("stimulus")
    )
    assert ezd.read(data).recipe.stimulus == "correct_response"


def test_a_column_named_in_an_option_is_not_guessed_for_another_role():
    items = DATA.rename({"subject": "person", "condition": "id"})
    assert ezd.read(items, by="id").recipe.subject == ("person",)
    named = DATA.rename({"subject": "key"})
    assert ezd.read(named, subject="key").recipe.response is None
    sides = DATA.rename({"correct": "score"}).with_columns(correct=pl.int_range(pl.len()) % 2)
    assert ezd.read(sides, stimulus="correct").recipe.correct == "score"


def test_one_column_in_two_options_is_refused():
    with pytest.raises(ezd.InputError, match="correct= and subject= both name correct"):
        ezd.read(DATA, correct="correct", subject="correct")


@pytest.mark.parametrize("method", ["ez", "simple", "regularized"])
@pytest.mark.parametrize("scoring", [{}, {"stimulus": "stimulus"}])
def test_a_subject_who_gave_only_the_lower_response_is_flagged(rng, method, scoring):
    data = two_choice(rng, 200, 2, start=0.6).with_columns(
        response=pl.when(subject=1).then(pl.lit("b")).otherwise("response")
    )
    if not scoring:
        data = data.drop("stimulus")
    table = ezd.fit(ezd.read(data, response="response", upper="a", **scoring), method).table
    assert table["flags"].str.contains("only one response").to_list() == [False, True]
