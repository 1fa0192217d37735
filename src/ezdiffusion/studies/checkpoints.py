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
# The versions differ in how trials are screened. A study ends under the rule that it began with.
FENCES = {1: Fence(iqrs=15, sds=0), 2: FENCE}
FORMAT_VERSION = max(FENCES)


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    def fence(self) -> Fence:
        """The rule by which its tasks screen trials. The file is begun if there is none."""
        with self._opened("a+b") as log:
            log.seek(0)
            if not (line := log.readline(1000)):
                log.write(_line({"format": FORMAT, "version": FORMAT_VERSION}))
                return FENCE
        heading = _record(line)
        if heading.get("format") != FORMAT:
            raise InputError(f"{self.path} is not a checkpoint. Name a new file with --checkpoint.")
        if heading.get("version") not in list(FENCES):
            raise InputError(
                f"{self.path} has version {heading.get('version')}. Upgrade ezdiffusion to "
                "resume it."
            )
        return FENCES[heading["version"]]

    def load(self, wanted: set[str]) -> dict[str, Floats]:
        """The numbers of those `wanted` tasks that are finished."""
        saved = {}
        with self._opened("r+b") as log:
            line = b"\n"
            for line in log:  # one that a kill cut short is passed over, and its task is run again
                if (record := _record(line)).get("task") in wanted:
                    saved[record["task"]] = np.array(record["values"], float)
            if not line.endswith(b"\n"):
                log.write(b"\n")
        return saved

    def add(self, task: str, values: Floats) -> None:
        with self._opened("ab") as log:
            log.write(_line({"task": task, "values": values.tolist()}))

    @contextmanager
    def _opened(self, mode: str) -> Iterator[IO[bytes]]:
        try:
            with self.path.open(mode) as log:
                yield log
        except OSError as error:
            raise InputError(
                f"Cannot use the checkpoint {self.path}: {error.strerror}. What it holds is kept. "
                "Put that right and run the command again, or name another with --checkpoint."
            ) from error


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _record(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}
