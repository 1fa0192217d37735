"""Running a study's tasks on threads or on a cluster, and saving the finished ones."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.extras import missing_extra
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.base.watching import progress
from ezdiffusion.data.screening import FENCE, Fence
from ezdiffusion.studies.checkpoints import Checkpoint
from ezdiffusion.studies.tasks import Task, digest


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Where a study runs. Of these settings, only the seed decides the random numbers.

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

    def run(self, designs: Sequence[Sequence[Task]]) -> Iterator[list[Floats]]:
        """Run the tasks of all designs in parallel, and yield a list of results for each design."""
        require_working_polars()
        outcomes = self._load_or_compute([task for tasks in designs for task in tasks])
        for tasks in designs:
            yield [next(outcomes) for _ in tasks]
        next(outcomes, None)  # Reaching the end closes the workers and the progress bar.

    def notes(self) -> list[Message]:
        """A note if the checkpoint screens trials by the rule of an earlier release."""
        if self.checkpoint is None:
            return []
        fence = Checkpoint(Path(self.checkpoint)).fence()
        if fence == FENCE:
            return []
        note = Message(
            "earlier_checkpoint",
            "{path} was begun by an earlier release, so any screening is by its rule: "
            "{iqrs:g} interquartile ranges. For today's rule, name a new checkpoint.",
            path=str(self.checkpoint),
            iqrs=fence.iqrs,
        )
        return [note]

    def _load_or_compute(self, tasks: Sequence[Task]) -> Iterator[Floats]:
        """Each task's results, in order. Tasks that are in the checkpoint are not run again."""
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
                values = next(computed)
                checkpoint.add(key, values)
                yield values
        next(computed, None)  # Reaching the end closes the workers and the progress bar.

    def _compute(self, tasks: Sequence[Task], fence: Fence) -> Iterator[Floats]:
        if self.scheduler and tasks:
            return progress(_on_cluster(tasks, fence, self.scheduler), len(tasks), "Simulating")
        return map_on_threads(lambda task: task.run(fence), tasks, self.jobs, "Simulating")


def _on_cluster(tasks: Sequence[Task], fence: Fence, address: str) -> Iterator[Floats]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster", "Running on a cluster needs an extra.") from None
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
            client.wait_for_workers(1, timeout=120)
        except (OSError, ValueError) as error:
            raise InputError(
                "no_scheduler",
                "No Dask scheduler with a worker answers at {address}. Start `dask scheduler`, "
                "then `dask worker ADDRESS` on each machine.",
                address=address,
            ) from error
        # This many tasks keep every thread busy, while few results wait in memory.
        longest_queue = 64 + 8 * sum(client.nthreads().values())
        queue: deque[Any] = deque()
        for task in tasks:
            queue.append(client.submit(task.run, fence, key=digest([task.key, fence])))
            if len(queue) > longest_queue:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
