"""First-passage times when the drift and the boundaries change with time.

The manual's page on mathematics explains the method. In order of use:

- `process` calls a model's drift and boundary, for up to eight sets of parameters at once.
- `grid` chooses the times, or *nodes*, at which the density is computed.
- `tangents` has the exact density between two straight boundaries, and `starts` averages it.
- `march` corrects that density for the bend of the boundaries, node by node.
- `curves` integrates and interpolates the result.
- `nondecision` adds the non-decision time, which `many_rts` does faster in a fit.
- `simulation` draws trials.
"""
