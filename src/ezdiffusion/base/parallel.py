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

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

QUIET_SECONDS = 1.0  # work that ends sooner shows no progress bar
_thread = threading.local()


def spread(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int | None, label: str = ""
) -> Iterator[Outcome]:
    """`map` on `jobs` threads (default: all cores). Keep tasks short: Ctrl-C acts between them."""
    if jobs is not None:
        require_whole("--jobs", jobs, 1, 4096)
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
    """Pass `items` through, with a bar on standard error once they prove slow."""
    remaining, started = iter(items), time.monotonic()
    watched = bool(label) and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    for done, item in enumerate(remaining, 1):
        yield item
        if hasattr(_thread, "stopped") and _thread.stopped.is_set():
            raise CancelledError  # this is a task's own loop, and nobody waits for the task any more
        if watched and time.monotonic() - started > QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(remaining, label, total, done, console=console, transient=True)
