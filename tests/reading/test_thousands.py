"""Numbers such as 1,250 in covariates, predictors and filters."""

import polars as pl
import pytest
from helpers import study

import ezdiffusion as ezd
from ezdiffusion.reading.columns import subject_values, with_predictors

IDS = ["a", "b", "c"]
DATA = study(subjects=IDS)


def read(folder, texts, separator, is_joined, **options):
    people = pl.DataFrame({"subject": IDS, "x": texts})
    path = folder / "a.csv"
    if is_joined:
        people.write_csv(path, separator=separator)
        return ezd.read(DATA, join=path, screen=False, **options)
    DATA.join(people, "subject", maintain_order="left").write_csv(path, separator=separator)
    return ezd.read(path, screen=False, **options)


@pytest.mark.parametrize("is_joined", [True, False])
@pytest.mark.parametrize(
    ("texts", "separator", "expected", "is_marked"),
    [
        (["900", "1,250", "22,500"], ",", [900, 1250, 22500], True),
        (["900", "1.250", "22.500"], ";", [900, 1250, 22500], True),
        (["1.250,5", "2.500", "900"], ";", [1250.5, 2500, 900], True),
        (["12.5", "-1,253", "1,250,000"], ",", [12.5, -1253, 1250000], True),
        (["0.512", "1.250", "900"], ",", [0.512, 1.25, 900], False),
        (["0,512", "1,250", "900"], ";", [0.512, 1.25, 900], False),
        (["1,512", "1,250", "2,000"], ";", [1.512, 1.25, 2], False),
        (["16.667", "33.333", "100"], ",", [16.667, 33.333, 100], False),
    ],
)
def test_every_use_sees_the_right_number(
    tmp_path, texts, separator, expected, is_marked, is_joined
):
    trials = read(tmp_path, texts, separator, is_joined)
    assert trials.subjects["x"].to_list() == expected
    assert list(map(float, subject_values(trials, "x").values())) == expected
    extended = with_predictors(trials, ["x"])
    assert extended.sample.predictors["x"][::80].tolist() == expected
    assert [x.code for x in extended.warnings] == (["thousands_marks"] if is_marked else [])
    for where in (f"x >= {max(expected)}", f"x = {expected[1]}"):
        assert len(read(tmp_path, texts, separator, is_joined, where=where)) == 80


@pytest.mark.parametrize(
    ("texts", "separator"),
    [
        (["12", "1,253", "22,517"], ","),
        (["3,100", "1,250", "22,500"], ","),
        (["900", "1.253", "7"], ";"),
    ],
)
def test_an_unclear_mark_is_never_passed_in_silence(tmp_path, texts, separator):
    joined = read(tmp_path, texts, separator, is_joined=True)
    trials = read(tmp_path, texts, separator, is_joined=False)
    for result in (joined, with_predictors(trials, ["x"])):
        assert [x.code for x in result.warnings] == ["unclear_thousands"]
    with pytest.raises(ezd.InputError, match="decimals or thousands"):
        subject_values(trials, "x")
