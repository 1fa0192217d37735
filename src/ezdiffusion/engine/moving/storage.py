"""Where a solution is kept, in the one flat array of scratch space that a kernel is given.

The array starts with a heading and some small tables. A record for each node follows. Most entries
are `Lanes`: the first lane is for the parameters that were asked for, and each other lane has one
parameter moved a little, which gives the derivatives.
"""

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined
from ezdiffusion.engine.lanes import WIDTH, Lanes, load, store
from ezdiffusion.engine.moving.limits import MOST_PARAMETERS

MOST_NODES = 600
MOST_PROBES = 800
STENCIL = 8  # the number of nodes that an interpolation or a derivative uses
MARGIN = STENCIL // 2  # there are this many spare nodes before the first, and after the last
BINS = 128
REMEMBERED = 512

# The heading has plain numbers. The first two say which solution is stored.
SOLVED_EFFORT, SOLVED_FIRST, NODES, SHORTEST_STEP, BINS_PER_LOG_TIME, MASS = range(6)
SOLVED_PARAMETERS = WIDTH
# These have one entry of lanes each, but for the two that have one for each response.
_LANES = SOLVED_PARAMETERS + MOST_PARAMETERS
DELAY, DELAY_RANGE, DELAY_SD, START, START_SHAPE, FIRST_BOUNDARY, STEPS, EARLY_POWER = range(
    _LANES, _LANES + 8 * WIDTH, WIDTH
)
EARLY_DISTANCE = _LANES + 8 * WIDTH
TAIL_RATE = EARLY_DISTANCE + 2 * WIDTH
MEDIAN = TAIL_RATE + 2 * WIDTH
SLOPES = MEDIAN + WIDTH  # those of one RT, on their way into a kernel's result
ROWS = SLOPES + WIDTH  # each lane's row of parameters
PROBES = ROWS + WIDTH * MOST_PARAMETERS  # three tables, see `grid`
NODE_OF_BIN = PROBES + 3 * (MOST_PROBES + 2 * WIDTH)
LOG_TIMES = NODE_OF_BIN + BINS + WIDTH + MARGIN
TIMES = LOG_TIMES + MOST_NODES + 2 * WIDTH
SPACINGS = TIMES + MOST_NODES + 2 * WIDTH  # the time that each node stands for in a sum
POINT_NUMBERS = SPACINGS + MOST_NODES + 2 * WIDTH - MARGIN  # see `nondecision`
POINT_TIMES = POINT_NUMBERS + REMEMBERED
POINT_WEIGHTS = POINT_TIMES + REMEMBERED
GRID_NUMBERS = POINT_WEIGHTS + REMEMBERED * WIDTH
GRID_VALUES = GRID_NUMBERS + REMEMBERED

# These are the fields of a node's record. A curve has `STENCIL` fields for each response: its log
# at the node, and then the divided differences that begin there.
DRIFT, BOUNDARY, SLOPE, PATH = range(4)
DENSITY, REACHED, REMAINING, OVER_RANGE = range(4, 4 + 8 * STENCIL, 2 * STENCIL)
_RECORD = (5 + 8 * STENCIL) * WIDTH
_RECORDS = GRID_VALUES + REMEMBERED * WIDTH + MARGIN * _RECORD
SIZE = _RECORDS + (MOST_NODES + MARGIN + 1) * _RECORD


@inlined
def place(node: int, field: int) -> int:
    return _RECORDS + node * _RECORD + field * WIDTH


@inlined
def get(scratch: Floats, node: int, field: int) -> Lanes:
    return load(scratch, place(node, field))


@inlined
def put(scratch: Floats, node: int, field: int, value: Lanes) -> None:
    store(scratch, place(node, field), value)


@inlined
def of_response(curve: int, side: int) -> int:
    """The first field of a curve, where `side` is 0 for the lower response and 1 for the upper."""
    return curve + side * STENCIL
