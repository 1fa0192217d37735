"""Drawing a trial from a solution, by inverting its distribution of decision times."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.constants import ONE
from ezdiffusion.engine.lanes import lane, splat
from ezdiffusion.engine.moving import storage
from ezdiffusion.engine.moving.curves import log_probability, look_up
from ezdiffusion.engine.moving.storage import DENSITY, REACHED, REMAINING, TIMES, of_response, place

TOLERANCE = 1e-4  # after a step this short in log time, the error is about its square


@inlined
def draw(rng: np.random.Generator, scratch: Floats) -> tuple[float, bool]:
    side = int(rng.random() < math.exp(lane(log_probability(scratch, ONE), 0)))
    rt = scratch[storage.DELAY] + _quantile(scratch, side, max(rng.random(), 1e-17))
    rt += scratch[storage.DELAY_RANGE] * (rng.random() - 0.5)
    rt += scratch[storage.DELAY_SD] * rng.standard_normal()
    return rt, side == 1


@lean
def _quantile(scratch: Floats, side: int, share: float) -> float:
    """Find the nearest node by bisection, and go on by Newton's method in log time."""
    curve = REACHED if share < 0.5 else REMAINING
    direction = 1.0 if share < 0.5 else -1.0
    target = lane(log_probability(scratch, side), 0) + math.log(min(share, 1 - share))
    low = 0
    high = int(scratch[storage.NODES]) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if direction * (scratch[place(middle, of_response(curve, side))] - target) < 0:
            low = middle
        else:
            high = middle
    time = math.sqrt(scratch[TIMES + low] * scratch[TIMES + high])
    for _ in range(50):
        value = lane(look_up(scratch, curve, side, splat(time)), 0)
        slope = time * math.exp(lane(look_up(scratch, DENSITY, side, splat(time)), 0) - value)
        step = direction * (target - value) / slope
        time *= math.exp(min(max(step, -1.0), 1.0))
        if abs(step) < TOLERANCE:
            break
    return time
