"""exp and log for lanes that all lie very close to the first, as they do in a solution.

One call for the first lane and a straight line for the rest takes a third of the time, wherever
the next step has to wait for the result.
"""

import math

from ezdiffusion.engine.compiling import inlined
from ezdiffusion.engine.lanes import Lanes, lane


@inlined
def exp_nearby(x: Lanes) -> Lanes:
    first = lane(x, 0)
    return math.exp(first) * (1.0 + (x - first))


@inlined
def log_nearby(x: Lanes) -> Lanes:
    first = lane(x, 0)
    return math.log(first) + (x - first) * (1 / first)
