"""Running a study's tasks on threads or on a cluster, and keeping what is finished."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.extras import missing_extra
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.parallel import progress, spread
from ezdiffusion.base.seeds import DEFAULT_SEED, generator
from ezdiffusion.data.screening import FENCE, Fence
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.studies.checkpoints import Checkpoint

TASK_TRIALS = 200_000


@dataclass(frozen=True)
class Task:
    """A batch of replications. Its fields and the fence alone decide its numbers."""

    seed: int
    first: int
    replications: int

    def run(self, fence: Fence) -> Floats:
        raise NotImplementedError

    def rng(self, *design: Any) -> np.random.Generator:
        """A stream of its own for each design, whatever else is in the study."""
        return generator(self.seed, int(_digest(design)[:15], 16), self.first)

    @property
    def key(self) -> str:
        return _digest([type(self).__name__, self])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=_as_json).encode()).hexdigest()[:24]


def _as_json(value: Any) -> Any:
    """A model by its name, and any other part of a task by its fields."""
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    parts = {x.name: getattr(value, x.name) for x in fields(value)}
    # Checkpoints and seeds name no model where it is the diffusion model.
    return {name: x for name, x in parts.items() if x is not Diffusion}


def batches(replications: int, trials: int) -> list[tuple[int, int]]:
    """The first replication and the size of each batch, where one replication has `trials`."""
    size = max(TASK_TRIALS // trials, 1)
    return [(first, min(size, replications - first)) for first in range(0, replications, size)]


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Where a study runs. Its numbers depend on the seed alone.

    Attributes:
        seed: The seed of the random numbers.
        jobs: The number of cores to use (default: all).
        scheduler: The address of a Dask scheduler to run on, such as tcp://127.0.0.1:8786.
        checkpoint: A file that keeps finished work, so that the same command resumes.
    """

    seed: int = DEFAULT_SEED
    jobs: int | None = None
    scheduler: str | None = None
    checkpoint: str | Path | None = None

    def run(self, tasks: Sequence[Task]) -> Iterator[Floats]:
        """Each task's numbers, in order."""
        require_working_polars()
        if self.checkpoint is None:
            yield from self._compute(tasks, FENCE)
            return
        checkpoint = Checkpoint(Path(self.checkpoint))
        fence = checkpoint.fence()
        keys = [task.key for task in tasks]
        saved = checkpoint.load(set(keys))
        unfinished = [task for task, key in zip(tasks, keys, strict=True) if key not in saved]
        computed = self._compute(unfinished, fence)
        for key in keys:
            if key in saved:
                yield saved[key]
            else:
                checkpoint.add(key, values := next(computed))
                yield values
        next(computed, None)  # lets it close its pool and its progress bar

    def notes(self) -> list[str]:
        """What a reader must know of the checkpoint."""
        if self.checkpoint is None:
            return []
        fence = Checkpoint(Path(self.checkpoint)).fence()
        if fence == FENCE:
            return []
        return [
            f"{self.checkpoint} was begun by an earlier release, so any screening is by its rule: "
            f"{fence.iqrs:g} interquartile ranges. For today's rule, name a new checkpoint."
        ]

    def _compute(self, tasks: Sequence[Task], fence: Fence) -> Iterator[Floats]:
        if self.scheduler and tasks:
            return progress(_on_cluster(tasks, fence, self.scheduler), len(tasks), "Simulating")
        return spread(lambda task: task.run(fence), tasks, self.jobs, "Simulating")


def _on_cluster(tasks: Sequence[Task], fence: Fence, address: str) -> Iterator[Floats]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster", "--scheduler needs an extra.") from None
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
            client.wait_for_workers(1, timeout=120)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler with a worker answers at {address}. Start `dask scheduler`, "
                "then `dask worker ADDRESS` on each machine."
            ) from error
        ahead, running = 64 + 8 * sum(client.nthreads().values()), deque[Any]()
        for task in tasks:
            running.append(client.submit(task.run, fence, key=_digest([task.key, fence])))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
