"""How progress and notices are shown, unless the user has asked for them with `watch`."""

import sys
import time
from typing import TYPE_CHECKING

from ezdiffusion.base.messages import Message
from ezdiffusion.base.streams import print_message

if TYPE_CHECKING:
    import rich.progress

SECONDS_BEFORE_BAR = 1.0
SECONDS_BETWEEN_LINES = 10.0


def show_message(message: Message) -> None:
    """Print a notice on standard error."""
    print_message(message)


class ProgressDisplay:
    """Shows a slow task's progress: as a bar in a terminal or notebook, or as lines in a log."""

    def __init__(self, task: str, total: int) -> None:
        self.task = task
        self.total = total
        self.silent_since = time.monotonic()
        self.bar: rich.progress.Progress | None = None

    def show(self, done: int) -> None:
        """Show that `done` parts are finished, if it is time to."""
        seconds = time.monotonic() - self.silent_since
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=done)
        elif _can_draw_bar():
            if seconds >= SECONDS_BEFORE_BAR:
                self._start_bar(done)
        elif seconds >= SECONDS_BETWEEN_LINES:
            print_message(f"{self.task}: {done:,} of {self.total:,} parts done.")
            self.silent_since = time.monotonic()

    def close(self) -> None:
        """Take the bar off the screen."""
        if self.bar is not None:
            self.bar.stop()

    def _start_bar(self, done: int) -> None:
        # Most commands end before they need a bar, so they do not wait for this import.
        import rich.console
        import rich.progress

        self.bar = rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True)
        self.bar.add_task(self.task, total=self.total, completed=done)
        self.bar.start()


def _can_draw_bar() -> bool:
    in_notebook = "ipykernel" in sys.modules
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
