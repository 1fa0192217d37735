"""Work spread over cores, with its results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from ezdiffusion.base.errors import require_whole
from ezdiffusion.base.messages import Option
from ezdiffusion.base.watching import progress, stop_if_cancelled, watch

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

MOST_JOBS = 4096


def map_on_threads(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int | None, label: str = ""
) -> Iterator[Outcome]:
    """`map` on `jobs` threads (default: all cores), with its progress reported under `label`.

    Keep the tasks short, since Ctrl-C and cancelling take effect only between them.
    """
    if jobs is not None:
        require_whole(Option("jobs"), jobs, least=1, most=MOST_JOBS)
    if jobs == 1 or len(tasks) < 3:
        outcomes: Iterator[Outcome] = (_run_quietly(work, task) for task in tasks)
    else:
        outcomes = _on_threads(work, tasks, jobs or cores())
    return progress(outcomes, len(tasks), label)


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _run_quietly(
    work: Callable[[Task], Outcome], task: Task, abandoned: Callable[[], bool] | None = None
) -> Outcome:
    """Run one task. Any loops within it can be cancelled, but report no progress of their own."""
    with watch(progress=lambda _: None, cancelled=abandoned):
        stop_if_cancelled()
        return work(task)


def _on_threads(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], threads: int
) -> Iterator[Outcome]:
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Outcome]] = deque()

    def run(task: Task) -> Outcome:
        return _run_quietly(work, task, abandoned.is_set)

    try:
        for task in tasks:
            # The copy of this thread's context carries the user's `watch` to the other thread.
            running.append(pool.submit(copy_context().run, run, task))
            if len(running) > 4 * threads:  # a short queue keeps the outcomes from filling memory
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        # After Ctrl-C or an error, the tasks that are still running stop at their next chance.
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
