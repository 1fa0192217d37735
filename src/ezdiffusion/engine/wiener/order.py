"""Where each parameter stands in the rows that the Wiener kernels take.

On the scale of the search, drift SD and start range are squared. The likelihood is even in both, so
only its derivative by the square tells whether to leave zero.
"""

DRIFT, BOUNDARY, NONDECISION, START, DRIFT_SD, START_RANGE, NONDECISION_RANGE = range(7)
