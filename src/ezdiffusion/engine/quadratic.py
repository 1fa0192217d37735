"""How far a weighted sum of coefficients can grow, if the objective is taken to be quadratic.

The answer is the minimum of the objective minus a *pull* times the sum, for the pull at which the
objective has risen as far as it may. The pull is a Lagrange multiplier.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import helper, inlined, lean
from ezdiffusion.engine.newton import Newton, find_step, solve
from ezdiffusion.engine.objective import BlockDesign, coefficient
from ezdiffusion.engine.search import Block

MOST_LEGS = 12  # the way to the farthest point turns at each bound, but at most this often
SAME_PULL = 0.3  # the pull has settled once it changes by less than this share


class Quadratic(NamedTuple):
    """The objective near a point, and the farthest point that this predicts.

    The curvature is kept in a `Newton`.

    Attributes:
        x: The point at which the objective was evaluated.
        gradient: The objective's gradient there.
        farthest: The predicted point.
        move: The way from `x` to that point.
        far_gradient: The predicted gradient there.
        leg: The part of the way that is being worked out.
    """

    x: Floats
    gradient: Floats
    farthest: Floats
    move: Floats
    far_gradient: Floats
    leg: Floats


@helper
def empty_quadratic(size: int) -> Quadratic:
    return Quadratic(
        x=np.empty(size),
        gradient=np.empty(size),
        farthest=np.empty(size),
        move=np.empty(size),
        far_gradient=np.empty(size),
        leg=np.empty(size),
    )


@lean
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@lean
def strong_pull(design: BlockDesign, newton: Newton, near: Quadratic, weights: Floats) -> float:
    """A pull to begin with. It is strong enough to take the sum off a bound that it rests on."""
    bend = near.leg
    _curvature_times(design, newton.curvature, weights, bend)
    slope = abs(dot(near.gradient, weights)) + math.sqrt(dot(weights, bend))
    return slope / dot(weights, weights)


@lean
def find_farthest(
    design: BlockDesign,
    block: Block,
    newton: Newton,
    near: Quadratic,
    weights: Floats,
    rise: float,
    pull: float,
) -> float:
    """Find the point within the bounds that has the largest sum, if the objective may `rise` so much.

    `pull` is a first guess, and the pull at that point is given back.
    """
    size = len(weights)
    for k in range(size):
        near.farthest[k] = near.x[k]
        near.move[k] = 0.0
        near.far_gradient[k] = near.gradient[k]
    for _ in range(MOST_LEGS):
        last_pull = pull
        pull = _find_leg(design, block, newton, near, weights, rise, pull)
        share = 1.0
        for k in range(size):
            if near.leg[k] != 0:
                bound = block.upper[k] if near.leg[k] > 0 else block.lower[k]
                to_bound = (bound - near.farthest[k]) / near.leg[k]
                share = min(share, to_bound * 1.000001)  # reach the bound despite rounding
        for k in range(size):
            reached = near.farthest[k] + share * near.leg[k]
            near.farthest[k] = min(max(reached, block.lower[k]), block.upper[k])
            near.move[k] = near.farthest[k] - near.x[k]
        _curvature_times(design, newton.curvature, near.move, near.far_gradient)
        for k in range(size):
            near.far_gradient[k] += near.gradient[k]
        if share == 1 and abs(pull - last_pull) <= SAME_PULL * pull:
            break
    return pull


@lean
def distance(near: Quadratic) -> float:
    """How far away the farthest point is, in standard errors."""
    return math.sqrt(abs(dot(near.far_gradient, near.move) - dot(near.gradient, near.move)))


@inlined
def _find_leg(
    design: BlockDesign,
    block: Block,
    newton: Newton,
    near: Quadratic,
    weights: Floats,
    rise: float,
    pull: float,
) -> float:
    """Fill `near.leg` with the rest of the way, as if it met no further bound. Gives the new pull."""
    size = len(weights)
    for k in range(size):
        newton.gradient[k] = near.far_gradient[k] - pull * weights[k]
    find_step(design, newton, near.farthest, block.lower, block.upper)
    for k in range(size):
        near.leg[k] = newton.step[k]
        newton.gradient[k] = -weights[k]
    solve(design, newton)
    per_pull = newton.step  # how much further each coefficient goes for each unit of pull
    variance = dot(weights, per_pull)

    # With no pull the objective would fall to its minimum. A pull raises it by pull² × variance / 2.
    risen = (dot(near.gradient, near.move) + dot(near.far_gradient, near.move)) / 2
    to_minimum = (dot(near.far_gradient, near.leg) - pull * dot(near.far_gradient, per_pull)) / 2
    room = rise - risen - to_minimum
    new_pull = pull
    if variance > 0:
        new_pull = math.sqrt(2 * max(room, 0.0) / variance)
    elif room < 0:
        new_pull = pull / 2  # the pull holds the sum at a bound that is too far out
    for k in range(size):
        near.leg[k] += (new_pull - pull) * per_pull[k]
    return new_pull


@lean
def _curvature_times(design: BlockDesign, curvature: Floats, x: Floats, out: Floats) -> None:
    groups, slots, _ = curvature.shape
    for k in range(len(out)):
        out[k] = 0.0
    for group in range(groups):
        for k in range(slots):
            row = coefficient(design, group, k)
            for j in range(slots):
                out[row] += curvature[group, k, j] * x[coefficient(design, group, j)]
