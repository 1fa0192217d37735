"""Timings beside peers. Each module's `run` yields rows of the benchmark page."""
