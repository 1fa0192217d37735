import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import xarray
from helpers import EXAMPLE, REAL, needs_real_data, two_choice
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.estimation.bayes import sampler
from ezdiffusion.estimation.bayes.building import hierarchy_for
from ezdiffusion.estimation.bayes.evidence import bayes_factors
from ezdiffusion.estimation.bayes.likelihoods import LIKELIHOODS
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.options import ParameterOptions

TRIALS = ezd.read(EXAMPLE, by=["group", "condition"])
PEOPLE = ezd.Population(scale=1, drift=(1.8, 0.4), boundary=(1.2, 0.15), nondecision=(0.35, 0.04))


@pytest.fixture(scope="module")
def fit():
    return ezd.fit_bayes(
        TRIALS, drift="~ condition + group", boundary="~ group + condition", nondecision="~ age"
    )


def test_the_sampler_contract_on_a_known_density():
    def run(cores):
        return sampler.sample(
            lambda: lambda x: (-((x - 3) @ (x - 3)) / 2, 3 - x),
            np.zeros(2),
            draws=1000,
            warmup=200,
            chains=2,
            seed=1,
            cores=cores,
        )

    chains = run(1)
    r_hat, effective = sampler.diagnostics(chains.draws)
    assert chains.draws.shape == (2, 1000, 2) and chains.divergences == 0 and (r_hat < 1.01).all()
    assert (np.abs(chains.draws.mean(axis=(0, 1)) - 3) < 3.5 / np.sqrt(effective)).all()
    assert np.array_equal(chains.draws, run(2).draws)


@pytest.mark.checked
@pytest.mark.parametrize(
    ("likelihood", "freed"),
    [
        ("summary", {}),
        ("trials", {}),
        (
            "trials",
            dict.fromkeys(
                ("start", "drift_sd", "start_range", "nondecision_range", "contaminants"), "~ 1"
            ),
        ),
    ],
)
def test_the_gradient_matches_differences(rng, likelihood, freed):
    trials = ezd.read(EXAMPLE, by="condition", where="age < 24")
    posterior = Posterior.of(
        hierarchy_for(trials, ParameterOptions.of(freed), LIKELIHOODS[likelihood], {})
    )
    density, x = posterior.density(), posterior.start + rng.normal(0, 0.1, len(posterior.start))
    differences = [(density(x + h)[0] - density(x - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert_allclose(density(x)[1], differences, atol=1e-3)


@pytest.mark.parametrize("observed", [0.0, 0.25, 0.5])
def test_bayes_factors_agree_with_the_normal_case(observed):
    variance = 1 / (1 / 0.2**2 + 1)
    draws = stats.norm.ppf(
        (np.arange(20_000) + 0.5) / 20_000, observed / 0.2**2 * variance, variance**0.5
    )
    exact = [
        stats.norm.pdf(observed, 0, np.hypot(0.2, width)) / stats.norm.pdf(observed, 0, 0.2)
        for width in (1, 0.5, 2)
    ]
    assert_allclose(list(bayes_factors(draws, 1, df=1e6).values()), exact, rtol=2e-3)


def test_true_effects_are_found_and_null_ones_are_not(fit):
    factors = {(name, term): x for name, term, x in fit.table["parameter", "term", "bf10"].rows()}
    assert fit.converged and factors["drift", "Intercept"] is None
    assert factors["drift", "condition[hard]"] > 100 and factors["boundary", "group[younger]"] > 100
    assert factors["boundary", "condition[hard]"] < 1 / 3


def test_a_covariate_does_not_become_a_factor_of_the_other_parameters():
    options = ParameterOptions.of({"drift": "~ age"})
    hierarchy = hierarchy_for(ezd.read(EXAMPLE), options, LIKELIHOODS["summary"], {})
    assert [x.term for x in hierarchy.effects] == ["Intercept", "age", "Intercept", "Intercept"]


def test_subjects_predictions_and_draws(fit, tmp_path):
    assert np.corrcoef(fit.subjects["boundary"], ezd.fit(TRIALS).table["boundary"])[0, 1] > 0.9
    prior, posterior = (
        fit.predictive(x).with_columns(width=pl.col("predicted_upper") - pl.col("predicted_lower"))
        for x in ("prior", "posterior")
    )
    assert (prior["width"] > 3 * posterior["width"]).all()
    assert ((posterior["observed"] - posterior["predicted"]).abs() < posterior["width"]).all()
    fit.save_draws(tmp_path / "a.nc")
    saved = xarray.open_datatree(tmp_path / "a.nc", engine="h5netcdf")["posterior"]
    assert_allclose(saved["coefficient"].mean(["chain", "draw"]), fit.table["mean"])
    assert len(ezd.plots.posteriors(fit).axes) >= fit.table.height


@pytest.mark.parametrize("likelihood", ["summary", "trials"])
@pytest.mark.parametrize("n", [20, 2000])
def test_defaults_converge_on_the_truth(likelihood, n):
    trials = ezd.read(ezd.simulate(PEOPLE, participants=12, trials=n, seed=1).table)
    fit = ezd.fit_bayes(trials, likelihood=likelihood, scale=1)
    assert fit.converged, fit.warnings
    assert (np.abs(fit.table["mean"] - np.array([1.8, 1.2, 0.35])) < 3.9 * fit.table["sd"]).all()


def test_response_coding_estimates_the_start(rng):
    trials = ezd.read(
        two_choice(rng, 200, 8, start=0.62), response="response", stimulus="stimulus", upper="a"
    )
    row = ezd.fit_bayes(trials, likelihood="trials", draws=300).table.row(3, named=True)
    assert row["parameter"] == "start" and abs(row["mean"] - 0.62) < 3.3 * row["sd"]


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_a_pickled_fit_works_in_another_process(likelihood, tmp_path):
    fit = ezd.fit_bayes(ezd.read(EXAMPLE), likelihood=likelihood, draws=10, warmup=20, chains=2)
    (tmp_path / "fit").write_bytes(pickle.dumps(fit))
    code = (
        "import pickle, sys; from pathlib import Path; file = Path(sys.argv[1]); "
        "fit = pickle.loads(file.read_bytes()); "
        "found = fit.subjects, fit.predictive(studies=3), fit.to_arviz().posterior['drift'].values; "
        "file.write_bytes(pickle.dumps(found))"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "fit"], check=True)
    subjects, predicted, drift = pickle.loads((tmp_path / "fit").read_bytes())  # noqa: S301
    assert subjects.equals(fit.subjects) and predicted.equals(fit.predictive(studies=3))
    assert np.array_equal(drift, fit.to_arviz().posterior["drift"])


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"draws": 1}, "not_whole", "draws="),
        ({"drift_sd": "~ 1"}, "needs_trials", "likelihood='trials'"),
        ({"drift": "~ 0 + condition"}, "intercept_needed", "drift="),
        ({"likelihood": "trials", "drift_sd": "~ group"}, "one_value_for_group", "drift_sd="),
        ({"priors": {"nondecision": "wide"}}, "bad_prior", "a mean and a positive SD"),
    ],
)
def test_mistakes_are_told_in_pythons_words(options, code, words):
    with pytest.raises(ezd.InputError, match=words) as caught:
        ezd.fit_bayes(TRIALS, **options)
    assert caught.value.message.code == code


def test_a_run_that_did_not_converge_says_so_first(cli):
    run = cli("bayes --draws 10 --warmup 10 --prior nondecision=0.3,0.2", EXAMPLE)
    assert run.err.index("did not converge") < run.err.index("nondecision=0.3,0.2")
    assert run.table.columns[:9] == [
        "parameter",
        "term",
        "mean",
        "sd",
        "lower",
        "upper",
        "r_hat",
        "ess_bulk",
        "bf10",
    ]


@needs_real_data
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cavanagh", {"by": "stim"}),
        ("speed_acc", {"by": "condition"}),
        ("med_dec", {"subject": ["group", "id"], "by": ["group", "difficulty"]}),
    ],
)
def test_defaults_converge_on_real_data(name, options):
    fit = ezd.fit_bayes(ezd.read(REAL / "classic" / f"{name}.csv", **options))
    assert (
        fit.divergences == 0
        and fit.table["r_hat"].max() <= 1.01
        and fit.table["ess_bulk"].min() >= 400
    )


@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("nutpie", "bayes a.sav", "bayes"),
        ("pyreadstat", "fit a.sav", "spss"),
        ("distributed", "power --scheduler 127.0.0.1:1", "cluster"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(tmp_path, module, line, extra):
    (tmp_path / "a.sav").write_text("x")
    code = (
        f"import sys; sys.modules['{module}'] = None; from ezdiffusion.cli import main; "
        "sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *line.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2 and f'pip install ".[{extra}]"' in done.stderr
