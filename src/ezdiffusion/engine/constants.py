"""Constants to pass to compiled functions.

Numba compiles a function anew for each literal that it is called with, but not for NumPy's numbers.
"""

from typing import cast

import numpy as np

FALSE = cast(bool, np.False_)
TRUE = cast(bool, np.True_)
ZERO = cast(int, np.intp(0))
