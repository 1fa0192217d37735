"""Missing cells, and codes for missing values."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from helpers import margin
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.data.codes import missing_codes

SUBJECT = pl.col("subject")
HARD = pl.col("difficulty") == "hard"
CUE_B = pl.col("cue") == "b"
FIRST_EIGHT = [str(x) for x in range(8)]


def experiment(subjects=20, trials=80):
    """Only difficulty has an effect. The first half of the subjects are the younger group."""
    cells = list(product(range(subjects), "ab", ("easy", "hard")))
    data = pl.DataFrame(cells, ["subject", "cue", "difficulty"], orient="row")
    data = data[np.repeat(np.arange(len(cells)), trials)]
    drift = np.where(data["difficulty"] == "hard", 0.7, 2.5)
    rt, correct = ezd.Diffusion(drift, 1.2, 0.35, scale=1).simulate(seed=1)
    return data.with_columns(
        rt=rt, correct=correct, group=subjects / 2 <= SUBJECT, age=20 + SUBJECT
    )


def fitted(data, by=("cue", "difficulty")):
    return ezd.fit(ezd.read(data, by=list(by)), "ez", scale=1)


def drift_test(fit, **design):
    return ezd.compare(fit, **design).table.row(0, named=True)


@pytest.mark.parametrize("absent", [True, False])
def test_a_subject_who_lacks_a_cell_is_compared_on_the_others(absent):
    lacking = (SUBJECT < 8) & CUE_B & HARD
    data = experiment()
    data = data.filter(~lacking | ((pl.int_range(pl.len()) % 80 == 0) & (not absent)))
    fit = fitted(data)
    result = ezd.compare(fit, within="cue")
    matched = fit.table.filter(~(SUBJECT.is_in(FIRST_EIGHT) & HARD))
    means = matched.pivot("cue", index="subject", values="drift", aggregate_function="mean")
    assert_allclose(result.table["statistic", "p"].row(0), stats.ttest_rel(means["b"], means["a"]))
    assert result.incomplete == FIRST_EIGHT and result.left_out.is_empty()
    assert ", ".join(FIRST_EIGHT) in result.warnings[0]
    assert_allclose(result.means["drift"].diff()[1], result.table["difference"][0])


def test_a_level_that_a_whole_group_lacks_is_not_compared():
    fit = fitted(experiment().filter(~(pl.col("group") & HARD)))
    easy = fit.table.filter(~HARD).group_by(SUBJECT.cast(int)).agg(pl.mean("drift")).sort(SUBJECT)
    expected = stats.ttest_ind(easy["drift"][10:], easy["drift"][:10], equal_var=False)
    result = ezd.compare(fit, between="group")
    assert_allclose(result.table["statistic", "p"].row(0), expected)
    assert "without them: a and hard, b and hard." in result.warnings[1]


GAPS = {
    "within": ((SUBJECT < 8) & CUE_B & HARD, {"within": "cue"}),
    "opposite": ((SUBJECT < 8) & (CUE_B == HARD), {"within": "cue"}),
    "between": ((SUBJECT < 6) & HARD, {"between": "group"}),
    "covariate": ((SUBJECT < 8) & HARD, {"within": "cue", "covariate": "age"}),
}


@pytest.mark.parametrize("kind", GAPS)
def test_gaps_raise_no_false_alarms_and_hide_no_effect(rng, kind):
    """Normal values replace the estimates, so that hundreds of studies take only seconds."""
    lacking, design = GAPS[kind]
    data = experiment().filter(~lacking)
    fit = fitted(data, by=("cue", "difficulty", "group", "age"))
    subject = fit.table["subject"].cast(int).to_numpy()
    hard, cue_b = fit.table.select(HARD, CUE_B).to_numpy().T
    effect = {"between": 2.5 * (subject >= 10), "covariate": 0.25 * subject}.get(kind, 1.0 * cue_b)
    name = list(design.values())[-1]

    def significant(true_effect):
        drift = true_effect - 3 * hard + rng.normal(size=20)[subject] + rng.normal(size=len(hard))
        intervals = {"drift": fit.estimates.intervals["drift"]}
        estimates = replace(fit.estimates, values={"drift": drift}, intervals=intervals)
        table = ezd.compare(replace(fit, estimates=estimates), **design).table
        return table.filter(parameter="drift", effect=name)["p"][0] < 0.05

    assert np.mean([significant(0) for _ in range(200)]) < 0.05 + margin(0.05, 200, len(GAPS))
    assert np.mean([significant(effect) for _ in range(40)]) > 0.9 - margin(0.9, 40, len(GAPS))


@pytest.mark.parametrize(
    "label",
    [
        pl.col("cue") + pl.col("difficulty"),
        pl.format("{}{}", (SUBJECT % 2 == 0) == CUE_B, "difficulty"),
        pl.format("{}{}", "group", "difficulty"),
        pl.when("group").then("difficulty").otherwise(pl.lit("none")),
        pl.format("{}{}{}", SUBJECT, "cue", "difficulty"),
    ],
    ids=["nested", "counterbalanced", "by group", "in one group", "own items"],
)
def test_designs_in_which_nobody_has_every_cell_get_plain_averages(label):
    fit = fitted(experiment().with_columns(kind=label), by=("cue", "kind"))
    means = fit.table.pivot("cue", index="subject", values="drift", aggregate_function="mean")
    result = ezd.compare(fit, within="cue")
    assert_allclose(result.table["statistic", "p"].row(0), stats.ttest_rel(means["b"], means["a"]))
    mixed = ezd.compare(fit, within="cue", between="group")
    assert mixed.table["n_subjects"][0] == 20 and result.incomplete == mixed.incomplete == []


def test_select_finds_no_effect_of_a_gap():
    data = experiment(40, 300).filter(~((SUBJECT < 16) & HARD))
    trials = ezd.read(data, by=["cue", "difficulty"])
    result = ezd.select(trials, between="group", candidates=["none", "drift"])
    aic = dict(result.overall["model", "aic"].rows())
    # With no effect, AIC's gain from one more mean is a χ² with 1 df, less 2.
    assert aic["none"] - aic["drift"] < stats.chi2.isf(0.001, 1) - 2
    assert "14, 15." in result.warnings[0]


def test_select_names_those_who_lack_a_cell():
    data = experiment().filter(~((SUBJECT < 8) & CUE_B & HARD))
    result = ezd.select(ezd.read(data, by=["cue", "difficulty"]), within="cue", repeats=2)
    assert result.best == {"cue": "none"} and ", ".join(FIRST_EIGHT) in result.warnings[0]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([21, 34] + [999] * 14, [999]),
        ([*range(18, 46), 99, -9], [-9, 99]),
        ([*range(18, 80, 3), -1], [-1]),
        ([0, 1, 9999], [9999]),
        ([85, 97, 99, 104, 120, 999], [999]),
        ([101, 108, 112, 125, 99], []),
        ([-1, -0.2, 0.3, 0.9, 1.7], []),
        ([-1, 1], []),
        ([-1, 0, 1], []),
        ([*range(18, 30), 500], []),
    ],
)
def test_which_numbers_are_codes(values, codes):
    assert missing_codes(np.array(values, float)) == codes


def with_age(value, subjects):
    return experiment().with_columns(age=pl.when(subjects > SUBJECT).then(value).otherwise("age"))


def test_a_code_stays_out_of_a_correlation_unless_the_user_insists():
    fit = fitted(with_age(999, 8), by=())
    result = ezd.compare(fit, covariate="age")
    expected = stats.pearsonr(np.arange(28, 40), fit.table["drift"][8:])
    assert_allclose(result.table["effect_size", "p"].row(0), expected)
    assert result.left_out["subject"].to_list() == FIRST_EIGHT
    assert "covariate='age / 1000'" in result.warnings[1]
    expected = stats.pearsonr([999] * 8 + list(range(28, 40)), fit.table["drift"])
    assert_allclose(drift_test(fit, covariate="age / 1000")["p"], expected.pvalue)


def test_a_far_value_that_is_no_code_is_kept_with_a_warning():
    result = ezd.compare(fitted(with_age(500, 1), by=()), covariate="age")
    assert result.left_out.is_empty() and "where='age <> 500'" in result.warnings[-1]


def test_a_code_in_a_formula_is_refused():
    with pytest.raises(ezd.InputError, match=r"age = 999 .* where=.age NOT IN \(999\)"):
        ezd.fit(ezd.read(with_age(999, 8)), nondecision="~ age")
    trial = pl.int_range(pl.len())
    data = experiment(2).with_columns(
        theta=pl.when(trial % 9 == 0).then(-99).otherwise(trial / 600)
    )
    with pytest.raises(ezd.InputError, match="theta = -99"):
        ezd.fit(ezd.read(data), "simple", drift="~ theta")
    for where, formula in (("theta NOT IN (-99)", "~ theta"), (None, "~ `theta / 1000`")):
        assert ezd.fit(ezd.read(data, where=where), "simple", drift=formula).table.height == 2
