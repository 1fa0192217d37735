"""What the studies share."""

from pathlib import Path

import numpy as np

import ezdiffusion as ezd
from ezdiffusion.studies.experiments import StudyProtocol

REFERENCE = Path(__file__).parents[1] / "tests" / "reference"
CLASSIC = Path(__file__).parents[2] / "shared" / "data" / "classic"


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
