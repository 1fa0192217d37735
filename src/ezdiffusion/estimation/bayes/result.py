"""What `fit_bayes` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import require_choice, require_whole
from ezdiffusion.base.messages import as_warning
from ezdiffusion.base.output import check_target, write_file
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import generator
from ezdiffusion.data.sample import beside
from ezdiffusion.estimation.bayes import predictive, sampler
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.models.model import Model

SUBJECT_DRAWS = 1000  # about this many of the draws give the subjects' estimates and predictions
MOST_STUDIES = 100_000
PREDICTIVE_STREAM = 1  # which of the seed's streams of random numbers simulates studies


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BayesFit(Result):
    """What `fit_bayes` returns. Its table has one row for each of the population's coefficients.

    Attributes:
        model: The class of the model that was fitted.
        scale: The within-trial noise at which all values are given.
        spreads: The SD across subjects of each coefficient that varies by subject. It has the
            columns of `table`, without the Bayes factors. The SD of omissions is on a logit scale.
        converged: Whether no step diverged, each coefficient has an R-hat of at most 1.01 and at
            least 400 effective draws, and each SD has an R-hat of at most 1.05.
        divergences: The number of steps that diverged after the warm-up.
        effects: The draws of the coefficients, as chains by draws by the table's rows.
        prior_sds: The SD of the prior of each of the table's rows; NaN for intercepts.

    Examples:
        >>> fit = ezd.fit_bayes(ezd.read("examples/study"), draws=20, warmup=50, chains=2)
        >>> fit.effects.shape
        (2, 20, 3)
        >>> fit.converged  # it takes far more draws
        False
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
        """Warnings, then notes, so that a failure to converge is the first thing to be read."""
        return [*map(as_warning, self.warnings), *self.notes]

    def __repr__(self) -> str:
        if self.converged:
            return super().__repr__()
        return "DID NOT CONVERGE\n" + super().__repr__()

    @cached_property
    def subjects(self) -> pl.DataFrame:
        """Each subject's parameters in each condition, which are shrunk toward the population's.

        Returns:
            The columns `subject` and the conditions; `n_trials`, and `n_timeouts` if there are any;
                the posterior mean of each parameter that varies by subject, with its posterior SD,
                `_se`, and its central 95% interval, `_lower` and `_upper`; and `scale`.

        Examples:
            >>> fit = ezd.fit_bayes(ezd.read("examples/study"), draws=20, warmup=50, chains=2)
            >>> fit.subjects.columns[:6]
            ['subject', 'n_trials', 'drift', 'drift_se', 'drift_lower', 'drift_upper']
        """
        sample = self._posterior.hierarchy.sample
        columns: dict[str, Any] = {"n_trials": sample.sizes}
        if sample.window.counts_timeouts:
            columns["n_timeouts"] = sample.n_timeouts
        for name, draws in self._by_cell(self._thinned_coefficients).items():
            lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
            columns[name] = draws.mean(axis=0)
            columns[f"{name}_se"] = draws.std(axis=0)
            columns[f"{name}_lower"] = lower
            columns[f"{name}_upper"] = upper
        return beside(sample.cells, columns | {"scale": self.scale})

    def predictive(
        self, source: Literal["posterior", "prior"] = "posterior", *, studies: int = 200
    ) -> pl.DataFrame:
        """Each condition's observed summaries, beside those of studies simulated from the model.

        Args:
            source: "posterior" shows whether the fitted model reproduces the data. "prior" shows
                what data the priors expect.
            studies: The number of studies to simulate.

        Returns:
            The conditions; `measure`, which is "accuracy", "rt_mean" or "rt_sd" as in `fit`, or the
                share of "timeouts", each averaged over subjects; its `observed` value; its median
                over the simulated studies, `predicted`; and `predicted_lower` and
                `predicted_upper`, between which 95% of them lie.

        Raises:
            InputError: If an argument is not allowed, or the priors hardly ever give possible
                parameters.

        Examples:
            >>> fit = ezd.fit_bayes(ezd.read("examples/study"), draws=20, warmup=50, chains=2)
            >>> fit.predictive(studies=10)["measure"].to_list()
            ['accuracy', 'rt_mean', 'rt_sd']
        """
        require_choice("The source", source, ("posterior", "prior"))
        require_whole("studies", studies, least=1, most=MOST_STUDIES)
        rng = generator(self._seed, PREDICTIVE_STREAM)
        if source == "prior":
            draws = [predictive.from_prior(self._posterior.hierarchy, rng) for _ in range(studies)]
        else:
            draws = list(rng.choice(self._thinned_coefficients, studies))
        return predictive.table(self._posterior, draws, rng)

    def to_arviz(self) -> Any:
        """All the draws, as ArviZ takes them.

        Returns:
            An `xarray.DataTree`, or an `InferenceData` with ArviZ before version 1. Its `posterior`
                has `coefficient` for the rows of `table`, `subject_sd` for those of `spreads`, and
                each parameter of `subjects` for each cell. `sample_stats` has the sampler's record.

        Examples:
            >>> fit = ezd.fit_bayes(ezd.read("examples/study"), draws=20, warmup=50, chains=2)
            >>> list(fit.to_arviz().posterior.data_vars)
            ['coefficient', 'subject_sd', 'drift', 'boundary', 'nondecision']
        """
        points = self._chains.draws
        chains, draws, _ = points.shape
        variables = {
            "coefficient": ("term", self.effects),
            "subject_sd": ("varying", self._posterior.subject_sds(points, self.scale)),
        }
        coefficients = self._posterior.coefficients(self._all_points)
        for name, values in self._by_cell(coefficients).items():
            variables[name] = ("cell", values.reshape(chains, draws, -1))
        labels = {
            "term": _row_labels(self.table.select("parameter", "term")),
            "varying": _row_labels(self.spreads.select("parameter", "term")),
            "cell": _row_labels(self._posterior.hierarchy.sample.cells),
        }
        return self._chains.as_arviz(variables, labels)

    def save_draws(self, path: str | Path, *, force: bool = False) -> None:
        """Write what `to_arviz` gives to a file, for `arviz.from_netcdf`.

        Args:
            path: The file, whose name must end in .nc.
            force: Overwrite it if it exists.

        Raises:
            InputError: If the name has another ending, the file exists and `force` is not set, or
                it cannot be written.

        Examples:
            >>> fit = ezd.fit_bayes(ezd.read("examples/study"), draws=20, warmup=50, chains=2)
            >>> fit.save_draws("draws.nc")
        """
        check_target(Path(path), [".nc"], force=force, inputs=self.inputs)
        write_file(Path(path), sampler.as_netcdf(self.to_arviz()))

    @property
    def _all_points(self) -> Floats:
        """The sampler's points, with the chains one after another."""
        return self._chains.draws.reshape(-1, self._chains.draws.shape[-1])

    @cached_property
    def _thinned_coefficients(self) -> Floats:
        """Each subject's coefficients at evenly spaced draws."""
        step = max(len(self._all_points) // SUBJECT_DRAWS, 1)
        return self._posterior.coefficients(self._all_points[::step])

    def _by_cell(self, coefficients: Floats) -> dict[str, Floats]:
        """Draws by cells of each derived quantity and each parameter that varies by subject."""
        hierarchy = self._posterior.hierarchy
        parameters = hierarchy.cell_parameters(coefficients)
        table = hierarchy.table
        values = dict(zip(table.names, np.moveaxis(parameters, -1, 0), strict=True))
        shown = {name: values[name] for name in hierarchy.varying} | dict(self.model.derive(values))
        return {name: table[name].to_scale(x, self.scale) for name, x in shown.items()}


def _row_labels(table: pl.DataFrame) -> list[str]:
    return [" ".join(row) for row in table.rows()]
