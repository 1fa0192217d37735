"""The range of parameters within which the Wiener kernels are accurate."""

# If the start is nearer to a boundary than this, rounding errors spoil the density.
CLOSEST_START = 1e-6
# This is the largest |drift| × boundary. For comparison, 14 already gives an accuracy of .999999.
STRONGEST_DRIFT = 2000
# A search keeps the start range below this share of the range that would touch a boundary.
WIDEST_START_RANGE = 0.99
