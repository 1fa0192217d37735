from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, REAL, REFERENCE, needs_real_data, study, two_choice
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.analysis import statistics
from ezdiffusion.analysis.anova import Groups, anova

VALUES = (
    pl.read_csv(REFERENCE / "anova_data.csv")
    .sort("subject", "a", "b")["y"]
    .to_numpy()
    .reshape(18, 3, 2)
)
FIT = ezd.fit(ezd.read(EXAMPLE, by="condition"), "ez")


def groups(number, **levels):
    names = {name: [str(x) for x in range(count)] for name, count in levels.items()}
    return Groups(names, number, adjusters=np.zeros((len(number), 0)))


def test_the_mixed_anova_agrees_with_r():
    expected = pl.read_csv(REFERENCE / "anova.csv").sort("effect")
    found = anova(VALUES, ["a", "b"], groups(np.repeat([0, 1, 2], [7, 5, 6]), g=3))
    found = pl.DataFrame(asdict(test) for _, test in found).sort("effect")
    assert found["effect"].equals(expected["effect"])
    assert_allclose(found[expected.columns[1:]], expected[:, 1:], rtol=1e-9)


@pytest.mark.parametrize("expected", pl.read_csv(REFERENCE / "t_tests.csv").to_dicts())
def test_t_tests_and_bayes_factors_agree_with_r(expected):
    second = VALUES[: 18 if expected["kind"] == "paired" else 11, 2, 1]
    found = asdict(statistics.t_test("x", "", VALUES[:, 0, 0], second, expected["kind"]))
    names = list(expected)[1:]
    assert_allclose([found[x] for x in names], [expected[x] for x in names], rtol=1e-5)


def test_compare_tests_the_fits_own_numbers():
    easy, hard = (x["drift"] for x in FIT.table.partition_by("condition"))
    table = ezd.compare(FIT, within="condition").table
    assert table["parameter"].to_list() == [
        "drift",
        "boundary",
        "nondecision",
        "rt_mean",
        "accuracy",
    ]
    assert_allclose(table["statistic", "p"].row(0), stats.ttest_rel(hard, easy))
    assert table["contrast"][0] == "hard - easy"
    assert_allclose(table["p_adjusted"][0], 3 * table["p"][0])


def test_groups_and_covariates(cli):
    people = pl.read_csv(EXAMPLE / "*.csv").group_by("subject").agg(pl.first("group", "age"))
    means = FIT.table.group_by("subject").agg(pl.mean("boundary")).join(people, on="subject")
    table = cli(
        "compare --by condition --between group --covariate age --method ez", EXAMPLE
    ).table.filter(parameter="boundary")
    younger, older = (means.filter(group=x)["boundary"] for x in ("younger", "older"))
    assert_allclose(
        table["statistic", "p"].row(0), stats.ttest_ind(younger, older, equal_var=False)
    )
    assert_allclose(
        table["effect_size", "p"].row(1), stats.pearsonr(means["age"], means["boundary"])
    )


def test_a_main_effect_has_its_direction():
    table = ezd.compare(FIT, within="condition", between="group").table
    easy, hard = (x["drift"].mean() for x in FIT.table.partition_by("condition"))
    assert_allclose(table.filter(parameter="drift", effect="condition")["difference"], hard - easy)


def test_left_out_and_flagged_subjects_are_named():
    data = study(subjects="abcde").filter(
        (pl.col("subject") != "a") | (pl.col("condition") == "easy")
    )
    data = data.with_columns(correct=pl.when(subject="b").then(1).otherwise("correct"))
    result = ezd.compare(ezd.fit(ezd.read(data, by="condition"), "ez"))
    assert result.left_out.rows() == [("a", "no trials in hard")]
    assert (result.table["p"] != result.table["p_unflagged"]).all()


def test_signed_drifts_do_not_cancel(rng):
    data = two_choice(rng, 400, 8).with_columns(group=pl.col("subject") % 2)
    fit = ezd.fit(ezd.read(data), "ez2")
    row = ezd.compare(fit, between="group").table.row(0, named=True)
    first, second = (
        fit.table.filter(pl.col("subject").cast(int) % 2 == x)["drift"].abs().mean() for x in (0, 1)
    )
    assert_allclose(row["difference"], second - first)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--within group", "--between group"),
        ("--between condition", "--within condition"),
        ("", "--within"),
        ("--covariate group", "number"),
    ],
)
def test_mistaken_designs(cli, options, words):
    run = cli(f"compare {options}", EXAMPLE)
    assert run.code == 2 and words in run.err


@pytest.mark.parametrize("method", ["ez", "simple"])
def test_select_finds_what_the_example_was_made_with(method):
    # The data have no lapses, and EZ's evidence on non-decision time turns on their slowest trial.
    trials = ezd.read(EXAMPLE, screen=False)
    result = ezd.select(trials, method, within="condition", between="group", repeats=4)
    assert result.best == {"condition": "drift", "group": "boundary+nondecision"}
    assert result.table.filter(factor="condition").height == 8 * 25


@pytest.mark.parametrize("name", ["drift", "boundary", "nondecision"])
def test_select_picks_each_generating_model(name):
    level = np.arange(8000) % 2
    parameters = {"drift": 1.8, "boundary": 1.2, "nondecision": 0.35}
    rt, correct = ezd.Diffusion(
        **parameters | {name: parameters[name] * (1 + 0.25 * level)}, scale=1
    ).simulate(seed=1)
    data = pl.DataFrame(
        {"subject": np.arange(8000) // 400, "load": level, "rt": rt, "correct": correct}
    )
    best = ezd.select(ezd.read(data, by="load")).overall.row(0, named=True)
    assert (best["model"], best["rank_aic"]) == (name, 1)


def test_reliability_is_the_share_of_true_variance():
    population = ezd.Population(scale=1, drift=(1.5, 0.25), boundary=1.2, nondecision=(0.35, 0.05))
    trials = ezd.read(ezd.simulate(population, participants=1000, trials=200, seed=1).table)
    found, table = ezd.reliability(trials, repeats=5).table, ezd.fit(trials, scale=1).table
    expected = [
        1 - (table[f"{x}_se"] ** 2).mean() / table[x].var()
        for x in ("drift", "boundary", "nondecision")
    ]
    # A reliability of r has a standard error near 2 (1 − r) / √n.
    assert (
        np.abs(found["reliability"] - np.array(expected))
        < 3.6 * 2 * (1 - np.array(expected)) / 1000**0.5
    ).all()


@needs_real_data
def test_instruction_moves_the_boundary_and_frequency_the_drift():
    trials = ezd.read(REAL / "classic" / "speed_acc.csv", by=["condition", "frequency"])
    table = ezd.compare(trials, method="ez").table.filter(
        pl.col("parameter").is_in(["drift", "boundary", "nondecision"])
    )
    largest = dict(table.sort("effect_size").group_by("effect").agg(pl.last("parameter")).rows())
    assert (largest["condition"], largest["frequency"]) == ("boundary", "drift")


def test_two_unbalanced_factors_between_subjects_agree_with_regression(rng):
    a, b = np.arange(50) % 3, np.arange(50) % 7 % 4
    y = rng.normal(size=50) + a
    first, second = (np.vstack([np.eye(k), -np.ones(k)])[x] for k, x in ((2, a), (3, b)))
    terms = {"a": first, "b": second, "a:b": (first[..., None] * second[:, None]).reshape(50, -1)}

    def error(without):
        design = np.column_stack([np.ones(50), *(x for k, x in terms.items() if k != without)])
        return np.linalg.lstsq(design, y)[1][0]

    found = {test.effect: test.statistic for _, test in anova(y, [], groups(4 * a + b, a=3, b=4))}
    for name, columns in terms.items():
        assert_allclose(found[name], (error(name) / error(None) - 1) * 38 / columns.shape[1])


def test_a_covariate_may_be_a_renamed_expression():
    plain, renamed = (ezd.compare(FIT, covariate=x).table for x in ("age", "age / 10 AS decades"))
    assert_allclose(renamed["p"], plain["p"])


def test_select_needs_a_split_of_the_subjects():
    with pytest.raises(ezd.InputError, match="repeats= must be"):
        ezd.select(FIT.trials, between="group", repeats=0)


@pytest.mark.parametrize("options", [{}, {"contaminants": 0}])
def test_a_held_out_rt_that_is_too_fast_does_not_spoil_a_selection(options):
    trials = ezd.read(EXAMPLE, by="condition")
    table = ezd.select(
        trials, within="condition", method="regularized", candidates=["none", "drift"], **options
    ).table
    assert table["cv_error"].is_finite().all()
    assert table["model"][0] == "drift"  # in the simulated study, only drift differs
