"""The Newton step by groups is that of the whole matrix."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ezdiffusion.engine.compiling import OPTIONS
from ezdiffusion.engine.newton import Newton, find_step
from ezdiffusion.engine.objective import BlockDesign


@numba.njit(**OPTIONS)
def solve(design, newton, x, lower, upper):
    return find_step(design, newton, x, lower, upper)


@pytest.mark.checked
@pytest.mark.parametrize(("groups", "local", "shared"), [(1, 0, 5), (4, 2, 3), (3, 2, 0)])
@pytest.mark.parametrize("at_bound", [False, True])
def test_against_a_dense_solution(rng, groups, local, shared, at_bound):
    slots = local + shared
    size = groups * local + shared
    design = BlockDesign(np.ones((1, slots)), np.zeros(size, np.int64), np.zeros(8), local=local)
    scores = rng.normal(size=(groups, slots, 20))
    curvature = scores @ scores.transpose(0, 2, 1)
    whole = np.zeros((size, size))
    for group in range(groups):
        own = [*range(group * local, (group + 1) * local), *range(groups * local, size)]
        whole[np.ix_(own, own)] += curvature[group]
    gradient = rng.normal(size=size)
    free = np.ones(size, bool)
    free[[0, -1]] = not at_bound
    x = np.where(free, 0, -np.sign(gradient))
    step = np.empty(size)
    newton = Newton(gradient, curvature, np.empty_like(curvature), np.empty(size, bool), step)

    slope = solve(design, newton, x, -np.ones(size), np.ones(size))

    assert_allclose(step[free], -np.linalg.solve(whole[np.ix_(free, free)], gradient[free]))
    assert not step[~free].any()
    assert slope == pytest.approx(gradient @ step)
