"""Recognising a conflict task, and choosing its model."""

import numpy as np
import polars as pl
import pytest
from helpers import REAL, needs_real_data

import ezdiffusion as ezd
from ezdiffusion.data.congruency import recognised
from validation.conflict_findings import STANDARD, frame_of

TASKS = REAL / "tasks"


@pytest.fixture(scope="module")
def simon():
    """An early pulse, as in a Simon task."""
    people = ezd.Population.typical("dmc").changed(scale=1, peak_time=(0.04, 0.005), amplitude=0.16)
    return ezd.simulate(people, participants=8, trials=500, seed=1).table


def relabelled(table, congruent, incongruent, name="kind"):
    levels = pl.col("congruency").replace_strict(
        {"congruent": congruent, "incongruent": incongruent}
    )
    return table.select("subject", "rt", "correct", levels.alias(name))


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("x", ["congruent", "incongruent"]),
        ("x", ["Compatible", "Incompatible", "Neutral"]),
        ("x", ["con", "inc", "neu"]),
        ("x", ["CONG", "INCONG"]),
        ("x", ["comp", "incomp"]),
        ("condition1", ["C", "I", "N"]),
        ("congruent_flag", ["true", "false"]),
        ("x", ["c", "ic"]),
        ("x", ["kongruent", "inkongruent"]),
        ("x", ["congruent trial", "non-congruent trial"]),
        ("x", ["flankerCongruent", "flankerIncongruent"]),
        ("x", ["1_con", "2_incon", "3_baseline"]),
        ("congruency", ["1", "-1", "0"]),
        ("is_congruent", ["true", "false"]),
        ("congruent", ["1", "0"]),
        ("incongruent", ["0", "1"]),
    ],
)
def test_words_that_say_congruent(name, levels):
    (found,) = recognised({name: levels})
    assert [found.codes[x] for x in levels] == [1, -1, 0][: len(levels)]


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("x", ["correct", "incorrect"]),
        ("x", ["easy", "hard"]),
        ("x", ["1", "-1"]),
        ("x", ["congruent", "neutral"]),
        ("x", ["congruent", "incongruent", "catch"]),
        ("x", ["con_speed", "con_accuracy", "inc_speed", "inc_accuracy"]),
        ("congruency", ["1", "0"]),
        ("x", ["C", "I"]),
        ("outcome", ["C", "I"]),
        ("status", ["comp", "incomp"]),
        ("block", ["mostly congruent", "mostly incongruent"]),
        ("x", ["prev_con", "prev_inc"]),
        ("congruency_1back", ["congruent", "incongruent"]),
        ("congruency_n-1", ["congruent", "incongruent"]),
        ("prop_congruent", ["1", "0"]),
        ("prev_congruency", ["congruent", "incongruent"]),
    ],
)
def test_words_that_do_not(name, levels):
    assert recognised({name: levels}) == []


def test_every_way_to_give_the_congruency_gives_the_same_fit(simon):
    simon = simon.filter(subject=1)
    expected = ezd.fit(ezd.read(simon, screen=False), model="dmc").table["amplitude"][0]
    numbers = relabelled(simon, 1, -1)
    opaque = relabelled(simon, "a", "b")
    fits = [
        ezd.fit(ezd.read(numbers, congruency="kind", screen=False), model="dmc"),
        ezd.fit(ezd.read(numbers, screen=False), model="dmc", congruency="kind"),
        ezd.fit(ezd.read(opaque, congruency="kind = 'a'", screen=False), model="dmc"),
        ezd.fit(ezd.read(opaque, by="kind", congruency="kind = 'a'", screen=False), model="dmc"),
        ezd.fit(
            ezd.read(relabelled(simon, 1, 0), congruency="2 * kind - 1", screen=False), model="dmc"
        ),
    ]
    for fit in fits:
        assert fit.table["amplitude"].to_list() == pytest.approx([expected] * 2, rel=0.01)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("kind", ("congruent", "incongruent"), ("Congruent", "INCONGRUENT.")),
        ("congruency", ("1", "-1"), ("1.0", "-1.0")),
        ("congruency", ("1.0", "-1.0"), ("1.0", "-1.0")),
        ("congruent", ("True", "False"), ("WAHR", "FALSCH")),
    ],
)
def test_files_may_spell_the_levels_differently(simon, name, first, second):
    clean = simon.filter(pl.col("subject") <= 2)
    mixed = pl.concat(
        relabelled(clean.filter(subject=subject), *levels, name)
        for subject, levels in ((1, first), (2, second))
    )
    found, expected = (ezd.fit(ezd.read(x), model="dmc").table["amplitude"] for x in (mixed, clean))
    assert found.to_list() == pytest.approx(expected.to_list(), rel=0.01)


def test_an_expression_gets_levels_in_words(simon, tmp_path):
    trials = ezd.read(relabelled(simon, 0, 1, "conflict"), congruency="conflict = 0")
    analysis = ezd.write_report(trials, tmp_path / "report.html", model="dmc")
    assert analysis.tests.levels == {"congruency": ["congruent", "incongruent"]}
    assert analysis.tests.table["difference"][0] > 0


@pytest.mark.parametrize("levels", [(1, 0), (2, 1), ("same", "other")])
def test_the_hint_on_unclear_levels_works(simon, levels):
    trials = ezd.read(relabelled(simon.filter(subject=1), *levels, "congruency"))
    with pytest.raises(ezd.InputError) as caught:
        ezd.fit(trials, model="dmc")
    fit = ezd.fit(trials, model="dmc", **caught.value.message.values["example"])
    assert fit.table["amplitude"][0] > 0.005


def test_unclear_levels_are_not_passed_over_in_silence(simon):
    result = ezd.compare(ezd.read(relabelled(simon, 1, 0, "congruency"), by="congruency"))
    assert result.warnings[0].code == "no_conflict_models"


def test_swapped_labels_are_questioned(simon):
    for table, expected in ((simon, False), (relabelled(simon, "incongruent", "congruent"), True)):
        codes = [x.code for x in ezd.fit(ezd.read(table), model="dmc").warnings]
        assert ("reversed_congruency" in codes) == expected


def test_the_column_named_congruency_beats_a_condition(simon):
    blocks = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("con")).otherwise(pl.lit("inc"))
    trials = ezd.read(simon.with_columns(block=blocks), by="block", where="subject = 1")
    assert ezd.fit(trials, model="dmc").sample.congruency.condition == "congruency"


def test_accuracy_is_not_taken_for_congruency(simon):
    letters = pl.when(correct=1).then(pl.lit("C")).otherwise(pl.lit("I"))
    table = simon.with_columns(trial_type=letters, group=pl.col("subject") % 2).drop("congruency")
    assert ezd.compare(ezd.read(table), between="group").models is None


def test_two_conditions_that_give_it_away_together_are_shared(simon):
    target = pl.int_range(pl.len()) % 2
    flanker = pl.when(congruency="congruent").then(target).otherwise(1 - target)
    trials = ezd.read(simon.with_columns(target=target, flanker=flanker), by=["target", "flanker"])
    assert ezd.fit(trials, model="dmc").table["amplitude"].n_unique() == 8


def test_a_subject_with_one_kind_of_trial_gets_no_estimate(simon):
    table = simon.filter((pl.col("subject") > 1) | (pl.col("congruency") == "congruent"))
    row = ezd.fit(ezd.read(table), model="ssp").table.row(0, named=True)
    assert row["interference_time"] is None and row["flags"] == "one kind of trial"


def test_reliability_has_each_parameter_once(simon):
    trials = ezd.read(simon.with_columns(session=pl.int_range(pl.len()) % 2))
    for options in ({"repeats": 1}, {"retest": "session"}):
        table = ezd.reliability(trials, model="dmc", **options).table
        assert "congruency" not in table.columns and table["parameter"].is_unique().all()
    assert "try_conflict_model" in [x.code for x in ezd.reliability(trials, repeats=1).notes]


def test_a_recipe_keeps_the_congruency(simon, tmp_path):
    table = relabelled(simon, "a", "b")
    trials = ezd.read(table, congruency="kind = 'a'")
    (tmp_path / "recipe.toml").write_text(trials.recipe.as_toml())
    again = ezd.read(table, recipe=tmp_path / "recipe.toml")
    assert again.recipe == trials.recipe and again.table.equals(trials.table)


@pytest.mark.parametrize(
    ("analyse", "code"),
    [
        (lambda x: ezd.read(relabelled(x, 1, 0), congruency="kind"), "unclear_congruency"),
        (lambda x: ezd.fit(ezd.read(relabelled(x, "a", "b")), model="dmc"), "no_congruency"),
        (lambda x: ezd.fit(ezd.read(x), "ez", model="dmc"), "method_cannot_fit_model"),
        (lambda x: ezd.select(ezd.read(x), model="dmc"), "congruency_as_factor"),
        (lambda x: ezd.select(ezd.read(x), model="dmc,dmc"), "model_twice"),
        (lambda x: ezd.select(ezd.read(x), "mixed", model="dmc,ssp"), "method_pools_subjects"),
        (lambda x: ezd.fit(ezd.read(x)).delta, "not_split"),
        (
            lambda x: ezd.fit(
                ezd.read(x.filter(congruency="congruent"), congruency="congruency"), model="ssp"
            ),
            "one_congruency",
        ),
        (
            lambda x: ezd.fit(
                ezd.read(relabelled(x, "con", "inc").with_columns(other="kind")), model="dmc"
            ),
            "several_congruencies",
        ),
    ],
)
def test_mistakes(simon, analyse, code):
    with pytest.raises(ezd.InputError) as caught:
        analyse(simon)
    assert caught.value.message.code == code


def test_a_simon_task_is_not_read_as_a_change_of_caution(simon):
    trials = ezd.read(simon, by="congruency")
    standard = ezd.compare(trials, model="ddm")
    assert standard.models is None
    assert standard.table.filter(parameter="boundary")["verdict"][0] != "no evidence"
    for result in (ezd.compare(trials), ezd.compare(ezd.fit(trials))):
        assert result.models["model"][0] == "dmc"
        assert result.fit.spec.model is ezd.DMC
        assert result.table["parameter"].to_list() == ["rt_mean", "accuracy"]
        assert result.notes[0].code == "best_model"


@pytest.mark.parametrize("options", [{"method": "ez"}, {"boundary": "~ 1"}, {"congruency": ""}])
def test_any_option_about_the_model_keeps_the_standard_one(simon, options):
    assert ezd.compare(ezd.read(simon, by="congruency"), **options).models is None


def test_the_standard_model_wins_where_it_is_true(rng):
    normal = rng.standard_normal((10, len(STANDARD.spreads)))
    table = pl.concat(
        frame_of(STANDARD, rng, normal, 400, shifts).with_columns(congruency=pl.lit(level))
        for level, shifts in (("congruent", None), ("incongruent", {"nondecision": 0.05}))
    )
    trials = ezd.read(table, by="congruency")
    result = ezd.compare(trials)
    assert result.models["model", "varies_with_congruency"].row(0) == ("ddm", "nondecision")
    assert result.table.equals(ezd.compare(trials, model="ddm").table)
    assert ezd.compare(ezd.read(table)).within == ["congruency"]


def test_the_ranking_has_the_aic_of_plain_fits(simon):
    trials = ezd.read(simon, by="congruency")
    selection = ezd.select(trials, model="ssp, dmc", repeats=1)
    assert selection.best == {"model": "dmc"}
    for name, aic in selection.overall["model", "aic"].iter_rows():
        assert aic == pytest.approx(ezd.fit(trials, "full", model=name).table["aic"].sum())
    assert ezd.plots.ranking(selection).axes[0].get_title() == "models"


def test_the_commands(cli, tmp_path):
    assert (
        cli(
            "simulate --model ssp --participants 5 --trials 200 --seed 1 --out x.csv --plot x.png"
        ).code
        == 0
    )
    assert (
        "interference_time"
        in cli("fit x.csv --model ssp --figure delta --plot d.png").table.columns
    )
    assert cli("select x.csv --model ddm,ssp --repeats 1").table["model"][0] == "ssp"
    run = cli("report x.csv")
    assert "fits best" in run.err
    assert "The delta plot" in (tmp_path / "report.html").read_text("utf-8")
    wrong = cli("fit x.csv --amplitude 0.01 --scale 0.1")
    assert wrong.code == 2 and "--model dmc" in wrong.err


@needs_real_data
@pytest.mark.parametrize("file", ["ulrich2015_flanker.csv", "hedge2018_flanker.csv.gz"])
def test_real_flanker_reports_lead_with_a_conflict_model(file, tmp_path):
    analysis = ezd.write_report(ezd.read(TASKS / file), tmp_path / "report.html")
    assert analysis.fit.spec.model is ezd.DMC
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.split('<li class="said">')[1].startswith("The diffusion model for conflict tasks")
    delta = analysis.tables["delta"]
    assert np.corrcoef(delta["observed"], delta["predicted"])[0, 1] > 0.8
    assert "The delta plot" in page


@needs_real_data
def test_collapse_beats_flat_boundaries_in_monkeys():
    trials = ezd.read(TASKS / "roitman2002.csv", subject="monkey", by="coherence")
    assert ezd.select(trials, model="ddm,collapsing", repeats=1).best == {"model": "collapsing"}
    tied = {"drift": "~ coherence", "boundary": "~ 1", "nondecision": "~ 1"}
    flat, closing = (
        ezd.fit(trials, "full", model="collapsing", collapse_rate=rate, **tied).table["bic"].sum()
        for rate in (0, "~ 1")
    )
    assert closing < flat - 100
