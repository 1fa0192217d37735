"""What happens when a command needs libraries that a plain installation leaves out."""

import os
from pathlib import Path

from ezdiffusion.base.errors import InputError


def missing_extra(extra: str, lead: str) -> BaseException:
    """The exception to raise for a missing extra. `lead` is the first sentence of its message.

    run.py names a file in EZDIFFUSION_EXTRA_FILE. The command then writes the extra's name there
    and stops without a message, and run.py installs the extra and starts the command again.
    """
    if request := os.environ.get("EZDIFFUSION_EXTRA_FILE"):
        Path(request).write_text(extra, encoding="utf-8")
        return SystemExit(2)
    return InputError(
        "missing_extra",
        '{lead} In ezdiffusion\'s folder, run: pip install ".[{extra}]"',
        lead=lead,
        extra=extra,
    )
