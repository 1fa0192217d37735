"""Work spread over cores, with its results in order and its progress on a terminal."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from ezdiffusion.base.errors import require_whole
from ezdiffusion.base.messages import Option

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

QUIET_SECONDS = 1.0  # work that ends sooner shows no progress bar
LOG_SECONDS = 10.0
_thread = threading.local()


def spread(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int | None, label: str = ""
) -> Iterator[Outcome]:
    """`map` on `jobs` threads (default: all cores). Keep tasks short: Ctrl-C acts between them."""
    if jobs is not None:
        require_whole(Option("jobs"), jobs, 1, 4096)
    if jobs == 1 or len(tasks) < 3:
        outcomes: Iterable[Outcome] = map(work, tasks)
    else:
        outcomes = _on_threads(work, tasks, jobs)
    return progress(outcomes, len(tasks), label)


def _on_threads(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int | None
) -> Iterator[Outcome]:
    threads = jobs or cores()
    stopped = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_thread, "stopped", stopped))
    running: deque[Future[Outcome]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > 4 * threads:  # a short queue keeps memory flat
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def progress(items: Iterable[Outcome], total: int, label: str) -> Iterator[Outcome]:
    """Pass `items` through. Once they prove slow, a terminal gets a bar, and a log gets lines."""
    remaining, last = iter(items), time.monotonic()
    stopped = getattr(_thread, "stopped", None)  # set if this loop is within another's task
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    for done, item in enumerate(remaining, 1):
        yield item
        if stopped and stopped.is_set():
            raise CancelledError
        if (
            stopped
            or not label
            or time.monotonic() - last < (QUIET_SECONDS if watched else LOG_SECONDS)
        ):
            continue
        if watched:
            from rich.console import Console
            from rich.progress import track

            yield from track(
                remaining, label, total, done, console=Console(stderr=True), transient=True
            )
        else:
            print(f"{label}: {done:,} of {total:,} parts done.", file=sys.stderr)
            last = time.monotonic()
