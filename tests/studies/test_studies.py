import numpy as np
import polars as pl
import pytest
from helpers import REFERENCE, margin
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.studies.sample_size import _next_size


def test_the_2017_population_keeps_its_limits(rng):
    drift, _, nondecision, start, drift_sd, start_range, width, _ = (
        ezd.Population.of_2017(bias=True).draw(rng.standard_normal((50_000, 8))).T
    )
    assert (
        stats.kstest(drift_sd, stats.truncnorm(-0.83 / 0.6, 1.96 / 0.6, 1.33, 0.6).cdf).pvalue
        > 0.001
    )
    assert drift.min() > 0 and (width <= 0.95 * nondecision).all() and start.std() > 0.03
    assert (start_range / 2 <= np.minimum(start, 1 - start)).all()


def test_a_pilot_loses_its_sampling_noise():
    truth = ezd.Population(scale=1, drift=(1.5, 0.25), boundary=(1.2, 0.1), nondecision=0.35)
    trials = ezd.read(ezd.simulate(truth, participants=2000, trials=100, seed=1).table)
    noisy = ezd.fit(trials, scale=1).table["drift"].var()
    found = ezd.Population.from_pilot(trials, "ez").spreads["drift"].sd ** 2
    assert abs(found - 0.25**2) < 3.3 * noisy * np.sqrt(2 / 2000) < noisy - 0.25**2


def test_recovery_agrees_with_the_reference_quartiles(cli):
    found, expected = (
        cli("replicate recovery").table,
        pl.read_csv(REFERENCE / "ez_recovery.csv", infer_schema_length=None),
    )
    assert found.columns == [*expected.columns, "method"]
    both = expected.join(found, on=expected.columns[:-3])
    theirs, ours = both[:, 9:12].to_numpy(), both[:, 12:15].to_numpy()
    # A quartile of n has a standard error of about IQR / √n; skew and ties allow half as much again.
    error = 1.5 * (theirs[:, 2:] - theirs[:, :1]) * np.sqrt(1 / 1000 + 1 / 10_000)
    assert (
        len(both) == 162
        and (np.abs(ours - theirs) < stats.norm.isf(0.0005 / 486) * error + 5e-5).all()
    )


@pytest.mark.parametrize(
    ("number", "name"), [(1, "drift"), (2, "boundary"), (3, "nondecision"), (4, "drift")]
)
def test_power_agrees_with_the_reference_rates(number, name):
    design = {"effect_size": 0.8, "trials": 50, "participants": 30}
    population = ezd.Population.of_2017(bias=number == 4)
    found = ezd.power(
        population, effect_on=name, replications=2000, as_papers=True, **design
    ).table.filter(method="ez")
    expected = (
        pl.read_csv(REFERENCE / "ez_power.csv")
        .filter(set=number, **design)["rejection_rate"]
        .to_numpy()
    )
    assert (np.abs(found["rejection_rate"] - expected) < margin(expected, 2000, 12) + 0.015).all()


def test_replicate_power_has_the_reference_columns(cli):
    table = cli("replicate power --method ez --replications 1 --plot a.png").table
    assert (
        table.columns == [*pl.read_csv(REFERENCE / "ez_power.csv").columns, "method"]
        and table.height == 540
    )


def test_with_little_noise_power_is_that_of_a_paired_t_test():
    population = ezd.Population(scale=1, drift=6, boundary=0.4, nondecision=(0.5, 0.1))
    found = ezd.power(
        population,
        effect_on="nondecision",
        effect_size=0.4,
        within=True,
        correlation=0.7,
        participants=20,
        replications=2000,
    )
    expected = stats.nct.sf(stats.t.isf(0.025, 19), 19, 0.4 / np.sqrt(2 * 0.3) * np.sqrt(20))
    assert abs(found.table.filter(tested="rt_mean")["rejection_rate"][0] - expected) < margin(
        expected, 2000
    )


def test_a_target_finds_the_smallest_design():
    result = ezd.power(effect_size=1.2, trials=50, participants=5, target=0.8, replications=200)
    people, rates = (
        result.smallest["participants"][0],
        dict(result.table.filter(tested="drift")["participants", "rejection_rate"].rows()),
    )
    assert rates[people] >= 0.8 > rates[people - 1]


def test_the_search_for_a_target_never_tries_a_size_twice():
    for needed in range(3, 400):
        power = {2: 0.05}
        while True:
            curve = pl.DataFrame({"participants": power.keys(), "rejection_rate": power.values()})
            size = _next_size(curve, 0.8, 0.05)
            if size is None:
                break
            assert size not in power
            power[size] = stats.norm.cdf(2.802 * np.sqrt(size / needed) - 1.96)
        assert needed <= min(n for n in power if power[n] >= 0.8) <= 1.04 * needed


def test_failed_fits_are_counted():
    population = ezd.Population(scale=1, drift=(0, 0.1), boundary=1, nondecision=0.3)
    result = ezd.power(population, trials=4, participants=10, replications=20)
    assert result.table["failed_fits"][0] > 0 and "no estimate" in result.warnings[0]


def test_every_kind_of_method_runs_side_by_side(cli):
    table = cli(
        "power --method ez2,simple-tied,full-quantile --levels 2 --effect-on start --effect "
        "0.2 --participants 8 --trials 200 --replications 3"
    ).table
    assert_allclose(table.filter(tested="start", method="simple-tied")["rejection_rate"], 1)
    assert table["method"].n_unique() == 4


def test_simulate_then_fit(cli):
    assert "--scale" in cli("simulate --drift 2 --boundary 1.2 --nondecision 0.3").err
    cli(
        "simulate --drift -2 --boundary 1.2 --nondecision 0.3 --scale 1 --trials 5000 --seed "
        "1 --out a.csv"
    )
    row = cli("fit a.csv --scale 1").table.row(0, named=True)
    assert abs(row["drift"] + 2) < 3.3 * row["drift_se"]


def test_a_pilot_is_split_by_its_conditions_and_groups(cli, rng):
    people, row = 200, np.arange(200 * 400)
    group, speeded = row // 400 % 2, row % 2
    boundary = rng.normal(1.2, 0.12, people)[row // 400] + 0.9 * group - 0.3 * speeded
    rt, correct = ezd.Diffusion(1.5, boundary, 0.35, scale=1).simulate(seed=1)
    columns = {"subject": row // 400, "group": group, "condition": speeded}
    pl.DataFrame(columns | {"rt": rt, "correct": correct}).write_csv("a.csv")
    found = ezd.Population.from_pilot(ezd.read("a.csv"), "ez").spreads["boundary"].sd
    # An estimate's own noise, about 0.07 in a half, adds to the error of the SD.
    assert abs(found - 0.12) < 3.3 * (0.12**2 + 0.07**2) / 0.12 / np.sqrt(2 * people)
    plain, named = (
        cli(f"power --pilot a.csv --replications 2 --participants 5 {x}")
        for x in ("", "--by group --by condition")
    )
    assert plain.out == named.out and "pooled" not in plain.err
