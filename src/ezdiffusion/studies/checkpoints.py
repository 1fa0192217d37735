"""The file in which a study keeps its finished tasks: a heading, then a line of JSON for each."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.screening import FENCE, Fence

FORMAT = "ezdiffusion checkpoint"
# Each version of the format has its own fence, which is the rule for screening out slow trials.
# A resumed study keeps the rule of the version in which its checkpoint was created.
FENCES = {1: Fence(iqrs=15, sds=0), 2: FENCE}
FORMAT_VERSION = max(FENCES)
LONGEST_HEADING = 1000  # At most this many bytes are read to see whether a file is a checkpoint.


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    def fence(self) -> Fence:
        """The rule by which the study screens out slow trials. The file is created if need be."""
        with self._opened("a+b") as file:
            file.seek(0)
            first_line = file.readline(LONGEST_HEADING)
            if not first_line:
                file.write(_line({"format": FORMAT, "version": FORMAT_VERSION}))
                return FENCE
        heading = _record(first_line)
        if heading.get("format") != FORMAT:
            raise InputError(
                "not_a_checkpoint",
                "{path} is not a checkpoint. Name a new file with {--checkpoint}.",
                path=str(self.path),
            )
        if heading.get("version") not in list(FENCES):
            raise InputError(
                "checkpoint_too_new",
                "{path} has version {version}. Upgrade ezdiffusion to resume it.",
                path=str(self.path),
                version=heading.get("version"),
            )
        return FENCES[heading["version"]]

    def load(self, wanted: set[str]) -> dict[str, Floats]:
        """The saved results of those `wanted` tasks that are finished, by the tasks' keys.

        If a study was killed while it wrote a line, that line is skipped and its task is run again.
        """
        saved = {}
        with self._opened("r+b") as file:
            is_cut_short = False
            for line in file:
                is_cut_short = not line.endswith(b"\n")
                record = _record(line)
                if record.get("task") in wanted:
                    saved[record["task"]] = np.array(record["values"], float)
            if is_cut_short:
                file.write(b"\n")  # The next task must start on a line of its own.
        return saved

    def add(self, task: str, values: Floats) -> None:
        """Append a finished task's results to the file. `task` is the task's key."""
        with self._opened("ab") as file:
            file.write(_line({"task": task, "values": values.tolist()}))

    @contextmanager
    def _opened(self, mode: str) -> Iterator[IO[bytes]]:
        try:
            with self.path.open(mode) as file:
                yield file
        except OSError as error:
            raise InputError(
                "checkpoint_unusable",
                "Cannot use the checkpoint {path}: {cause}. What it holds is kept. "
                "Put that right and run the command again, or name another with {--checkpoint}.",
                path=str(self.path),
                cause=error.strerror,
            ) from error


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _record(line: bytes) -> dict[str, Any]:
    """The JSON object on a line, or an empty dictionary if the line cannot be read as one."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}
