"""Failing, instead of hanging, in a process that was forked after polars had started its threads.

A fork copies no threads, so polars waits for them for ever. It cannot restart them, and cannot be
asked whether they exist, so a worker process tries one tiny query before it relies on polars.

Whatever a user can call that needs polars must first pass through `require_working_polars`. Most
functions do so by `require_trials`, `require_fit` or `find_sources`.
"""

import os
import sys
import threading
import time
from functools import cache

from ezdiffusion.base.errors import InputError

MOST_SECONDS = 30
IDLE = 0.001  # less processor time than this in a second means that nothing is running
_IMPORTED_IN = os.getpid()


def require_working_polars() -> None:
    """Raise an InputError with the remedy if polars would hang in this process."""
    if _may_be_forked() and not _polars_answers(os.getpid()):
        raise InputError(
            "forked_process",
            "This process was forked from one that had already used polars (as ezd.read does), "
            "and would hang. Start the workers with spawn: "
            'multiprocessing.get_context("spawn").Pool(), or '
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")).',
        )


def _may_be_forked() -> bool:
    if os.getpid() != _IMPORTED_IN:
        return True
    # A pool's worker may have imported this package only after the fork.
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return False
    return bool(multiprocessing.get_start_method(allow_none=True) != "spawn")


@cache
def _polars_answers(process: int) -> bool:
    """Whether a tiny query ends. The answer is kept by process id, since a worker may fork too."""
    import polars as pl

    query = pl.LazyFrame({"x": [2, 1]}).sort("x")
    attempt = threading.Thread(target=query.collect, daemon=True)
    attempt.start()
    for _ in range(MOST_SECONDS):
        before = time.process_time()
        attempt.join(timeout=1)
        if not attempt.is_alive():
            return True
        # On a busy machine the query may be slow, but only one that hangs does no work at all.
        if time.process_time() - before < IDLE:
            break
    return False
