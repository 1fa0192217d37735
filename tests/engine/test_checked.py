"""Checked mode catches an index out of range, and the kernels have none."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ezdiffusion as ezd

# The mode is fixed on import, so it needs a process of its own.
SCRIPT = """
import json
import numpy as np
from ezdiffusion.engine.compiling import inlined, kernel, lean
from ezdiffusion.engine.lanes import across, lane, load, splat, store

INDEX, LOAD, STORE, LANE, ACROSS = range(5)

@inlined
def innermost(values, operation, i):
    x = splat(1.0)
    if operation == INDEX:
        return values[i]
    if operation == LOAD:
        return lane(load(values, i), 0)
    if operation == STORE:
        store(values, i, x)
        return 0.0
    if operation == LANE:
        return lane(x, i)
    return lane(across((x, x, x, x, x, x, x, x), i), 0)

@lean
def inner(values, operation, i):
    return innermost(values, operation, i)

@kernel
def outer(values, operation, i):
    return inner(values, operation, i)

def is_accepted(operation, i):
    try:
        outer(np.zeros(100)[40:50], operation, i)
    except IndexError:
        return False
    return True

print(json.dumps([[i for i in range(-12, 12) if is_accepted(x, i)] for x in range(5)]))
"""
FULL = {"drift_sd": 1.0, "start_range": 0.3, "nondecision_range": 0.15}


def accepted_indices(folder, checked):
    done = subprocess.run(
        [sys.executable, folder / "script.py"],
        env=os.environ | {"EZDIFFUSION_CHECKED": checked, "NUMBA_CACHE_DIR": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_overrun_is_caught_even_after_unchecked_kernels_were_cached(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    # The array is a part of a larger one, so that an overrun does no harm.
    assert accepted_indices(tmp_path, checked="0") == [list(range(-12, 12))] * 5
    index, load, store, lane, across = accepted_indices(tmp_path, checked="1")
    assert index == list(range(-10, 10))
    assert load == store == [0, 1, 2]
    assert lane == across == list(range(8))


@pytest.mark.checked
@pytest.mark.parametrize(
    "change",
    [{}, FULL, FULL | {"nondecision_range": 0}, FULL | {"drift": 300, "start_range": 0.999}],
)
def test_any_number_of_trials_gets_the_densities_of_single_trials(change):
    given = {"drift": 1.5, "boundary": 1.2, "nondecision": 0.4} | change
    model = ezd.Diffusion(**given, scale=1)
    rt, upper = model.simulate(513, seed=1)
    rt[:3] = 0.1, 50, 0.4
    density = [model.logpdf(x, side) for x, side in zip(rt, upper, strict=True)]
    cumulative = [model.cdf(x, side) for x, side in zip(rt[:20], upper, strict=False)]
    assert_allclose(model.cdf(rt[:20], upper[:20]), cumulative, atol=1e-9)
    # These sizes lie on and beside the edges of vectors and of buffers.
    for n in (*range(1, 19), 255, 256, 257, 513):
        assert_allclose(model.logpdf(rt[:n], upper[:n]), density[:n], rtol=1e-6, atol=1e-6)


@pytest.mark.checked
@pytest.mark.parametrize(
    "options",
    [
        {"method": "simple"},
        {"method": "full"},
        {"method": "full", "objective": "quantile"},
        {"method": "regularized"},
        {"method": "simple", "drift": "~ item", "boundary": "~ 1"},
        {"method": "full", "drift": "~ load"},
    ],
)
def test_fits_with_cells_of_uneven_size(options, rng):
    sizes = {"a": 161, "b": 168, "c": 175}
    rows = sum(sizes.values())
    rt, correct = ezd.Diffusion(1.5, 1.2, 0.4, **FULL, scale=1).simulate(rows, seed=1)
    frame = pl.DataFrame(
        {
            "subject": np.repeat(list(sizes), list(sizes.values())),
            "item": [f"word {i % 12}" for i in range(rows)],
            "load": rng.random(rows),
            "rt": rt,
            "correct": correct,
        }
    )
    together = ezd.fit(ezd.read(frame), **options).table
    assert together["loglik"].is_finite().all() and together["loglik"].null_count() == 0
    # What a kernel reads beyond a subject's last trial must not enter that subject's fit.
    alone = ezd.fit(ezd.read(frame.filter(subject="b")), **options).table
    assert alone["loglik"].sum() == pytest.approx(
        together.filter(subject="b")["loglik"].sum(), abs=0.01
    )
