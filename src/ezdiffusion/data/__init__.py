"""Trials in memory, their subjects, and their screening."""
