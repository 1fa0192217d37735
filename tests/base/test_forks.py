"""In a forked worker, everything either works or fails with the remedy. Nothing hangs."""

import json
import multiprocessing
import os
import pickle
import pydoc
import subprocess
import sys

import pytest
from helpers import EXAMPLE

import ezdiffusion as ezd

pytestmark = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this system does not fork"
)

# Each script has a process of its own, since this one has long since used polars.
SCRIPT = """
import json, multiprocessing, signal, sys
from concurrent.futures import ProcessPoolExecutor

STUDY = sys.argv[1]

def attempt(code):
    signal.alarm(100)  # a worker that hangs must not outlive the test
    exec("import ezdiffusion as ezd; " + code, globals())

def outcome(wait):
    try:
        wait(100)
    except ValueError as error:
        return f"{{type(error).__name__}}: {{error}}"
    return "works"

if __name__ == "__main__":
    {parent}
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        found = {{x: outcome(pool.apply_async(attempt, [x]).get) for x in sys.argv[2:]}}
    {afterwards}
    print(json.dumps(found))
"""
READ_AND_FIT = "ezd.fit(ezd.read(STUDY, by='condition')).save('a.csv', force=True)"
HAS_FITTED = (
    "import ezdiffusion as ezd; trials = ezd.read(STUDY, by='condition'); fit = ezd.fit(trials)"
)
NEED_THREADS = [
    "ezd.read(STUDY)",
    "ezd.fit(trials)",
    "ezd.check(trials)",
    "ezd.compare(fit)",
    "ezd.reliability(trials)",
    "ezd.select(trials)",
    "ezd.write_report(trials)",
    "ezd.ez(0.8, 0.11, 0.72)",
    "ezd.ez_table(fit.table)",
    "ezd.recover(ezd.Population.of_2017())",
    "ezd.plots.estimates(fit)",
    "ezd.plots.ranking(fit)",
    "ezd.plots.recovery(fit)",
    "ezd.plots.power(fit)",
    "ezd.Population.from_pilot(trials)",
    "ezd.fit_bayes(trials)",
    "ezd.power()",
    "ezd.replicate_power()",
    "ezd.replicate_recovery()",
    "fit._repr_html_()",
    "repr(fit)",
    "fit.save('a.csv')",
    "fit.save('a.parquet')",
]
NEED_NONE = [
    "ezd.ez_forward(0.2, 0.1, 0.3, scale=0.1)",
    "ezd.simulate(ezd.Population.of_2017(), participants=3, deadline=1).table",
    "ezd.simulate(ezd.Population.typical('ssp'), participants=3).table",
    "ezd.Diffusion(drift=2, boundary=1, nondecision=0.3, scale=1).pdf(trials.sample.rt, True)",
    "fit.save('a.json')",
    "fit.save('a.xlsx')",
    "fit.messages()",
]


def outcomes(folder, parent, codes, method="fork", afterwards=""):
    script = folder / "script.py"
    script.write_text(SCRIPT.format(parent=parent, method=method, afterwards=afterwards))
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    done = subprocess.run(
        [sys.executable, script, EXAMPLE, *codes],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def is_refusal(outcome):
    return outcome.startswith("InputError") and 'get_context("spawn")' in outcome


def test_after_the_parent_has_read(tmp_path):
    found = outcomes(tmp_path, HAS_FITTED, NEED_THREADS + NEED_NONE)
    assert [code for code in NEED_THREADS if not is_refusal(found[code])] == []
    assert [code for code in NEED_NONE if found[code] != "works"] == []


def test_a_parent_that_used_only_polars(tmp_path):
    found = outcomes(tmp_path, "import polars; polars.Series([2, 1]).sort()", [READ_AND_FIT])
    assert is_refusal(found[READ_AND_FIT])


@pytest.mark.parametrize("parent", ["pass", "import polars; from ezdiffusion import fit, read"])
def test_a_worker_forked_before_polars_was_used(tmp_path, parent):
    assert outcomes(tmp_path, parent, [READ_AND_FIT]) == {READ_AND_FIT: "works"}


@pytest.mark.parametrize("name", ezd.__all__)
def test_public_names_have_help_and_can_be_sent_to_a_worker(name):
    value = getattr(ezd, name)
    assert pickle.loads(pickle.dumps(value)) is value  # noqa: S301
    assert value.__doc__.splitlines()[0] in pydoc.render_doc(value)
    assert value.__module__ != "ezdiffusion"  # it is the function itself, and no wrapper


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_an_executor_that_is_sent_the_function_and_the_trials(tmp_path, method):
    afterwards = (
        f"pool = ProcessPoolExecutor(1, multiprocessing.get_context('{method}'), signal.alarm, [100]); "
        "found = outcome(pool.submit(ezd.fit, trials).result)"
    )
    found = outcomes(tmp_path, HAS_FITTED, [], afterwards=afterwards)
    assert is_refusal(found) if method == "fork" else found == "works"
