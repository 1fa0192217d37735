"""Numerics on arrays, at s = 1. The likelihood, the search and the hierarchy serve any model."""
