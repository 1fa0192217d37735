"""What `fit_bayes` returns."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import require_choice, require_whole
from ezdiffusion.base.output import check_target, write_file
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import generator
from ezdiffusion.data.sample import beside
from ezdiffusion.estimation.bayes import predictive, sampler
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.bayes.structure import Hierarchy
from ezdiffusion.models.model import Model

SUBJECT_DRAWS = 1000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BayesFit(Result):
    """One row for each population-level coefficient, with a central 95% interval.

    Attributes:
        spreads: The same for the SDs across subjects.
        converged: Whether R-hat, effective draws and divergences are all as they should be.
        effects: Chains by draws by the table's rows, at `scale`.
        prior_sds: Of those rows' priors, at `scale`; NaN for intercepts.
    """

    model: type[Model]
    scale: float
    spreads: pl.DataFrame
    converged: bool
    divergences: int
    effects: Floats
    prior_sds: Floats
    _posterior: Posterior
    _chains: sampler.Chains
    _seed: int

    def brief(self) -> pl.DataFrame:
        table = self.table.rename({"lower": "mean_lower", "upper": "mean_upper"})
        return views.with_intervals(table, ["mean"]).drop("scale", "sd")

    def messages(self) -> list[str]:
        lines = super().messages()
        return [*lines[len(self.notes) :], *self.notes]

    def __repr__(self) -> str:
        return ("" if self.converged else "DID NOT CONVERGE\n") + super().__repr__()

    @cached_property
    def _some_values(self) -> Floats:
        draws = self._chains.draws.reshape(-1, self._chains.draws.shape[-1])
        return self._posterior.values(draws[:: max(len(draws) // SUBJECT_DRAWS, 1)])

    def _cell_draws(self, values: Floats) -> dict[str, Floats]:
        model = self._posterior.model
        unit_cell, sizes = model.design.unit_cell, np.bincount(model.design.trial_unit)
        first = np.searchsorted(unit_cell, np.arange(len(model.sample)))
        rows = (
            np.add.reduceat(model.structure.matrix * sizes[:, None], first)
            / model.sample.sizes[:, None]
        )
        drawn = model.parameters(values, rows, model.unit_subject[first])
        names = dict.fromkeys(x.parameter for x in model.deviations)
        table = self.model.table
        return {
            name: table[name].to_scale(drawn[..., table.index(name)], self.scale) for name in names
        }

    @cached_property
    def subjects(self) -> pl.DataFrame:
        """One row for each subject and condition: posterior means, SDs and 95% intervals."""
        sample = self._posterior.model.sample
        columns: dict[str, Any] = {"n_trials": sample.sizes}
        for name, x in self._cell_draws(self._some_values).items():
            found = x.mean(axis=0), x.std(axis=0), *np.quantile(x, [0.025, 0.975], axis=0)
            columns |= {
                name + end: y for end, y in zip(("", "_se", "_lower", "_upper"), found, strict=True)
            }
        return beside(sample.cells, columns | {"scale": self.scale})

    def predictive(
        self, source: Literal["posterior", "prior"] = "posterior", *, studies: int = 200
    ) -> pl.DataFrame:
        """Each condition's observed summaries, beside those of studies simulated from the model."""
        require_choice("The source", source, ("posterior", "prior"))
        require_whole("studies", studies, 1, 100_000)
        rng, model = generator(self._seed, 1), self._posterior.model
        if source == "prior":
            draws = [predictive.from_prior(model, rng) for _ in range(studies)]
        else:
            draws = list(rng.choice(self._some_values, studies))
        return predictive.table(self._posterior, draws, rng)

    def to_arviz(self) -> Any:
        """The draws as ArviZ takes them: `coefficient`, `subject_sd`, and each parameter by cell."""
        model, draws = self._posterior.model, self._chains.draws
        by_cell = self._cell_draws(self._posterior.values(draws.reshape(-1, draws.shape[-1])))
        variables = {
            "coefficient": (("term",), self.effects),
            "subject_sd": (("varying",), subject_sds(model, draws, self.scale)),
        }
        variables |= {
            name: (("cell",), x.reshape(*draws.shape[:2], -1)) for name, x in by_cell.items()
        }
        tables = {
            "term": self.table[:, :2],
            "varying": self.spreads[:, :2],
            "cell": model.sample.cells,
        }
        return self._chains.as_arviz(
            variables, {axis: [" ".join(row) for row in x.rows()] for axis, x in tables.items()}
        )

    def save_draws(self, path: str | Path, *, force: bool = False) -> None:
        """Write a .nc file for `arviz.from_netcdf`."""
        check_target(Path(path), [".nc"], force=force, inputs=self.inputs)
        trace = self.to_arviz()
        # Before ArviZ 1 the trace is not an xarray tree, and can write only to a named file.
        tree = trace.to_datatree() if hasattr(trace, "to_datatree") else trace
        memory = io.BytesIO()
        packing = {
            group.path: {
                name: {"zlib": True}
                for name, x in group.data_vars.items()
                if x.dtype.kind in "biuf"
            }
            for group in tree.subtree
        }
        tree.to_netcdf(memory, engine="h5netcdf", encoding=packing)
        write_file(Path(path), memory.getvalue())


def subject_sds(model: Hierarchy, draws: Floats, scale: float) -> Floats:
    logs = draws[..., len(model.effects) : len(model.structure.parameter_index)]
    return model.to_scale(model.deviations, np.exp(logs), scale)
