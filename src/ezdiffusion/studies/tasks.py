"""A study's work is divided into tasks, and each has a key and random numbers of its own.

Both come from a digest of the task. It covers the names, the order and the values of the dataclass
fields of the task and of everything in it: `Experiment`, `StudyProtocol` and `Population`. The key
also covers the name of the task's class. Changing any of these would change the numbers that a seed
gives, and would make users' checkpoints useless. A stored checkpoint in the tests guards against it.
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


@dataclass(frozen=True)
class Task:
    """A batch of replications. Its fields and the fence alone decide its numbers.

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
        """The random numbers of this batch of a design. The study's other designs do not matter."""
        stream = int(digest([design])[:STREAM_DIGITS], base=16)
        return generator(self.seed, stream, self.first)

    @property
    def key(self) -> str:
        """Its name in a checkpoint."""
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
    """A model by its name, and any other part of a task by its fields."""
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    parts = {x.name: getattr(value, x.name) for x in fields(value)}
    # The diffusion model is left out, because the keys in users' checkpoints do not name it.
    return {name: x for name, x in parts.items() if x is not Diffusion}
