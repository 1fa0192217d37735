"""Compiled code: arrays in, arrays out, at s = 1."""
