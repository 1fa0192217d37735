"""What the solver can hold. This module needs no numba, so a model can be checked without it."""

MOST_PARAMETERS = 32
