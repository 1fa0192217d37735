"""Random numbers that do not depend on how work is shared out."""

import numpy as np

from ezdiffusion.base.errors import require_whole
from ezdiffusion.base.messages import Option

DEFAULT_SEED = 1  # so that an analysis run twice prints the same numbers


def generator(seed: int, *place: int) -> np.random.Generator:
    """Random numbers for one `place` in a job, such as replicate 7, independent of all others."""
    require_whole(Option("seed"), seed, least=0)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))


def fresh_seed() -> int:
    """A random seed, short enough to be printed and typed again."""
    return int(np.random.default_rng().integers(2**31))
