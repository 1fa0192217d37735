"""Running a study's tasks on threads or on a cluster, and keeping what is finished."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.parallel import progress, spread
from ezdiffusion.base.seeds import DEFAULT_SEED, generator

FORMAT, FORMAT_VERSION = "ezdiffusion checkpoint", 1
TASK_TRIALS = 200_000


@dataclass(frozen=True)
class Task:
    """A batch of replications. Its fields alone decide its numbers."""

    seed: int
    first: int
    replications: int

    def run(self) -> Floats:
        raise NotImplementedError

    def rng(self, *design: Any) -> np.random.Generator:
        """A stream of its own for each design, whatever else is in the study."""
        return generator(self.seed, int(_digest(design)[:15], 16), self.first)

    @property
    def key(self) -> str:
        return _digest([type(self).__name__, asdict(self)])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=asdict).encode()).hexdigest()[:24]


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
        if self.checkpoint is None:
            yield from self._compute(tasks)
            return
        path = Path(self.checkpoint)
        keys = [task.key for task in tasks]
        saved = _load(path, set(keys))
        computed = self._compute(
            [x for x, key in zip(tasks, keys, strict=True) if key not in saved]
        )
        with path.open("a", encoding="utf-8") as log:
            for key in keys:
                if key in saved:
                    yield saved[key]
                    continue
                values = next(computed)
                print(json.dumps({"task": key, "values": values.tolist()}), file=log, flush=True)
                yield values
        next(computed, None)  # lets it close its pool and its progress bar

    def _compute(self, tasks: Sequence[Task]) -> Iterator[Floats]:
        if self.scheduler and tasks:
            return progress(_on_cluster(tasks, self.scheduler), len(tasks), "Simulating")
        return spread(_run, tasks, self.jobs, "Simulating")


def _run(task: Task) -> Floats:
    return task.run()


def _load(path: Path, wanted: set[str]) -> dict[str, Floats]:
    """The finished tasks of a checkpoint, which is begun if there is none."""
    saved = {}
    try:
        with path.open("a+b") as log:
            log.seek(0)
            if not (line := log.readline(1000)):
                log.write(
                    json.dumps({"format": FORMAT, "version": FORMAT_VERSION}).encode() + b"\n"
                )
                return {}
            heading = _record(line)
            if heading.get("format") != FORMAT:
                raise InputError(f"{path} is not a checkpoint. Name a new file with --checkpoint.")
            if heading.get("version") != FORMAT_VERSION:
                raise InputError(
                    f"{path} has version {heading.get('version')}. Upgrade ezdiffusion to "
                    "resume it."
                )
            for line in log:  # one that a kill cut short is passed over, and its task is run again
                if (record := _record(line)).get("task") in wanted:
                    saved[record["task"]] = np.array(record["values"], float)
            log.write(b"" if line.endswith(b"\n") else b"\n")
    except OSError as error:
        raise InputError(
            f"Cannot use the checkpoint {path}: {error.strerror}. Name another."
        ) from error
    return saved


def _record(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def _on_cluster(tasks: Sequence[Task], address: str) -> Iterator[Floats]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs an extra. In ezdiffusion\'s folder, run: pip install ".[cluster]"'
        ) from None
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
            running.append(client.submit(_run, task, key=task.key))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
