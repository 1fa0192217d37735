"""The EZ methods, which work from summaries, and their checks."""
