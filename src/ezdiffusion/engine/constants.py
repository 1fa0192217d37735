"""Constants to pass to compiled functions.

Numba compiles a separate copy of a function for each literal, such as `True` or `0`, that it is
called with. It does not do so for NumPy scalars, so passing these constants saves compile time.
"""

from typing import cast

import numpy as np

FALSE = cast(bool, np.False_)
TRUE = cast(bool, np.True_)
ZERO = cast(int, np.intp(0))
ONE = cast(int, np.intp(1))
