"""The simulation studies of the two papers, as plain uses of `recover` and `power`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import polars as pl

from ezdiffusion.base.messages import Message
from ezdiffusion.base.result import Result
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.models.parameters import PAPER_SCALE
from ezdiffusion.studies.populations import Population
from ezdiffusion.studies.power import Power, failures, power
from ezdiffusion.studies.recovery import Recovery, recover
from ezdiffusion.studies.rejections import OBSERVED


@dataclass(frozen=True)
class Simulation2007:
    """The parameters of a figure of the 2007 paper, at s = 0.1, apart from drift.

    Each simulation is run with every drift in `DRIFTS_2007`.

    The paper gives the range of the start as a distance, and not as a share of the boundary.
    """

    figure: str
    boundary: float = 0.11
    nondecision: float = 0.3
    drift_sd: float = 0.0
    start_range_absolute: float = 0.0
    nondecision_range: float = 0.0

    def population(self, drift: float) -> Population:
        return Population(
            scale=PAPER_SCALE,
            drift=drift,
            boundary=self.boundary,
            nondecision=self.nondecision,
            drift_sd=self.drift_sd,
            start_range=self.start_range_absolute / self.boundary,
            nondecision_range=self.nondecision_range,
        )

    def labels(self, drift: float) -> dict[str, Any]:
        """The first columns of this simulation's rows in the table."""
        return {"figure": self.figure, "drift": drift} | asdict(self)


DRIFTS_2007 = (0.1, 0.2, 0.3)
SIMULATIONS_2007 = (
    Simulation2007("6-8", boundary=0.08),
    Simulation2007("6-8", boundary=0.11),
    Simulation2007("6-8", boundary=0.14),
    Simulation2007("9", nondecision_range=0.2),
    Simulation2007("10", drift_sd=0.16, start_range_absolute=0.02),
    Simulation2007("11", drift_sd=0.08, start_range_absolute=0.07),
)
# This gives the parameter that differs between the groups in each simulation set of the 2017 paper.
SETS_2017 = {1: "drift", 2: "boundary", 3: "nondecision", 4: "drift"}
BIASED_SET_2017 = 4
METHODS_2017 = ("ez", "full-quantile", "full", "simple", "regularized")


def replicate_recovery(
    *, method: str | Sequence[str] = "ez", replications: int = 1000, **running: Any
) -> Recovery:
    """Figures 6 to 11 of Wagenmakers, van der Maas & Grasman (2007), at s = 0.1.

    Args:
        method: One or more of the methods of `power`. The paper used "ez".
        replications: The number of simulated participants in each box of a figure.
        **running: Where and how to run. `seed` is the seed of the random numbers (default 1), and
            it alone decides the results. `jobs` is the number of cores (default: all). `scheduler`
            is the address of a Dask scheduler to run on. `checkpoint` is a file that keeps finished
            work, so that the same call resumes.

    Returns:
        A `Recovery`. Its table has `figure`; the true `drift`, `boundary`, `nondecision`, `drift_sd`,
            `start_range_absolute` and `nondecision_range`; `trials`; the parameter that was
            `estimated`, with the `q25`, `median` and `q75` of its estimates; and `method`.

    Raises:
        InputError: If an option is out of range, or the checkpoint or the scheduler cannot be used.

    Examples:
        >>> table = ezd.replicate_recovery(replications=5).table
        >>> table["figure"].unique(maintain_order=True).to_list()
        ['6-8', '9', '10', '11']
    """
    tables = []
    warnings: list[str] = []
    for simulation, drift in product(SIMULATIONS_2007, DRIFTS_2007):
        result = recover(
            simulation.population(drift),
            trials=(50, 250, 1000),
            method=method,
            replications=replications,
            as_papers=True,
            **running,
        )
        labels = pl.DataFrame(simulation.labels(drift))
        rows = result.boxes.filter(pl.col("estimated").is_in(EZ_PARAMETERS))
        tables.append(labels.join(rows, how="cross"))
        warnings += result.warnings
    boxes = pl.concat(tables)
    scale = Message("scale", "At scale s = {scale:g}.", scale=PAPER_SCALE)
    return Recovery(
        table=boxes.select(
            *labels.columns, "trials", "estimated", "q25", "median", "q75", "method"
        ),
        boxes=boxes,
        model=result.model,
        notes=(scale, *_notes_on_replications(result)),
        warnings=tuple(warnings),
    )


def replicate_power(
    *, method: str | Sequence[str] = METHODS_2017, replications: int = 100, **running: Any
) -> Power:
    """The four sets of van Ravenzwaaij, Donkin & Vandekerckhove (2017), with Type 1 rates.

    Args:
        method: One or more of the methods of `power`. Those that fit a likelihood take much longer
            than "ez".
        replications: The number of simulated experiments for each design.
        **running: Where and how to run. `seed` is the seed of the random numbers (default 1), and
            it alone decides the results. `jobs` is the number of cores (default: all). `scheduler`
            is the address of a Dask scheduler to run on. `checkpoint` is a file that keeps finished
            work, so that the same call resumes.

    Returns:
        A `Power`. Its table has the paper's `set`, and `effect_on`, `effect_size`, `trials`,
            `participants`, `tested`, `rejection_rate` and `method`.

    Raises:
        InputError: If an option is out of range, or the checkpoint or the scheduler cannot be used.

    Examples:
        >>> table = ezd.replicate_power(method="ez", replications=1).table
        >>> table["set", "effect_on"].unique(maintain_order=True).rows()
        [(1, 'drift'), (2, 'boundary'), (3, 'nondecision'), (4, 'drift')]
    """
    tables = []
    for number, effect_on in SETS_2017.items():
        result = power(
            Population.of_2017(bias=number == BIASED_SET_2017),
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
    design = ["set", "effect_on", "effect_size", "trials", "participants"]
    return Power(
        table=table.select(*design, "tested", "rejection_rate", "method"),
        notes=_notes_on_replications(result),
        warnings=failures(table),
        model=result.model,
    )


def _notes_on_replications(part: Result) -> tuple[Message, ...]:
    """The note that gives the replications and the seed, from one part of a study.

    All parts of the study have the same note, so any part will do.
    """
    return tuple(x for x in part.notes if isinstance(x, Message) and x.code == "replications")
