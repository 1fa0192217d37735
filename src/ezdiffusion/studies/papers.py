"""The simulation studies of the two papers, as plain uses of `recover` and `power`."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import polars as pl

from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.models.parameters import PAPER_SCALE
from ezdiffusion.studies.populations import Population
from ezdiffusion.studies.power import Power, failures, power
from ezdiffusion.studies.recovery import Recovery, recover
from ezdiffusion.studies.rejections import OBSERVED

DRIFTS = (0.1, 0.2, 0.3)
# Figure, boundary, drift SD, start range as a distance, and non-decision range.
MODELS_2007 = [
    *(("6-8", boundary, 0.0, 0.0, 0.0) for boundary in (0.08, 0.11, 0.14)),
    ("9", 0.11, 0.0, 0.0, 0.2),
    ("10", 0.11, 0.16, 0.02, 0.0),
    ("11", 0.11, 0.08, 0.07, 0.0),
]
SETS_2017 = {1: "drift", 2: "boundary", 3: "nondecision", 4: "drift"}
METHODS_2017 = ("ez", "full-quantile", "full", "simple", "regularized")


def replicate_recovery(
    *, method: str | Sequence[str] = "ez", replications: int = 1000, **running: Any
) -> Recovery:
    """Figures 6 to 11 of Wagenmakers, van der Maas & Grasman (2007), at s = 0.1."""
    tables, warnings = [], list[str]()
    for (figure, boundary, drift_sd, start_range, width), drift in product(MODELS_2007, DRIFTS):
        model: dict[str, Any] = {
            "drift": drift,
            "boundary": boundary,
            "nondecision": 0.3,
            "drift_sd": drift_sd,
        }
        population = Population(
            scale=PAPER_SCALE, **model, start_range=start_range / boundary, nondecision_range=width
        )
        result = recover(
            population,
            trials=(50, 250, 1000),
            method=method,
            replications=replications,
            as_papers=True,
            **running,
        )
        labels = {
            "figure": figure,
            **model,
            "start_range_absolute": start_range,
            "nondecision_range": width,
        }
        tables.append(
            pl.DataFrame(labels).join(
                result.boxes.filter(pl.col("estimated").is_in(EZ_PARAMETERS)), how="cross"
            )
        )
        warnings += result.warnings
    boxes = pl.concat(tables)
    table = boxes.select(*labels, "trials", "estimated", "q25", "median", "q75", "method")
    return Recovery(
        table=table,
        boxes=boxes,
        model=result.model,
        notes=("At scale s = 0.1.", result.notes[-1]),
        warnings=tuple(warnings),
    )


def replicate_power(
    *, method: str | Sequence[str] = METHODS_2017, replications: int = 100, **running: Any
) -> Power:
    """The four sets of van Ravenzwaaij, Donkin & Vandekerckhove (2017), with Type 1 rates."""
    tables = []
    for number, effect_on in SETS_2017.items():
        result = power(
            Population.of_2017(bias=number == 4),
            effect_on=effect_on,
            effect_size=(0.5, 0.8, 1.2),
            participants=(10, 20, 30, 40, 50),
            trials=(50, 100, 200),
            method=method,
            replications=replications,
            as_papers=True,
            **running,
        )
        tables.append(result.table.filter(pl.col("method") != OBSERVED).with_columns(set=number))
    table = pl.concat(tables)
    columns = [
        "set",
        "effect_on",
        "effect_size",
        "trials",
        "participants",
        "tested",
        "rejection_rate",
        "method",
    ]
    return Power(
        table=table.select(columns),
        notes=(result.notes[1],),
        warnings=failures(table),
        model=result.model,
    )
