"""A condition with many levels is searched in groups, which must not change the model."""

import numpy as np
import polars as pl
import pytest

import ezdiffusion as ezd
from ezdiffusion.design import tying


@pytest.fixture(scope="module")
def trials():
    row = np.arange(8000)
    strength = row % 20
    rt, upper = ezd.Diffusion(0.5 + strength / 10, 1.2, 0.3, scale=1).simulate(seed=1)
    columns = {
        "strength": strength,
        "item": [f"word{x}" for x in strength],
        "load": np.where(row // 20 % 2, "high", "low"),
        "rt": rt,
        "correct": upper,
    }
    return ezd.read(pl.DataFrame(columns), by=["strength", "item", "load"])


def test_a_quantity_with_many_levels_has_one_slope(trials):
    table = ezd.fit(trials, "simple", drift="~ strength", boundary="~ 1", scale=1).table
    strength = table["strength"].cast(float)
    line = np.polyval(np.polyfit(strength, table["drift"], 1), strength)
    assert np.abs(table["drift"] - line).max() < 1e-9


@pytest.mark.parametrize("method", ["ez", "simple"])
@pytest.mark.parametrize(
    "drift",
    [
        "~ strength",
        "~ strength * load",
        "~ 0 + strength",
        "~ load + strength:load",
        "~ C(strength) + load",
        "~ item * load",
    ],
)
@pytest.mark.parametrize("boundary", ["~ 1", "~ strength", "~ item"])
def test_groups_give_the_fit_of_a_full_matrix(trials, monkeypatch, method, drift, boundary):
    options = {"drift": drift, "boundary": boundary, "nondecision": "~ 1"}
    grouped = ezd.fit(trials, method, **options)
    monkeypatch.setattr(tying, "FEW_LEVELS", 1000)
    plain = ezd.fit(trials, method, **options)
    assert grouped.table["bic"].sum() == pytest.approx(plain.table["bic"].sum(), abs=0.02)
    found, expected = grouped.coefficients, plain.coefficients
    assert (np.abs(found["estimate"] - expected["estimate"]) < 0.1 * expected["se"]).all()
