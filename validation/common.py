"""What the studies share."""

import multiprocessing
import os
import warnings
from pathlib import Path

import numpy as np

import ezdiffusion as ezd
from ezdiffusion.studies.experiments import StudyProtocol

REFERENCE = Path(__file__).parents[1] / "tests" / "reference"
SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
CLASSIC = SHARED_DATA / "classic"


def table(rows):
    """Print dictionaries as a Markdown table."""
    rows = list(rows)
    print("| " + " | ".join(rows[0]) + " |\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        print(
            "| "
            + " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row.values())
            + " |"
        )
    print(flush=True)


def participants(seed, count, trials, population=None, **protocol):
    """True parameters at s = 1 and their trials; by default, of the 2017 population."""
    rng, population = np.random.default_rng(seed), population or ezd.Population.of_2017()
    truth = population.draw(rng.standard_normal((count, 8)))
    return truth, StudyProtocol(population, trials, **protocol).run(rng, truth)


def fail_if(missed):
    """End the run with an error if any target was missed."""
    if missed:
        raise SystemExit(f"Targets were missed for: {'; '.join(missed)}.")


def in_processes(function, arguments):
    """Call the function with each tuple of arguments, in one process for each core."""
    os.environ.update(POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    quiet = ("ignore", ezd.DataWarning)
    with multiprocessing.get_context("spawn").Pool(None, warnings.simplefilter, quiet) as pool:
        return pool.starmap(function, arguments)
