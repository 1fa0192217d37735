"""The mixed model, in CPU time."""

from functools import partial

import ezdiffusion as ezd
from benchmarks.features import SUBJECTS, write
from benchmarks.timing import best, within


def run(rng, folder):
    usual, large = (
        ezd.read(write(rng, folder / f"{n}.csv", n), by="condition")
        for n in (SUBJECTS, 10 * SUBJECTS)
    )
    mixed = best(partial(ezd.fit, usual, "mixed"))
    regularized = best(partial(ezd.fit, usual, "regularized"))
    yield within("A mixed fit of the usual study", mixed, regularized, "regularized", 10)
    of_large = best(partial(ezd.fit, large, "mixed"))
    yield within("Ten times the subjects", of_large, mixed, "the usual study", 12)
    yield within(
        "`compare` on the usual study", best(partial(ezd.compare, usual)), mixed, "the fit"
    )
