"""The range of parameters within which the Wiener kernels are accurate."""

CLOSEST_START = 1e-6  # nearer to a boundary than this, rounding spoils the density
STRONGEST_DRIFT = 2000  # |drift| × boundary; an accuracy of .999999 takes 14
WIDEST_START_RANGE = 0.99  # in a search, as a share of the range that would touch a boundary
