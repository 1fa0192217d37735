"""A study's work is divided into tasks, and each has a key and random numbers of its own.

The key comes from a digest (a hash) of the task, and the random numbers from one of its design.
A digest covers the names, the order and the values of dataclass fields, including those of any
`Experiment`, `StudyProtocol` and `Population` inside. The key also covers the name of the task's
class. Changing any of these can change the results that a seed gives, and makes users' checkpoints
useless. The tests resume a stored checkpoint, so that they fail after such a change.
"""

import hashlib
import json
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.seeds import generator
from ezdiffusion.data.screening import Fence
from ezdiffusion.models.ddm import Diffusion

TASK_TRIALS = 200_000  # A task simulates about this many trials.
KEY_DIGITS = 24
STREAM_DIGITS = 15
# A field with this mark in its metadata is left out of a digest while it has its default. So it can
# be added to a class without changing any key or any seed's numbers.
OMITTED_AT_DEFAULT = "omitted at default"


@dataclass(frozen=True)
class Task:
    """A batch of replications. Its results depend only on its fields and the screening rule.

    Attributes:
        seed: The seed of the whole study.
        first: The number of its first replication.
        replications: How many replications it has.
    """

    seed: int
    first: int
    replications: int

    def run(self, fence: Fence) -> Floats:
        """Simulate and analyse. `fence` is the rule by which slow trials are screened out."""
        raise NotImplementedError

    def rng(self, design: Any) -> np.random.Generator:
        """The random generator for this batch of a design, whatever other designs the study has."""
        stream = int(digest([design])[:STREAM_DIGITS], base=16)
        return generator(self.seed, stream, self.first)

    @property
    def key(self) -> str:
        """The name under which the task's results are saved in a checkpoint."""
        return digest([type(self).__name__, self])


class Batch(NamedTuple):
    """The number of a task's first replication, and how many it has."""

    first: int
    replications: int


def batches(replications: int, trials: int) -> list[Batch]:
    """Divide the replications among tasks, when one replication has this many `trials`."""
    size = max(TASK_TRIALS // trials, 1)
    return [Batch(first, min(size, replications - first)) for first in range(0, replications, size)]


def digest(value: Any) -> str:
    """Hexadecimal digits that are the same for equal values, on any machine."""
    text = json.dumps(value, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_DIGITS]


def _as_json(value: Any) -> Any:
    """Make a value fit for JSON: a model class becomes its name, and a dataclass its fields."""
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    parts = {
        x.name: getattr(value, x.name)
        for x in fields(value)
        if not (x.metadata.get(OMITTED_AT_DEFAULT) and getattr(value, x.name) == x.default)
    }
    # The diffusion model is left out, because the keys in users' checkpoints do not name it.
    return {name: x for name, x in parts.items() if x is not Diffusion}
