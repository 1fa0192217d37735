import tracemalloc

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, margin, study, two_choice
from numpy.testing import assert_allclose

import ezdiffusion as ezd
from ezdiffusion.design.formulas import parse_formula
from ezdiffusion.estimation.ez import ez2_equations
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries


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
    found = ez2_equations.solve(
        Summaries(model.probability(upper), *model.moments(upper)[:2], n, n)
    )
    assert_allclose(np.vstack(found), np.vstack([v, a, t, w]), rtol=1e-8)


@pytest.mark.parametrize("accuracy", [0.2, 0.5, 0.8, 1.0])
def test_ez2_is_plain_ez_if_the_stimuli_are_alike(accuracy):
    cell = np.array([accuracy, 0.7, 0.1, 100, 100 * accuracy])
    found = ez2_equations.solve(Summaries(*np.tile(cell[:, None, None], (2, 1))))
    plain = ezd.ez(accuracy, 0.1, 0.7, trials=100, scale=1)
    expected = [plain.drift, plain.drift, plain.boundary, plain.nondecision, plain.nondecision, 0.5]
    assert_allclose(np.vstack(found).ravel(), expected, atol=1e-10)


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
    columns = [name + end for name in EZ_PARAMETERS for end in ("", "_se")]
    assert_allclose(
        ezd.fit(trials, drift="~ condition").table[columns],
        ezd.fit(trials).table[columns],
        rtol=1e-8,
    )


def test_the_test_of_fit_rejects_only_false_models():
    index = np.arange(3000 * 400)
    trials = simulated({"subject": index // 400, "load": index % 2}, 1.3 + index % 2, by="load")
    true, false = (
        ezd.fit(trials, **dict.fromkeys(names, "~ 1")).table
        for names in (EZ_PARAMETERS[1:], EZ_PARAMETERS[::2])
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


def with_items(rng, items, absent=0.0):
    """Three subjects see each item under two cues. All but the first lack some cells."""
    cell = np.arange(3 * items * 2)
    cell = np.repeat(cell[(cell < 2 * items) | (rng.random(len(cell)) >= absent)], 50)
    item, cue = cell // 2 % items, cell % 2
    columns = {
        "subject": cell // (2 * items),
        "item": [f"i{x}" for x in item],
        "cue": np.array(["a", "b"])[cue],
        "load": 1.5 + 2 * cue,
    }
    return simulated(columns, 1 + item / items + 0.3 * cue, by=["item", "cue"])


@pytest.mark.parametrize("method", ["ez", "simple", "regularized"])
@pytest.mark.parametrize(
    "formulas",
    [
        {"drift": "~ item"},
        {"drift": "~ item", "boundary": "~ 1", "nondecision": "~ 1"},
        {"drift": "~ item + cue", "boundary": "~ cue", "nondecision": "~ 1"},
        {"drift": "~ cue * item", "boundary": "~ item", "nondecision": "~ cue"},
        {"drift": "~ item:load", "boundary": "~ 1", "nondecision": "~ 1"},
    ],
)
def test_items_in_groups_give_the_full_matrix_solution(rng, monkeypatch, method, formulas):
    trials = with_items(rng, 18, absent=0.25)
    # With contaminants, each cell's fastest trials can wall off optima of their own.
    grouped = ezd.fit(trials, method, contaminants=0, **formulas)
    monkeypatch.setattr("ezdiffusion.design.tying.FEW_LEVELS", 1000)
    full = ezd.fit(trials, method, contaminants=0, **formulas)
    # A search stops within about 1e-4 of the best log likelihood, which is 0.014 standard errors.
    tolerance = 1e-8 if method == "ez" else 0.03
    pairs = [(grouped.coefficients, full.coefficients, "estimate", "se")]
    pairs += [(grouped.table, full.table, name, f"{name}_se") for name in EZ_PARAMETERS]
    for found, expected, value, error in pairs:
        assert_allclose(
            found[value] / expected[error], expected[value] / expected[error], 0, tolerance
        )
        assert_allclose(found[error], expected[error], tolerance)
    assert_allclose(grouped.table["aic"].sum(), full.table["aic"].sum(), 0, tolerance)


@pytest.mark.parametrize("formula", ["~ item + cue", "~ cue * item", "~ 0 + item + item:load"])
def test_coefficients_of_items_are_those_of_least_squares(rng, formula):
    fit = ezd.fit(with_items(rng, 18, absent=0.3), drift=formula, boundary="~ 1")
    for subject in "012":
        cells = fit.table.filter(subject=subject)
        found = fit.coefficients.filter(subject=subject, parameter="drift")
        design = np.ones((cells.height, found.height))
        for k, term in enumerate(found["term"]):
            for part in term.split(":"):
                name, _, level = part.rstrip("]").partition("[")
                if name != "Intercept":
                    column = cells[name] == level if level else cells[name].cast(float)
                    design[:, k] *= column.to_numpy()
        inverse = np.linalg.pinv(design)
        estimable = np.isclose(np.diag(inverse @ design), 1)
        expected = np.where(estimable, inverse @ cells["drift"].to_numpy(), np.nan)
        assert_allclose(found["estimate"], expected, atol=1e-10)


@pytest.mark.parametrize(
    "job",
    [
        lambda x: ezd.fit(x, drift="~ item"),
        lambda x: ezd.fit(x, drift="~ item + cue", boundary="~ 1", nondecision="~ 1"),
        lambda x: ezd.fit(x, "simple", drift="~ item", boundary="~ 1", nondecision="~ 1"),
        lambda x: ezd.select(x, within="item", candidates=["none", "drift"], repeats=1),
        lambda x: ezd.compare(ezd.fit(x), within=["item", "cue"]),
    ],
)
def test_memory_grows_no_faster_than_the_items(rng, job):
    job(with_items(rng, 15))  # the first call also imports and compiles
    peaks = []
    for items in (50, 500):
        trials = with_items(rng, items)
        tracemalloc.start()
        job(trials)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 11 * peaks[0]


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
