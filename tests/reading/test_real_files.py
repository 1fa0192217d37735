import polars as pl
import pytest
from helpers import REAL, needs_real_data
from numpy.testing import assert_allclose

import ezdiffusion as ezd

pytestmark = needs_real_data

EXPORT = {"correct": "stim.RESP = 1", "where": "type <> 'repeat@'", "by": "REPLACE(type, '@', '')"}
SEMICOLON = {"where": "phase = 'exp' AND catch = 0", "by": "task"}
READINGS = {
    "psychopy-dots": {"stimulus": "direction", "key_map": "f=left,j=right", "by": "cue"},
    "psychopy-iat": {
        "rt": "requiredResponse.rt",
        "correct": "feedbackResponse.rt IS NULL",
        "by": "block",
    },
    "pavlovia-grammar": {
        "rt": "Partz_no_partm.rt",
        "correct": "(Partz_no_partm.keys = 'z') = (test LIKE '%When%' OR test NOT LIKE '%viol%')",
        "by": "SPLIT_PART(test, '/', 1)",
    },
    "eprime-log": {
        "rt": "COALESCE(conDisplay.RT, incDisplay.RT)",
        "correct": "COALESCE(conDisplay.ACC, incDisplay.ACC)",
        "by": "Procedure",
    },
    "eprime-export": EXPORT,
    "eprime-export-utf16": EXPORT,
    "bids-flanker": {"by": "SPLIT_PART(trial_type, '_', 1)"},
    "bids-simon": {"rt": "Stimulus", "where": "duration > 0", "by": "StimVar"},
    "semicolon": SEMICOLON,
    "decimal-comma": SEMICOLON,
}


def test_every_expected_row():
    expected = pl.read_csv(REAL / "raw" / "expected.csv")
    for (name,), rows in expected.group_by("file"):
        trials = ezd.read(REAL / "raw" / name, screen=False, **READINGS[name.split("/")[0]])
        table = ezd.fit(trials).table.with_columns(trials.table["n_no_response"])
        assert table.to_series(1).to_list() == rows["condition"].to_list(), name
        assert_allclose(table[rows.columns[2:]], rows[:, 2:], rtol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("folder", "subjects"), [("psychopy-dots", 9), ("bids-simon", 3), ("semicolon", 2)]
)
def test_folders(folder, subjects):
    trials = ezd.read(REAL / "raw" / folder, **READINGS[folder])
    assert trials.table["subject"].n_unique() == subjects


def test_three_title_rows_and_bare_carriage_returns():
    trials = ezd.read(REAL / "raw" / "eprime-export-titles", rt="TestButton2.RT", correct="1")
    assert trials.columns[:2] == ["ExperimentName", "Subject"]
    assert set(trials.frame["rt"]) == {6.878}


def test_ids_shared_between_groups():
    path = REAL / "classic" / "med_dec.csv"
    assert "several people" in ezd.read(path, subject="id").warnings[0]
    assert ezd.read(path, subject=["group", "id"]).table.height == 55
