"""Running the sampler and diagnosing its chains. No other file imports nutpie or ArviZ."""

import io
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.extras import missing_extra
from ezdiffusion.base.watching import reporting

try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version
        import nutpie
    import xarray
    from arviz_stats.base import array_stats
    from nutpie.compiled_pyfunc import from_pyfunc
except ImportError:
    raise missing_extra("bayes", "Hierarchical models need an extra.") from None

# The sampler tunes its steps to one of these rates of acceptance. With many coordinates, and so
# many subjects, the posterior is nearly normal, and the longer steps of the lowest rate are safe.
HIGH_ACCEPTANCE = 0.9
LOW_ACCEPTANCE = 0.75
MANY_COORDINATES = 600
HIGHEST_ACCEPTANCE = 0.95
JITTER = 0.3  # the SD of the noise that gives each chain a different starting point
SECONDS_BETWEEN_REPORTS = 0.1


@dataclass(frozen=True)
class Chains:
    """What the sampler found.

    Attributes:
        draws: Chains by draws by coordinates.
        divergences: The number of steps that diverged after the warm-up.
        trace: The sampler's whole record, as ArviZ takes it.
    """

    draws: Floats
    divergences: int
    trace: Any

    def as_arviz(
        self,
        variables: Mapping[str, tuple[str, Floats]],
        labels: Mapping[str, list[str]],
    ) -> Any:
        """The sampler's trace, with named variables in place of its own coordinates.

        Each variable is a pair: the name of its last axis, and its draws. `labels` has the labels
        along each of those axes.
        """
        trace = self.trace.copy()
        named = {name: (("chain", "draw", axis), x) for name, (axis, x) in variables.items()}
        axes = {x: trace.posterior[x].values for x in ("chain", "draw")}
        posterior = xarray.Dataset(named, axes | dict(labels))
        if isinstance(trace, xarray.DataTree):
            trace["posterior"] = posterior
        else:  # ArviZ before version 1, which is all that Python 3.11 can install
            trace.posterior = posterior
        return trace


def sample(
    density: Callable[[], Callable[[Floats], tuple[float, Floats]]],
    start: Floats,
    *,
    draws: int,
    warmup: int,
    chains: int,
    seed: int,
    cores: int,
    is_curved: bool = False,
) -> Chains:
    """Run the No-U-Turn sampler (NUTS).

    Each chain calls `density` to get its own function for the log density and its gradient. If
    the posterior `is_curved`, as it is where parameters trade off, the steps are short.
    """
    acceptance = HIGH_ACCEPTANCE if len(start) < MANY_COORDINATES else LOW_ACCEPTANCE
    if is_curved:
        acceptance = HIGHEST_ACCEPTANCE
    draws_done = [0] * chains

    def initial(chain_seed: int) -> Floats:
        point = start + JITTER * np.random.default_rng(chain_seed).standard_normal(len(start))
        return point if np.isfinite(density()(point)[0]) else start.copy()

    def recorder(_seed: int, _other_seed: int, chain: int) -> Callable[[Floats], dict[str, Floats]]:
        # nutpie has no callback for progress, but calls this for every draw, also in the warm-up.
        def record(x: Floats) -> dict[str, Floats]:
            draws_done[chain] += 1
            return {"x": x.copy()}

        return record

    # Call the density once, so that it is compiled on this thread. On nutpie's own threads, the
    # compiling would not be reported to the user's `watch`.
    density()(start)
    model = from_pyfunc(
        ndim=len(start),
        make_logp_fn=density,
        make_expand_fn=recorder,
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[start.shape],
        expanded_names=["x"],
        make_initial_point_fn=initial,
    )
    with reporting("Sampling", chains * (warmup + draws)) as report:
        running = nutpie.sample(
            model,
            draws=draws,
            tune=warmup,
            chains=chains,
            cores=cores,
            seed=seed,
            save_warmup=False,
            target_accept=acceptance,
            progress_bar=False,
            blocking=False,
        )
        trace = _wait_for(running, meanwhile=lambda: report(sum(draws_done)))
        report(sum(draws_done))
    return Chains(trace.posterior["x"].values, int(trace.sample_stats["diverging"].sum()), trace)


def _wait_for(running: Any, meanwhile: Callable[[], None]) -> Any:
    """Wait for the sampler's trace. Ctrl-C, cancelling or any error stops the sampler's threads."""
    try:
        while True:
            try:
                return running.wait(timeout=SECONDS_BETWEEN_REPORTS)
            except TimeoutError:
                pass
            meanwhile()
    except BaseException:
        running.cancel()
        raise


def diagnostics(draws: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised R-hat and bulk effective size, of chains by draws by quantities."""
    axes = {"chain_axis": 0, "draw_axis": 1}
    return array_stats.rhat(draws, **axes), array_stats.ess(draws, method="bulk", **axes)


def as_netcdf(trace: Any) -> bytes:
    """A trace as the contents of a compressed NetCDF file."""
    # Before ArviZ 1 the trace is not an xarray tree, and can write only to a named file.
    tree = trace if isinstance(trace, xarray.DataTree) else trace.to_datatree()
    encoding = {}
    for group in tree.subtree:
        # Text cannot be compressed, so take only truth values, whole numbers and floats.
        numeric = [name for name, x in group.data_vars.items() if x.dtype.kind in "biuf"]
        encoding[group.path] = {name: {"zlib": True} for name in numeric}
    memory = io.BytesIO()
    tree.to_netcdf(memory, engine="h5netcdf", encoding=encoding)
    return memory.getvalue()
