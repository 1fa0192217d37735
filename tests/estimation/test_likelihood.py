import os
import subprocess
import sys

import numba
import numpy as np
import oracle
import polars as pl
import pytest
from helpers import REAL, REFERENCE, as_sample, draw, margin, needs_real_data, study, two_choice
from numpy.testing import assert_allclose

import ezdiffusion as ezd
from ezdiffusion.design.blocks import separate_cells
from ezdiffusion.engine.likelihood import workspace
from ezdiffusion.engine.objective import BlockDesign, evaluate
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.searching import bound_model
from ezdiffusion.models.ddm import Diffusion

TRUTH = {
    "drift": 2.0,
    "boundary": 1.3,
    "nondecision": 0.4,
    "drift_sd": 1.0,
    "start_range": 0.3,
    "nondecision_range": 0.15,
}


def frame(n=2000, **change):
    rt, upper = ezd.Diffusion(**TRUTH | change, scale=1).simulate(n, seed=1)
    return pl.DataFrame({"rt": rt, "correct": upper})


def assert_near(row, truth):
    """Within 3.9 standard errors, which a right fit misses once in 10,000."""
    assert {x: row[x] for x in truth if not abs(row[x] - truth[x]) < 3.9 * row[f"{x}_se"]} == {}


@numba.njit
def objective(data, design, x):
    work = workspace(data, 1, len(design.fixed))
    return evaluate(data, 0, len(data.runs) - 1, design, x, work, False), -work.gradient[0]


@pytest.mark.checked
@pytest.mark.parametrize("binned", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_gradients_match_differences(seed, binned):
    rng = np.random.default_rng(seed)
    given = oracle.wide_parameters(rng)
    given |= {name: max(0.9 * given[name], 0.03) for name in ezd.Diffusion.table.names[4:7]} | {
        "contaminants": 0.03,
        "omissions": 0.0,
    }
    sample = as_sample(
        *ezd.Diffusion(**given, scale=1).simulate(int(rng.choice([3, 60])), seed=seed), 1
    )
    design = separate_cells(
        sample, Diffusion.table, list(ezd.Diffusion.table.names), np.ones(1, bool)
    )
    data = pack(sample, design, rng.random(len(sample.rt)) < 0.2, binned)[0]
    data = data._replace(model=bound_model(Diffusion, ()))
    x = np.array(
        [
            given[name] ** (2 if name in ("drift_sd", "start_range") else 1)
            for name in ezd.Diffusion.table.names[:8]
        ]
    )
    every = BlockDesign(np.ones((1, 8)), np.arange(8), np.zeros(9))
    differences = [
        (objective(data, every, x + h)[0] - objective(data, every, x - h)[0]) / 2e-6
        for h in 1e-6 * np.eye(8)
    ]
    gradient = objective(data, every, x)[1][:8]
    assert_allclose(gradient, differences, rtol=1e-3, atol=1e-5 * np.abs(gradient).max())


def test_every_reference_optimum_is_reached(cli):
    found = cli(
        "fit --method full --contaminants 0 --no-screen", REFERENCE / "fit_trials.csv"
    ).table
    both = pl.read_csv(REFERENCE / "fit_best_loglik.csv").join(found, on="subject")
    assert both.height == 24
    assert (both["loglik"] - both["loglik_right"]).max() < 0.01


def test_the_reported_likelihood_is_that_of_the_reported_parameters():
    data = frame(300)
    row = ezd.fit(ezd.read(data), "full").table.row(0, named=True)
    model = ezd.Diffusion(
        **{x: row[x] for x in ezd.Diffusion.table.names if x in row},
        scale=0.1,
        contaminant_rts=(0, data["rt"].max()),
    )
    assert_allclose(row["loglik"], model.loglik(data["rt"], data["correct"]), atol=1e-5)
    assert_allclose([row["aic"], row["bic"]], np.array([14, 7 * np.log(300)]) - 2 * row["loglik"])


@pytest.mark.parametrize("objective", ["likelihood", "quantile"])
def test_the_full_model_recovers_its_parameters(objective):
    fit = ezd.fit(ezd.read(frame(20_000)), "full", objective=objective, contaminants=0, scale=1)
    assert_near(fit.table.row(0, named=True), TRUTH)


def test_simple_intervals_cover():
    population = ezd.Population(scale=1, drift=1.5, boundary=1.2, nondecision=0.3)
    found = ezd.recover(
        population, method="simple", trials=500, replications=2000, as_papers=True
    ).table
    assert (found["coverage"] - 0.95).abs().max() < margin(0.95, 2000, 3)


def test_fast_guesses_do_not_ruin_the_default(rng):
    guesses = pl.DataFrame({"rt": rng.uniform(0.1, 0.25, 20), "correct": rng.random(20) < 0.5})
    trials = ezd.read(pl.concat([frame(), guesses]))
    safe, bare = (
        ezd.fit(trials, "full", scale=1, contaminants=x).table.row(0, named=True) for x in (None, 0)
    )
    assert_near(safe, {x: TRUTH[x] for x in EZ_PARAMETERS})
    assert bare["nondecision_range"] > 2 * safe["nondecision_range"]


@pytest.mark.parametrize("errors", [0, 1, 5])
@pytest.mark.parametrize("method", ["simple", "full"])
def test_quantiles_cope_with_few_errors_and_tied_rts(rng, method, errors):
    data = pl.DataFrame(
        {"rt": (draw(rng, 80, 4)[0] * 10).round() / 10, "correct": np.arange(80) >= errors}
    )
    row = ezd.fit(ezd.read(data), method, objective="quantile").table.row(0, named=True)
    assert row["drift"] > 0 and 0 < row["nondecision"] < 0.7


def test_regularized_fits_rescale_with_time():
    fast, slow = (
        ezd.fit(ezd.read(frame(80).with_columns(pl.col("rt") * k)), "regularized").table
        for k in (1, 9)
    )
    assert_allclose(
        slow[list(EZ_PARAMETERS)], fast[list(EZ_PARAMETERS)].to_numpy() * [1 / 3, 3, 9], rtol=2e-3
    )


@pytest.mark.parametrize(("by", "drifts"), [(None, [1.5]), ("stimulus", [1.5, -1.5])])
def test_response_coding_frees_the_start(rng, by, drifts):
    trials = ezd.read(
        two_choice(rng, 4000, start=0.65),
        response="response",
        stimulus="stimulus",
        upper="a",
        by=by,
    )
    fit = ezd.fit(trials, "simple", scale=1, contaminants=0)
    for row, drift in zip(fit.table.iter_rows(named=True), drifts, strict=True):
        assert_near(row, {"drift": drift, "start": 0.65, "boundary": 1.2})
    assert "the response 'a'" in " ".join(fit.notes)


def test_fixing_and_freeing():
    trials = ezd.read(frame())
    fit = ezd.fit(trials, "full", drift_sd=0, start="~ 1", boundary=0.13, scale=0.1)
    assert fit.table["drift_sd", "boundary_se"].row(0) == (0, None) and fit.table["start_se"][0] > 0
    assert "Fixed: boundary = 0.13, drift_sd = 0." in fit.notes
    with pytest.raises(ezd.InputError, match="scale=1"):
        ezd.fit(trials, "full", boundary=1.3)


def test_bad_cells_are_flagged_and_stop_nothing():
    cells = {"good": frame(100), "few": frame(3), "flat": frame(50).with_columns(rt=0.5)}
    trials = ezd.read(pl.concat(x.with_columns(subject=pl.lit(name)) for name, x in cells.items()))
    table = ezd.fit(trials, "full").table
    assert table["drift"].is_null().to_list() == [True, True, False]
    assert "too few trials" in table["flags"][0] and "no variance" in table["flags"][1]
    assert (
        "did not converge"
        in ezd.fit(trials, "simple", nondecision=2, contaminants=0).table["flags"][2]
    )


@pytest.mark.parametrize("method", ["ez2", "simple", "full", "regularized"])
def test_the_bootstrap_and_threads_work_for_every_method(rng, method):
    trials = ezd.read(two_choice(rng, 300, 3), response="response", stimulus="stimulus")
    one, two = (ezd.fit(trials, method, bootstrap=20, jobs=x).table for x in (1, 2))
    assert one.equals(two) and (one["boundary_lower"] < one["boundary_upper"]).all()


@needs_real_data
@pytest.mark.parametrize("method", ["ez", "simple", "full", "regularized"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("speed_acc", "--by condition"),
        ("rr98", "--by instruction"),
        ("cavanagh", "--by conf"),
        ("med_dec", "--subject group,id --by difficulty"),
    ],
)
def test_the_classic_sets_fit(cli, name, options, method):
    table = cli(f"fit --method {method} {options}", REAL / "classic" / f"{name}.csv").table
    assert table["drift"].null_count() == 0
    assert not table["flags"].cast(pl.String).str.contains("converge").any()


def test_kernels_run_where_nothing_can_be_cached(tmp_path):
    (tmp_path / "file").touch()
    code = "import ezdiffusion as ezd; print(ezd.Diffusion(1, 1, 0.3, scale=1).simulate(3).rt.size)"
    blocked = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file")}
    done = subprocess.run([sys.executable, "-c", code], env=blocked, capture_output=True, text=True)
    assert (done.stdout, "Compiling" in done.stderr) == ("3\n", True)


def test_options_that_a_method_cannot_honour_are_refused():
    for method, options in [
        ("ez", {"drift_sd": "~ 1"}),
        ("ez", {"objective": "quantile"}),
        ("full", {"pool_errors": True}),
    ]:
        with pytest.raises(ezd.InputError, match=next(iter(options)) + "="):
            ezd.fit(ezd.read(study()), method, **options)


def test_other_users_of_numba_are_not_disturbed():
    def generated():
        return 1

    generated.__module__ = None
    assert numba.njit(generated)() == 1
