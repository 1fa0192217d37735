"""Simulated files in the layout of each kind of software need no options."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import study

import ezdiffusion as ezd

DATA = study(subjects=["1", "2"])


def psychopy(subject, rt, correct, kind):
    loop = {"practice": "practice_loop.thisN", "intro": "intro.thisN"}.get(kind, "trials.thisN")
    if kind == "intro":
        return [{"participant": subject, "go.keys": "space", "go.rt": rt, "expName": "x"}]
    key = (
        {"key.keys": "None", "key.corr": 0}
        if kind == "timeout"
        else {"key.keys": "fj"[correct], "key.corr": correct, "key.rt": rt}
    )
    return [{"participant": subject, loop: 0, **key, "expName": "x"}]


def jspsych(subject, rt, correct, kind):
    row = {
        "subject": subject,
        "trial_type": "html-keyboard-response",
        "time_elapsed": 5,
        "task": kind,
    }
    answer = {"rt": "null" if kind == "timeout" else round(rt * 1000), "correct": bool(correct)}
    return [
        row | {"rt": "null", "task": "cross"},
        row | (answer if kind != "intro" else {"rt": 5000}),
    ]


def opensesame(subject, rt, correct, kind):
    row = {
        "subject_nr": subject,
        "acc": 1,
        "avg_rt": rt * 900,
        "practice": "yes" if kind in ("practice", "intro") else "no",
    }
    answer = ("None", 2000, 0) if kind == "timeout" else ("zm"[correct], rt * 1000, correct)
    names = ("response", "response_time", "correct")
    return [
        row
        | {
            name + item: x
            for item in ("", "_keyboard")
            for name, x in zip(names, answer, strict=True)
        }
    ]


def eprime(subject, rt, correct, kind):
    procedure = {"practice": "PracProc", "intro": "Welcome"}.get(kind, "TrialProc")
    answer = {
        "Stim.ACC": correct,
        "Stim.RT": round(rt * 1000) * (kind != "timeout"),
        "Stim.RTTime": 9e4 + rt,
    }
    return [{"Subject": subject, "Procedure[Trial]": procedure, **answer}]


def gorilla(subject, rt, correct, kind):
    row = {
        "Participant Private ID": subject,
        "display": kind,
        "Zone Type": "response_keyboard",
        "Attempt": 1,
    }
    row |= {
        "Reaction Time": rt * 1000,
        "Correct": correct,
        "Incorrect": 1 - correct,
        "Timed Out": None,
    }
    if kind == "intro":
        return [row | {"Zone Type": "continue_button"}]
    if kind == "timeout":
        return [
            row | {"Zone Type": "timelimit_screen", "Attempt": None, "Timed Out": 1, "Correct": 0}
        ]
    return [row] + [row | {"Attempt": 2, "Correct": 1, "Reaction Time": rt * 2000}] * (1 - correct)


def inquisit(subject, rt, correct, kind):
    block = {"practice": "practice", "intro": "instructions"}.get(kind, "test")
    answer = (
        {"response": 0, "correct": 0}
        if kind == "timeout"
        else {"response": 18 + correct, "correct": correct}
    )
    return [
        {
            "subject": subject,
            "blockcode": block,
            "trialcode": "t",
            **answer,
            "latency": round(rt * 1000),
        }
    ]


def examples(subject):
    """Each subject's rows: an instruction, practice, trials and three time-outs."""
    trials = [
        (rt, correct, "trial")
        for rt, correct in DATA.filter(subject=subject)["rt", "correct"].rows()
    ]
    return [(3.2, 0, "intro"), *[(0.9, 1, "practice")] * 6, *trials, *[(2.0, 0, "timeout")] * 3]


def assert_read_as_the_study(trials, timeouts=3):
    expected = ezd.read(DATA).frame
    assert trials.frame["subject", "correct"].equals(expected["subject", "correct"])
    np.testing.assert_allclose(trials.frame["rt"], expected["rt"])
    assert trials.table["n_no_response"].to_list() == [timeouts] * 2


@pytest.mark.parametrize("layout", [psychopy, jspsych, opensesame, eprime, gorilla, inquisit])
def test_software_with_a_header(tmp_path, layout):
    for subject in "12":
        rows = [row for example in examples(subject) for row in layout(subject, *example)]
        text = [{name: None if x is None else str(x) for name, x in row.items()} for row in rows]
        pl.DataFrame(text, infer_schema_length=None).write_csv(tmp_path / f"run {subject}.csv")
    trials = ezd.read(tmp_path)
    assert_read_as_the_study(trials)
    assert layout.__name__ in " ".join(trials.notes).lower().replace("-", "")
    assert not trials.warnings
    (tmp_path / "recipe.toml").write_text(trials.recipe.as_toml())
    assert_read_as_the_study(ezd.read(tmp_path, recipe=tmp_path / "recipe.toml"))


def test_jspsych_json(tmp_path):
    for subject in "12":
        rows = [row for example in examples(subject) for row in jspsych(subject, *example)]
        (tmp_path / f"{subject}.json").write_text(json.dumps(rows).replace('"null"', "null"))
    assert_read_as_the_study(ezd.read(tmp_path))


def test_eprime_log(tmp_path):
    for subject in "12":
        lines = ["*** Header Start ***", f"Subject: {subject}", "*** Header End ***"]
        frames = [(2, eprime(subject, *example)[0]) for example in examples(subject)]
        for level, frame in [*frames, (1, {"Group": 1})]:
            fields = [f"\t{name}: {value}" for name, value in frame.items()]
            lines += [f"Level: {level}", "*** LogFrame Start ***", *fields, "*** LogFrame End ***"]
        (tmp_path / f"{subject}.txt").write_text("\r\n".join(lines), "utf-16")
    assert_read_as_the_study(ezd.read(tmp_path))


def test_psytoolkit(tmp_path):
    for subject in "12":
        lines = []
        for i, (rt, correct, kind) in enumerate(examples(subject)[1:], 1):
            block = "training" if kind == "practice" else "real"
            lines.append(f"{block} {i} {3 if kind == 'timeout' else 2 - correct} {rt * 1000:.0f}")
        (tmp_path / f"{subject}.txt").write_text("\n".join(lines))
    assert_read_as_the_study(ezd.read(tmp_path))


def test_fast_dm(tmp_path):
    for subject in "12":
        rows = DATA.filter(subject=subject)["condition", "correct", "rt"]
        rows.write_csv(tmp_path / f"{subject}.dat", separator=" ", include_header=False)
    assert_read_as_the_study(ezd.read(tmp_path), timeouts=0)


def test_hddm_with_signed_rts():
    signed = pl.col("rt") * (2 * pl.col("correct") - 1)
    data = DATA.select(subj_idx="subject", rt=signed, response=pl.col("correct") * 1.0)
    assert_read_as_the_study(ezd.read(data), timeouts=0)


def test_bids_pools_runs_but_not_tasks(tmp_path):
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-1\t20\n")
    for i, run in enumerate(DATA.iter_slices(40)):
        folder = tmp_path / f"sub-{run['subject'][0]}" / "beh"
        folder.mkdir(parents=True, exist_ok=True)
        events = run.select("correct", onset=1, duration=2, response_time="rt")
        events.write_csv(folder / f"{folder.parent.name}_task-a_run-{i}_events.tsv", separator="\t")
    assert_read_as_the_study(ezd.read(tmp_path), timeouts=0)
    events.write_csv(folder / "sub-2_task-b_events.tsv", separator="\t")
    with pytest.raises(ezd.InputError, match="by='task'"):
        ezd.read(tmp_path)
    assert_read_as_the_study(ezd.read(tmp_path, where="task = 'a'"), timeouts=0)


def test_several_readings_are_listed_and_none_is_picked():
    data = DATA.select("subject", **{"a.rt": "rt", "a.corr": "correct", "a.keys": pl.lit("f")})
    data = data.with_columns(
        **{"b.rt": pl.col("a.rt").reverse(), "b.corr": pl.col("a.corr").reverse()}
    )
    with pytest.raises(
        ezd.InputError, match=r"rt='a.rt', correct='a.corr'\n  rt='b.rt', correct='b.corr'"
    ):
        ezd.read(data)
    assert ezd.read(data, rt="b.rt").recipe.correct == "b.corr"


def test_an_explicit_filter_replaces_the_guessed_one():
    rows = pl.DataFrame([row for example in examples("1") for row in inquisit("1", *example)])
    assert len(ezd.read(rows, where="blockcode <> 'instructions'")) == len(ezd.read(rows)) + 6
