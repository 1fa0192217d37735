"""Numerical code that works on plain arrays, with the within-trial noise s fixed at 1.

The likelihood, the search for its maximum and the hierarchical posterior work with any model.
"""
