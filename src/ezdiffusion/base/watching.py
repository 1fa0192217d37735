"""Following the progress of long work, and cancelling it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TypeVar

from ezdiffusion.base import terminal
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    """How far a task has come. `watch` hands one to its `progress` function.

    Attributes:
        task: What is being done: "Reading", "Fitting", "Resampling", "Splitting", "Simulating"
            or "Sampling".
        done: The number of its parts that are finished. It is 0 when a task begins.
        total: The number of its parts.

    Examples:
        >>> progress = ezd.Progress("Fitting", done=3, total=12)
        >>> f"{progress.task}: {progress.done / progress.total:.0%}"
        'Fitting: 25%'
    """

    task: str
    done: int
    total: int


class Cancelled(Exception):
    """The work was stopped, because the `cancelled` function of `watch` returned True.

    Examples:
        >>> try:
        ...     with ezd.watch(cancelled=lambda: True):
        ...         ezd.read("examples/study")
        ... except ezd.Cancelled:
        ...     print("Stopped.")
        Stopped.
    """


@dataclass(frozen=True)
class _Watcher:
    """The functions that were given to `watch`. By default, progress goes to the terminal."""

    progress: Callable[[Progress], object] | None = None
    message: Callable[[Message], object] = terminal.show_message
    cancel_checks: tuple[Callable[[], bool], ...] = ()


_DEFAULT_WATCHER = _Watcher()
_watcher = ContextVar("watcher", default=_DEFAULT_WATCHER)


@contextmanager
def watch(
    *,
    progress: Callable[[Progress], object] | None = None,
    cancelled: Callable[[], bool] | None = None,
    message: Callable[[Message], object] | None = None,
) -> Iterator[None]:
    """Follow or cancel the work that is done within a `with` block.

    It applies to the thread that enters the block, and to the threads that ezdiffusion starts from
    there. In a block within another, what is left out stays as it was, and either block can cancel.

    Args:
        progress: Is given a `Progress` when a task begins, and as its parts finish. It takes the
            place of the progress bar, and is always called on the thread that entered the block.
        cancelled: Is asked between the parts of a task, from any thread. Once it returns True, the
            work stops. A study's checkpoint keeps what was finished.
        message: Is given any notice that would be printed during the work, such as that the
            kernels are being compiled. It may be called from any thread.

    Returns:
        A context manager, for use in a `with` statement.

    Raises:
        Cancelled: From the call within the block that was at work when `cancelled` returned True.
        InputError: If an argument is not a function.

    Examples:
        >>> reports = []
        >>> with ezd.watch(progress=reports.append):
        ...     trials = ezd.read("examples/study")
        >>> reports[-1].task, reports[-1].done == reports[-1].total
        ('Reading', True)
    """
    for name, function in {
        "progress": progress,
        "cancelled": cancelled,
        "message": message,
    }.items():
        if function is not None and not callable(function):
            raise InputError(
                "not_a_function",
                "{option} takes a function, not {value!r}. Give its name, with no () after it.",
                option=Option(name),
                value=function,
            )
    watcher = _watcher.get()
    if progress is not None:
        watcher = replace(watcher, progress=progress)
    if message is not None:
        watcher = replace(watcher, message=message)
    if cancelled is not None:
        watcher = replace(watcher, cancel_checks=(cancelled, *watcher.cancel_checks))
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def notify(message: Message) -> None:
    """Tell the user something now, while the work goes on."""
    _watcher.get().message(message)


def stop_if_cancelled() -> None:
    """Raise `Cancelled` if the user wants the work to stop."""
    if any(cancelled() for cancelled in _watcher.get().cancel_checks):
        raise Cancelled("The work was cancelled.")


@contextmanager
def reporting(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Begin a task, and give the function to call with the number of parts that are done.

    That function raises `Cancelled` if the user wants to stop. A task with no name is not shown.
    """
    show = _watcher.get().progress
    with closing(terminal.ProgressDisplay(task, total)) as display:

        def report(done: int) -> None:
            if task and total:
                if show is None:
                    display.show(done)
                else:
                    show(Progress(task, done, total))
            stop_if_cancelled()

        report(0)
        yield report


def progress(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Pass `items` through, as the parts of the task that `label` names."""
    try:
        with reporting(label, total) as report:
            for done, item in enumerate(items, 1):
                # The item is handed on first, so that a cancelled study still saves it.
                yield item
                report(done)
    finally:
        if isinstance(items, Generator):
            items.close()  # this stops the threads or the cluster that make the items
