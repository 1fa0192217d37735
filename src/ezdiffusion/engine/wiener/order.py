"""Where each parameter stands in the rows that the Wiener kernels take.

Searches work with the squares of drift SD and start range. At zero, the likelihood's derivative by
either parameter is always zero. Only the derivative by its square shows whether a larger value
would fit better.
"""

DRIFT, BOUNDARY, NONDECISION, START, DRIFT_SD, START_RANGE, NONDECISION_RANGE = range(7)
