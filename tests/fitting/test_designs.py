import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, margin, study, two_choice
from numpy.testing import assert_allclose

import ezdiffusion as ezd
from ezdiffusion.fitting import ez2
from ezdiffusion.fitting.formulas import parse_formula
from ezdiffusion.fitting.summaries import Summaries
from ezdiffusion.model.parameters import CORE


def simulated(columns, drift, boundary=1.2, **options):
    rt, upper = ezd.Diffusion(drift, boundary, 0.35, scale=1).simulate(seed=1)
    return ezd.read(pl.DataFrame(columns | {"rt": rt, "correct": upper}), **options)


def test_ez2_returns_the_parameters_from_exact_moments(rng):
    v, t = rng.uniform(0.3, 3, (2, 40)), rng.uniform(0.2, 0.5, (2, 40))
    a, w = rng.uniform(0.7, 2, 40), rng.uniform(0.25, 0.75, 40)
    model, upper = (
        ezd.Diffusion(v * [[-1], [1]], a, t, start=w, scale=1),
        np.array([[False], [True]]),
    )
    n = np.full((2, 40), 1e6)
    found = ez2.solve(Summaries(model.probability(upper), *model.moments(upper)[:2], n, n))
    assert_allclose(found, np.vstack([v, t, a, w]), rtol=1e-8)


@pytest.mark.parametrize("pool_errors", [False, True])
def test_ez2_intervals_cover(rng, pool_errors):
    trials = ezd.read(
        two_choice(rng, 500, 2000, start=0.6), response="response", stimulus="stimulus", upper="a"
    )
    table = ezd.fit(trials, "ez2", scale=1, pool_errors=pool_errors).table.filter(stimulus="b")
    for name, truth in {"drift": -1.5, "boundary": 1.2, "nondecision": 0.35, "start": 0.6}.items():
        covered = ((table[f"{name}_lower"] < truth) & (truth < table[f"{name}_upper"])).mean()
        assert 0.92 - margin(0.92, 2000, 8) < covered < 0.98 + margin(0.98, 2000, 8)


def test_ez2_flags_a_cell_with_no_solution(rng):
    data = two_choice(rng, 200, 2).with_columns(
        rt=pl.when(subject=1, stimulus="a").then(0.5 + pl.col("rt") / 1000).otherwise("rt")
    )
    table = ezd.fit(ezd.read(data), "ez2").table
    assert table["flags"].str.contains("no solution").to_list() == [False, False, True, True]


def test_tying_nothing_is_plain_ez():
    trials = ezd.read(
        study().with_columns(correct=pl.when(subject="07").then(1).otherwise("correct")),
        by="condition",
    )
    columns = [name + end for name in CORE for end in ("", "_se")]
    assert_allclose(
        ezd.fit(trials, drift="~ condition").table[columns],
        ezd.fit(trials).table[columns],
        rtol=1e-8,
    )


def test_the_test_of_fit_rejects_only_false_models():
    index = np.arange(3000 * 400)
    trials = simulated({"subject": index // 400, "load": index % 2}, 1.3 + index % 2, by="load")
    true, false = (
        ezd.fit(trials, **dict.fromkeys(names, "~ 1")).table for names in (CORE[1:], CORE[::2])
    )
    assert 0.03 < (true["fit_p"] < 0.05).mean() < 0.08
    assert (false["fit_p"] < 0.05).mean() > 0.5 and set(true["fit_df"]) == {2}


@pytest.mark.parametrize("method", ["ez", "simple", "full", "regularized"])
def test_slopes_factors_and_interactions(rng, method):
    strength, fast = rng.choice([0.5, 1, 2, 4], 8000), rng.random(8000) < 0.5
    columns = {"strength": strength, "pace": np.where(fast, "speed", "care")}
    trials = simulated(columns, 0.2 + strength * (0.5 + 0.2 * fast), 1.5 - 0.5 * fast)
    options = {
        "drift": "~ strength * pace",
        "boundary": "~ pace",
        "nondecision": "~ 1",
        "contaminants": 0,
    }
    fit = ezd.fit(trials, method, scale=1, **options)
    found = fit.coefficients
    assert found["term"].to_list() == [
        "Intercept",
        "strength",
        "pace[speed]",
        "strength:pace[speed]",
        "Intercept",
        "pace[speed]",
        "Intercept",
    ]
    assert fit.table.height == 8 and fit.table["nondecision"].n_unique() == 1
    if method != "regularized":  # its penalties pull these data's zero variabilities upward
        assert (
            np.abs(found["estimate"] - np.array([0.2, 0.5, 0, 0.2, 1.5, -0.5, 0.35]))
            < 4 * found["se"]
        ).all()


def test_a_predictor_may_vary_by_trial(rng):
    theta = rng.normal(0, 1, 3000)
    trials = simulated({"theta": theta}, 1.5, 1.4 + 0.15 * theta)
    fit = ezd.fit(trials, "simple", boundary="~ theta", scale=1, contaminants=0)
    slope = fit.coefficients.row(1, named=True)
    assert fit.table.height == 1 and abs(slope["estimate"] - 0.15) < 3.9 * slope["se"] < 0.05
    with pytest.raises(ezd.InputError, match="trial to trial"):
        ezd.fit(trials, boundary="~ theta")


def test_a_subject_who_lacks_the_reference_level_gets_no_false_coefficient():
    data = study().filter((pl.col("subject") != "07") | (pl.col("condition") == "hard"))
    fit = ezd.fit(ezd.read(data), drift="~ condition", boundary="~ 1")
    assert fit.coefficients.filter(subject="07", parameter="drift")["estimate"].is_null().all()
    assert fit.table["drift"].null_count() == 0


def test_what_cannot_be_identified_is_refused_by_name(cli):
    run = cli('fit --drift "~ condition + group"', EXAMPLE)
    assert run.code == 2 and "'group' cannot be identified" in run.err


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("~ a*b", "~ a + b + a:b"),
        ("~(a+b):c", "~ a:c + b:c"),
        ("~ a - 1", "~ 0 + a"),
        ("~ `my x` + C(n)", "~ my x + C(n)"),
        ("~1", "~ 1"),
    ],
)
def test_formulas(text, same):
    assert str(parse_formula(text)) == same


@pytest.mark.parametrize("text", ["~", "~ a +", "~ I(a**2)", "~ __import__('os')", "~ (a", "~ 0"])
def test_only_column_terms_are_accepted(text):
    with pytest.raises(ezd.InputError, match="formula"):
        parse_formula(text)
