"""Calibration of the hierarchical model.

Each study's parameters are drawn from the priors, so the truth's rank among the posterior draws
is uniform if the likelihood and the sampler are right (Talts et al., 2018).
"""

from itertools import product
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.estimation.bayes import likelihoods
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from validation.common import fail_if, table

STUDIES, SUBJECTS = 200, 10
PRIORS = {
    "drift": (1.8, 0.4),
    "drift_effect": 0.4,
    "drift_subjects": 0.4,
    "boundary": (1.3, 0.1),
    "boundary_subjects": 0.1,
    "nondecision": (0.45, 0.04),
    "nondecision_subjects": 0.04,
}


def study(seed, n):
    """The trials, the population's coefficients, and each cell's parameters."""
    rng = np.random.default_rng([seed, n])
    means = np.array(
        [
            rng.normal(*x)
            for x in (
                PRIORS["drift"],
                (0, PRIORS["drift_effect"]),
                PRIORS["boundary"],
                PRIORS["nondecision"],
            )
        ]
    )
    sds = np.abs(rng.normal(0, [PRIORS[f"{x}_subjects"] for x in ("drift", *EZ_PARAMETERS)]))
    v, effect, a, t = np.repeat(rng.normal(means, sds, (SUBJECTS, 4)), 2, axis=0).T
    level = np.arange(2 * SUBJECTS) % 2
    cells = np.array([v + effect * (level - 0.5), a, t])
    rt, correct = ezd.Diffusion(*cells[..., None], scale=1).simulate(n, seed=seed)
    labels = {"subject": np.arange(rt.size) // (2 * n), "condition": np.repeat(level, n)}
    data = pl.DataFrame(labels | {"rt": rt.ravel(), "correct": correct.ravel()})
    return ezd.read(data, by="condition"), means - [means[1] / 2, 0, 0, 0], cells


def calibrate(n, **options):
    ranks, covered, diverged = [], [], 0
    for seed in range(STUDIES):
        trials, truth, cells = study(seed, n)
        fit = ezd.fit_bayes(
            trials, **options, priors=PRIORS, scale=1, boundary="~ 1", nondecision="~ 1",
            chains=2, warmup=150, draws=250, seed=seed,
        )  # fmt: skip
        ranks.append((fit.effects < truth).mean(axis=(0, 1)))
        lower, upper = (
            fit.subjects[[x + end for x in EZ_PARAMETERS]].to_numpy().T
            for end in ("_lower", "_upper")
        )
        covered.append(((lower < cells) & (cells < upper)).mean(axis=1))
        diverged += fit.divergences > 0
    ranks = np.array(ranks)
    uniform = [stats.chisquare(np.histogram(x, 10, (0, 1))[0]).pvalue for x in ranks.T]
    return {
        "Population": " / ".join(f"{x:.3f}" for x in (np.abs(ranks - 0.5) < 0.475).mean(axis=0)),
        "Subjects": " / ".join(f"{x:.3f}" for x in np.mean(covered, axis=0)),
        "Uniform ranks, least p of 4": min(uniform),
        "Studies with a divergence": diverged,
    }


def run():
    normal = likelihoods.shape_table().copy()
    normal[:, 2:] = 0  # no skew and no kurtosis
    rows = []
    models = {
        "summary": {},
        "trials, no contaminants": {"likelihood": "trials", "contaminants": 0},
        "trials": {"likelihood": "trials"},
        "normal theory": {},
    }
    for (name, options), n in product(models.items(), (50, 200)):
        shapes = normal if name == "normal theory" else likelihoods.shape_table()
        with patch.object(likelihoods, "shape_table", lambda shapes=shapes: shapes):
            rows.append({"Likelihood": name, "Trials": n} | calibrate(n, **options))
    table(rows)
    # The last two models are wrong for these data, and are there for comparison.
    true_models = [row for row in rows if row["Likelihood"] in list(models)[:2]]
    uneven = [row for row in true_models if row["Uniform ranks, least p of 4"] < 0.05 / 4]
    fail_if([f"{row['Likelihood']} with {row['Trials']} trials" for row in uneven])
