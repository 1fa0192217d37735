"""The only file that knows nutpie and ArviZ."""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.extras import missing_extra

try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version
        import nutpie
    import xarray
    from arviz_stats.base import array_stats
    from nutpie.compiled_pyfunc import from_pyfunc
except ImportError:
    raise missing_extra("bayes", "Hierarchical models need an extra.") from None

# With many subjects the posterior is all but normal, and longer steps are safe.
CAREFUL, BOLD, MANY_COORDINATES = 0.9, 0.75, 600
JITTER = 0.3


@dataclass(frozen=True)
class Chains:
    """`draws` is chains by draws by coordinates."""

    draws: Floats
    divergences: int
    trace: Any

    def as_arviz(
        self,
        variables: Mapping[str, tuple[tuple[str, ...], Floats]],
        labels: Mapping[str, list[str]],
    ) -> Any:
        """The sampler's trace, with named variables in place of its own coordinates."""
        trace = self.trace.copy()
        named = {name: (("chain", "draw", *own), x) for name, (own, x) in variables.items()}
        axes = {x: trace.posterior[x].values for x in ("chain", "draw")}
        posterior = xarray.Dataset(named, axes | dict(labels))
        if isinstance(trace, xarray.DataTree):
            trace["posterior"] = posterior
        else:  # before ArviZ 1, which Python 3.11 cannot have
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
    slow: bool = False,
) -> Chains:
    """NUTS. `density` makes a chain's function for the log density and its gradient."""

    def initial(chain_seed: int) -> Floats:
        point = start + JITTER * np.random.default_rng(chain_seed).standard_normal(len(start))
        return point if np.isfinite(density()(point)[0]) else start.copy()

    model = from_pyfunc(
        len(start), density, lambda *_: lambda x: {"x": x.copy()}, [np.dtype(float)], [start.shape], ["x"],
        make_initial_point_fn=initial,
    )  # fmt: skip
    acceptance = CAREFUL if len(start) < MANY_COORDINATES else BOLD
    trace = nutpie.sample(
        model, draws=draws, tune=warmup, chains=chains, cores=cores, seed=seed, save_warmup=False,
        target_accept=acceptance, progress_bar=slow and sys.stderr.isatty(),
    )  # fmt: skip
    found = trace.posterior["x"].values
    if found.shape[:2] != (chains, draws) or np.isnan(found).any():
        raise KeyboardInterrupt  # nutpie catches it, and returns what it had
    return Chains(found, int(trace.sample_stats["diverging"].sum()), trace)


def diagnostics(draws: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised R-hat and bulk effective size, of chains by draws by quantities."""
    axes = {"chain_axis": 0, "draw_axis": 1}
    return array_stats.rhat(draws, **axes), array_stats.ess(draws, method="bulk", **axes)
