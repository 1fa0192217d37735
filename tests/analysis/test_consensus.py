"""The default tests: in the mixed model, with EZ to confirm them."""

import pickle

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, REAL, margin, needs_real_data, two_choice
from numpy.testing import assert_allclose
from populations import MAIN, changed, people, row, trials_of
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.analysis import verdicts

TRIALS = ezd.read(EXAMPLE, by="condition")
IN_Y = pl.col("group") == "y"
STUDIES = 20


def compared(rng, cells, by="condition", **options):
    return ezd.compare(ezd.read(trials_of(rng, cells), by=by), scale=1, **options)


def test_an_effect_on_caution_stays_out_of_drift(rng):
    rows = []
    for _ in range(STUDIES):
        result = compared(rng, changed(people(rng, 30), "boundary", 1.8))
        assert row(result, "boundary")["verdict"] == "effect"
        rows.append(row(result, "drift"))
    drift = pl.DataFrame(rows)
    assert (drift["p"] < 0.05).mean() < 0.05 + margin(0.05, STUDIES)
    assert (drift["p_ez"] < 0.05).mean() > 0.5
    assert drift["verdict"].mode().item() == "depends on the model"


def test_unequal_cells_are_no_effect(rng):
    sizes = pl.col("condition").replace_strict({"a": 72, "b": 24})
    tables = [compared(rng, people(rng, 40).with_columns(n=sizes)).table for _ in range(STUDIES)]
    p = pl.concat(tables).filter(pl.col("parameter").is_in(MAIN))["p"]
    assert (p < 0.05).mean() < 0.05 + margin(0.05, len(p))


@pytest.mark.parametrize(
    ("mixed", "ez", "sign_of_ez", "could_leak", "p", "verdict"),
    [
        (0.01, 0.02, 1, True, 0.02, "effect"),
        (0.01, 0.3, 1, True, 0.3, "depends on the model"),
        (0.01, 0.3, 1, False, 0.01, "effect"),
        (0.3, 0.01, 1, False, 0.3, "depends on the model"),
        (0.01, 0.01, -1, False, 1, "depends on the model"),
        (0.2, 0.3, 1, True, 0.3, "no evidence"),
        (0.01, None, 1, True, 0.01, "effect"),
    ],
)
def test_the_rule(mixed, ez, sign_of_ez, could_leak, p, verdict):
    def table(p, sign):
        columns = {"parameter": "drift", "difference": sign * 1.0, "statistic": 1.0, "p": p or 1.0}
        return verdicts.judged(pl.DataFrame(columns), ["parameter"]).head(p is not None)

    keys = ["parameter"]
    found = verdicts.consensus(
        table(mixed, 1), table(ez, sign_of_ez), pl.Series([could_leak]), keys, keys
    )
    assert found["p", "verdict", "p_mixed", "p_ez"].row(0) == (p, verdict, mixed, ez)


def test_a_fit_gets_the_default_unless_its_method_was_named():
    default = ezd.compare(TRIALS)
    assert ezd.compare(ezd.fit(TRIALS)).table.equals(default.table)
    assert ezd.compare(TRIALS, method="consensus").table.equals(default.table)
    for method in ("ez", "mixed"):
        named = ezd.compare(ezd.fit(TRIALS, method))
        assert named.table.equals(ezd.compare(TRIALS, method=method).table)
        assert named.method == method
        assert_allclose(named.table["p"][:3], default.table[f"p_{method}"][:3])
    copy = pickle.loads(pickle.dumps(default))  # noqa: S301
    assert copy.contrasts.equals(default.contrasts)


def test_with_many_trials_the_model_tests_as_the_true_values_would(rng):
    """Trial noise is then small beside the differences between people, in unequal groups."""
    cells = people(rng, 18, "abc").with_columns(n=1500)
    cells = cells.with_columns(drift=pl.col("drift") + rng.normal(0, 0.5, cells.height))
    cells = changed(changed(cells, "drift", 1.2), "drift", 0.8, where=IN_Y)
    data = trials_of(rng, cells, drift_sd=0, start_range=0)
    options = {"between": "group", "within": "condition", "scale": 1, "drift_sd": 0}
    result = ezd.compare(ezd.read(data, by="condition"), **options, start_range=0)
    truth = cells.group_by("group", "condition").agg(pl.mean("drift")).sort("group", "condition")
    # A cell's drift errs by about 0.07, and the smaller group has 6 subjects.
    assert_allclose(result.means["drift"], truth["drift"], atol=3.5 * 0.07 / np.sqrt(6))
    assert result.means["n_subjects"].to_list() == [12] * 3 + [6] * 3

    by_subject = cells.group_by("subject", "group").agg(pl.mean("drift"))
    first, second = (by_subject.filter(group=x)["drift"] for x in "xy")
    welch = stats.ttest_ind(second, first, equal_var=False)
    group = row(result, "drift", "group")
    assert abs(group["difference"] - (second.mean() - first.mean())) < 3.5 * 0.07 / np.sqrt(12)
    error = (second.mean() - first.mean()) / welch.statistic
    assert_allclose([group["difference"] / group["statistic"], group["df"]], [error, welch.df], 0.1)

    cells = cells.with_columns(wide=pl.col("drift") - pl.col("drift").mean().over("subject"))
    means = cells.group_by("group", "condition").agg(pl.mean("wide"))
    means = means.group_by("condition").agg(pl.mean("wide"))
    error = cells.select(pl.col("wide") - pl.col("wide").mean().over("group", "condition"))
    f = (means["wide"] ** 2).sum() / 2 * 4 / (1 / 12 + 1 / 6) / ((error["wide"] ** 2).sum() / 32)
    assert_allclose(row(result, "drift")["statistic"], f, rtol=0.3)


def test_differences_follow_the_scale():
    at_1, at_default = (row(ezd.compare(TRIALS, scale=x), "drift") for x in (1, None))
    assert_allclose(at_1["difference"], 10 * at_default["difference"])
    assert_allclose(at_1["p"], at_default["p"])


def test_a_subject_who_lacks_a_level_stays_in_the_model(rng):
    cells = changed(people(rng, 14), "drift", 0.6)
    result = compared(rng, cells.filter((pl.col("subject") != 3) | (pl.col("condition") == "a")))
    assert (row(result, "drift")["n_subjects"], row(result, "rt_mean")["n_subjects"]) == (14, 13)
    assert result.left_out.is_empty()
    assert "3 (no trials in b)" in result.warnings[0]


def test_a_missing_hard_cell_is_no_effect_of_another_factor(rng):
    cells = people(rng, 20, ["a easy", "a hard", "b easy", "b hard"])
    cells = cells.with_columns(
        pl.col("condition").str.head(1), hard=pl.col("condition").str.tail(4)
    )
    cells = changed(cells, "drift", 0.3, where=pl.col("hard") == "hard")
    lacking = (pl.col("subject") < 10) & (pl.col("condition") == "b") & (pl.col("hard") == "hard")
    result = compared(rng, cells.filter(~lacking), by=["condition", "hard"], within="condition")
    assert abs(row(result, "drift")["statistic"]) < stats.t.isf(0.0005, 19)


def test_p_unflagged_is_near_that_of_the_others_alone():
    whole = ezd.compare(TRIALS, between="group")
    others = ezd.read(EXAMPLE, by="condition", where="subject <> 'sim24'")
    expected = stats.norm.isf(ezd.compare(others, between="group").table["p"] / 2)
    assert_allclose(stats.norm.isf(whole.table["p_unflagged"] / 2), expected, atol=0.2)


def test_the_model_alone_judges_the_start(rng):
    parts = [two_choice(rng, 120, 12, start=x).with_columns(cue=pl.lit(str(x))) for x in (0.4, 0.6)]
    result = ezd.compare(
        ezd.read(pl.concat(parts), upper="a", by=["cue", "stimulus"]), within="cue"
    )
    start = row(result, "start", "cue")
    assert (start["verdict"], start["p_ez"]) == ("effect", None)
    assert abs(start["difference"] - 0.2) < start["difference_upper"] - start["difference_lower"]
    assert (result.means["drift"] > 0.1).all()  # both stimuli count toward the correct response


def test_two_subjects_get_ez_with_a_warning():
    result = ezd.compare(ezd.read(EXAMPLE, by="condition", where="subject < 'sim03'"))
    assert (result.method, result.warnings[0].code) == ("ez", "mixed_impossible")


def test_nobody_need_have_every_cell(rng):
    cells = changed(people(rng, 24, "abc"), "drift", 0.6)
    result = compared(rng, cells.filter(pl.int_range(pl.len()) % 3 != pl.col("subject") % 3))
    assert (row(result, "drift")["verdict"], row(result, "drift")["n_subjects"]) == ("effect", 24)
    assert [x.code for x in result.warnings] == ["model_alone"]
    assert result.means["drift"].arg_min() == 1


def test_a_mistyped_level_is_named(rng):
    data = trials_of(rng, people(rng, 8))
    data[0, "condition"] = "aa"
    with pytest.raises(ezd.InputError, match="only 1 subject had trials in aa"):
        ezd.compare(ezd.read(data, by="condition"))


def test_a_whole_group_may_be_flagged(rng):
    cells = people(rng, 12).with_columns(group=pl.col("subject") % 3)
    data = trials_of(rng, cells).with_columns(correct=pl.col("correct") | (pl.col("group") == 0))
    result = ezd.compare(ezd.read(data), between="group")
    assert result.table["p_unflagged"].count() == 0


def test_chance_differences_in_a_predictor_are_no_effect(rng):
    cells = people(rng, 12, "ab" * 50).with_columns(n=1, x=rng.normal(size=1200))
    cells = cells.with_columns(drift=pl.col("drift") + 0.8 * pl.col("x"))
    assert "drift" not in compared(rng, cells, drift="~ x").table["parameter"]
    drift = row(compared(rng, cells, drift="~ x + condition"), "drift")
    assert abs(drift["statistic"]) < stats.t.isf(0.0005, 11)


def signed_study(rng, strengths):
    """Drift toward the response 1 is twice the strength."""
    cells = people(rng, 10, range(len(strengths)))
    cells = cells.with_columns(n=400 // len(strengths), x=strengths[cells["condition"]])
    data = trials_of(rng, cells.with_columns(drift=2 * pl.col("x")), drift_sd=0, start_range=0)
    data = data.select(
        "subject", "rt", "x", response=pl.col("correct") * 1, stimulus=(pl.col("x") > 0) * 1
    )
    return data.with_columns(cue=rng.choice(["a", "b"], data.height))


def test_a_drift_that_changes_sign_within_cells_is_not_tested(rng):
    trials = ezd.read(signed_study(rng, rng.normal(size=100)), upper="1", by="cue")
    result = ezd.compare(trials, drift="~ x * cue")
    assert "drift" not in result.table["parameter"]
    assert "sign_changes" in [x.code for x in result.warnings]


def test_select_takes_a_signed_formula_as_fit_does(rng):
    trials = ezd.read(signed_study(rng, np.array([-1, -0.5, 0.5, 1])), upper="1")
    result = ezd.select(trials, candidates=["none", "drift ~ x", "drift ~ C(x)"], repeats=1)
    assert result.best == {"x": "drift ~ x"}


@pytest.mark.parametrize("covariate", ["age", "age * 12"])
def test_what_is_held_constant_cannot_correlate(covariate):
    with pytest.raises(ezd.InputError, match="no longer differs"):
        ezd.compare(TRIALS, covariate=covariate, adjust="age")


def test_the_interval_of_a_correlation_agrees_with_its_p():
    table = ezd.compare(TRIALS, covariate="age").table.filter(test="mixed r")
    excludes_zero = table["effect_size_lower"] * table["effect_size_upper"] > 0
    assert excludes_zero.to_list() == (table["p_mixed"] < 0.05).to_list()
    assert excludes_zero.any() and not excludes_zero.all()


def test_a_correlation_is_with_the_true_values_and_within_groups(rng):
    cells = people(rng, 300).with_columns(n=15)
    noise = rng.normal(size=300)[cells["subject"]]
    cells = cells.with_columns(age=(pl.col("boundary") - 1.25) / 0.2 * 0.6 + 0.8 * noise)
    truth = np.corrcoef(cells["age"], cells["boundary"])[0, 1]
    cells = changed(cells, "nondecision", 1.3, where=IN_Y).with_columns(
        age=pl.col("age") + 3 * IN_Y
    )
    trials = ezd.read(trials_of(rng, cells))
    result = ezd.compare(trials, between="group", covariate="age")
    boundary = row(result, "boundary", "age")
    width = boundary["effect_size_upper"] - boundary["effect_size_lower"]
    assert abs(boundary["effect_size"] - truth) < width / 2 < 0.15
    assert abs(row(result, "nondecision", "age")["statistic"]) < 3.3
    pooled = ezd.compare(trials, between="group", covariate="age", method="ez")
    assert row(pooled, "nondecision", "age")["verdict"] == "effect"


def test_a_covariate_may_correlate_with_an_effect(rng):
    cells = people(rng, 40).with_columns(age=pl.col("subject") % 10)
    result = compared(rng, changed(cells, "drift", 1 - pl.col("age") / 15), covariate="age")
    drift = row(result, "drift", "age:condition")
    assert (drift["verdict"], drift["contrast"]) == ("effect", "b - a")
    assert drift["effect_size"] < -0.5


def test_adjusting_removes_a_difference_that_the_covariate_explains(rng):
    cells = people(rng, 90)
    cells = cells.with_columns(age=1.5 * IN_Y + rng.normal(size=90)[cells["subject"]])
    cells = cells.with_columns(nondecision=pl.col("nondecision") + 0.05 * pl.col("age"))
    trials = ezd.read(trials_of(rng, cells))
    plain, adjusted = (ezd.compare(trials, between="group", adjust=x) for x in (None, "age"))
    assert row(plain, "nondecision", "group")["verdict"] == "effect"
    assert abs(row(adjusted, "nondecision", "group")["statistic"]) < 3.3


def test_select_is_not_misled_by_a_leak(rng):
    trials = ezd.read(trials_of(rng, changed(people(rng, 30), "boundary", 1.8)), by="condition")
    overall = ezd.select(trials, repeats=2).overall
    verdict = dict(ezd.compare(trials).table["parameter", "verdict"].rows())
    assert overall["model"][0] == "+".join(x for x in MAIN if verdict[x] == "effect")
    assert "boundary" in overall["model"][0]
    named = ezd.select(trials, "ez", repeats=2).overall
    assert named["rank"].equals(named["rank_cv"]) and named["cost"].count() == 0


@pytest.mark.parametrize("method", [None, "ez"])
@pytest.mark.parametrize(("at_4", "best"), [(0.8, "drift ~ load"), (0.4, "drift ~ C(load)")])
def test_select_ranks_formulas(rng, method, at_4, best):
    cells = people(rng, 20, [2, 4, 6]).rename({"condition": "load"})
    cells = cells.with_columns(
        pl.col("drift") * pl.col("load").replace_strict({2: 1.0, 4: at_4, 6: 0.6})
    )
    candidates = [
        "none",
        "drift ~ load",
        {"drift": "~ C(load)"},
        "boundary ~ load, nondecision ~ load",
    ]
    trials = ezd.read(trials_of(rng, cells, drift_sd=0, start_range=0))
    result = ezd.select(trials, method, candidates=candidates, repeats=2)
    assert result.best == {"load": best}


@needs_real_data
@pytest.mark.parametrize(
    ("file", "factor"),
    [("classic/speed_acc.csv", "condition"), ("tasks/forstmann2008.csv", "emphasis")],
)
def test_an_instruction_affects_caution(file, factor):
    assert (
        row(ezd.compare(ezd.read(REAL / file), within=factor), "boundary", factor)["verdict"]
        == "effect"
    )
