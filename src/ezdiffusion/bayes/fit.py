"""`fit_bayes`: a hierarchical model of all subjects at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, count, listing, require_choice, require_whole
from ezdiffusion.base.output import check_target, replacing
from ezdiffusion.base.parallel import cores
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED, generator
from ezdiffusion.bayes import predictive, sampler
from ezdiffusion.bayes import priors as prior_rules
from ezdiffusion.bayes.evidence import WIDTHS, bayes_factors
from ezdiffusion.bayes.posterior import Posterior
from ezdiffusion.bayes.structure import Hierarchy, build, natural
from ezdiffusion.data.recipe import option_name
from ezdiffusion.data.sample import beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.fitting import coding, request
from ezdiffusion.fitting.formulas import Formula
from ezdiffusion.fitting.interface import Spec
from ezdiffusion.fitting.matrices import INTERCEPT
from ezdiffusion.fitting.options import ParameterOptions
from ezdiffusion.fitting.simple import CONTAMINANTS
from ezdiffusion.model.parameters import CORE, PARAMETERS, unit

WORST_R_HAT, LEAST_EFFECTIVE = 1.01, 400
MOST_NUMBERS = 500_000_000  # of all draws together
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
        return {name: drawn[..., PARAMETERS.index(name)] * unit(name, self.scale) for name in names}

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
            "subject_sd": (("varying",), _sds(model, draws, self.scale)),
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
        with replacing(Path(path)) as scratch:
            self.to_arviz().to_netcdf(str(scratch), engine="h5netcdf")


def fit_bayes(
    trials: Trials,
    *,
    likelihood: Literal["summary", "trials"] = "summary",
    priors: Mapping[str, float | Sequence[float]] | None = None,
    draws: int = 1000,
    warmup: int = 400,
    chains: int = 4,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **parameters: Any,
) -> BayesFit:
    """Estimate population effects, with each subject drawn from the population.

    Args:
        trials: The result of `read`.
        likelihood: Each cell's accuracy, RT mean and RT variance; or every trial's exact density.
        priors: Changes to the defaults, such as `{"drift_effect": 0.05, "boundary": (0.1, 0.1)}`.
        draws: For each chain.
        warmup: Steps of each chain that tune the sampler.
        parameters: `scale`, and a number or a formula for any parameter, as in `fit`.
    """
    require_trials(trials)
    require_choice("--likelihood", likelihood, ("summary", "trials"))
    for option, value, least in (
        ("--draws", draws, 10),
        ("--warmup", warmup, 10),
        ("--chains", chains, 2),
        ("--seed", seed, 0),
    ):
        require_whole(option, value, least)
    options = ParameterOptions.of(parameters)
    model, priors_used = hierarchy_for(trials, options, likelihood, priors or {})
    posterior, scale = Posterior.of(model, likelihood), options.shown_scale
    if len(posterior.start) * draws * chains > MOST_NUMBERS:
        raise InputError("That is too many draws to hold for so large a model. Lower --draws.")
    # Threads take turns in Python between gradients, which only pays if a gradient is slow.
    slow = len(model.sample) > 500 or (likelihood == "trials" and len(model.sample.rt) > 8000)
    found = sampler.sample(
        posterior.density, posterior.start, draws=draws, warmup=warmup, chains=chains, seed=seed,
        cores=(jobs or cores()) if slow else 1, slow=slow or likelihood == "trials",
    )  # fmt: skip

    effects = _coefficients(posterior, found.draws, scale)
    prior_sds = np.array(
        [
            np.nan if x.term == INTERCEPT else x.prior[1] * unit(x.parameter, scale)
            for x in model.effects
        ]
    )
    subjects = len(model.structure.first_unit) - 1
    factors = [
        dict.fromkeys(WIDTHS)
        if np.isnan(sd)
        else bayes_factors(effects[..., k].ravel(), sd, subjects - 1)
        for k, sd in enumerate(prior_sds)
    ]
    table = _summary(model.effects, effects).hstack(
        pl.DataFrame(factors, dict.fromkeys(WIDTHS, pl.Float64))
    )
    spreads = _summary(model.deviations, _sds(model, found.draws, scale))
    trouble = _trouble(
        pl.concat([table[spreads.columns], spreads]),
        table.height,
        found.divergences,
        draws,
        likelihood,
    )
    notes = (
        f"Hierarchical model of {count(subjects, 'subject')} with the {likelihood} likelihood, "
        f"at scale s = {scale:g}; "
        f"{chains} chains of {draws:,} draws (seed {seed}).",
        coding.describe(model.sample, posterior.mirrored),
        prior_rules.describe(priors_used, [x.parameter for x in model.deviations], scale),
    )
    result = BayesFit(
        table=table.with_columns(scale=scale), notes=notes, inputs=trials.inputs, scale=scale,
        spreads=spreads.with_columns(scale=scale), converged=not trouble, divergences=found.divergences,
        effects=effects, prior_sds=prior_sds, _posterior=posterior, _chains=found, _seed=seed,
    )  # fmt: skip
    if "nondecision" in result.subjects.columns and (
        negative := (result.subjects["nondecision"] < 0).sum()
    ):
        trouble.append(
            f"{count(int(negative), 'cell')} got a negative non-decision time, mostly due to "
            "very slow RTs. Try --likelihood trials."
        )
    return replace(result, warnings=tuple(trouble))


def hierarchy_for(
    trials: Trials,
    options: ParameterOptions,
    likelihood: str,
    priors: Mapping[str, float | Sequence[float]],
) -> tuple[Hierarchy, prior_rules.Priors]:
    settings, by_trial = options.settings(), likelihood == "trials"
    assumed = {"start": 0.5, **dict.fromkeys(PARAMETERS[4:], 0.0)}
    if not by_trial and (
        others := [x for x in settings if x not in CORE and settings[x] != assumed[x]]
    ):
        raise InputError(f"{option_name(others[0])} needs --likelihood trials.")
    trials, spec = request.prepare(trials, Spec(parameters=settings), by_trial)
    sample, filled = trials.sample, np.flatnonzero(trials.sample.sizes)
    sample = replace(
        sample,
        cells=sample.cells[filled],
        offsets=np.append(sample.offsets[filled], len(sample.rt)),
    )
    sample = replace(sample, response_coded=sample.response_coded and by_trial)
    if sample.cells["subject"].n_unique() < 2:
        raise InputError(
            "A hierarchical model needs several subjects. Check --subject, or use `fit`."
        )
    assumed["contaminants"] = CONTAMINANTS * by_trial
    if sample.response_coded:
        del assumed["start"]
    fixed = {name: x for name, x in (assumed | spec.fixed).items() if name not in spec.rules}
    formulas = {
        name: x if isinstance(x := spec.rules.get(name), Formula) else None
        for name in PARAMETERS
        if name not in fixed
    }
    if not formulas.keys() & {*PARAMETERS[:4]}:
        raise InputError("Every main parameter is fixed, so subjects cannot differ. Free one.")
    pace = prior_rules.pace_of(float(np.median(sample.rt)))
    resolved = prior_rules.resolve(priors, options.scale, pace)
    return build(sample, formulas, fixed, resolved, pace), resolved


def _coefficients(posterior: Posterior, draws: Floats, scale: float) -> Floats:
    """As in `fit`: an intercept is the value at the reference levels, and at 0 of any number."""
    model, at = posterior.model, posterior.coordinates
    beta = at.centre + draws[..., : len(at.centre)] @ at.root.T
    intercepts = np.tile(model.structure.fixed, (*beta.shape[:2], 1))
    for k, column in enumerate(model.effects):
        intercepts[..., model.structure.owner[k]] += beta[..., k] * (
            1 if column.term == INTERCEPT else -column.mean
        )
    intercepts = natural(intercepts, model.structure.tops)
    for k, column in enumerate(model.effects):
        if column.term == INTERCEPT:
            beta[..., k] = intercepts[..., model.structure.owner[k]]
    return np.asarray(beta * [unit(x.parameter, scale) for x in model.effects])


def _sds(model: Hierarchy, draws: Floats, scale: float) -> Floats:
    logs = draws[..., len(model.effects) : len(model.structure.owner)]
    return np.asarray(np.exp(logs) * [unit(x.parameter, scale) for x in model.deviations])


def _summary(columns: Sequence[Any], draws: Floats) -> pl.DataFrame:
    found = (
        draws.mean(axis=(0, 1)),
        draws.std(axis=(0, 1)),
        *np.quantile(draws, [0.025, 0.975], axis=(0, 1)),
    )
    numbers = zip(
        ("mean", "sd", "lower", "upper", "r_hat", "ess_bulk"),
        (*found, *sampler.diagnostics(draws)),
        strict=True,
    )
    return pl.DataFrame(
        {
            "parameter": [x.parameter for x in columns],
            "term": [x.term for x in columns],
            **dict(numbers),
        }
    )


def _trouble(
    table: pl.DataFrame, coefficients: int, divergences: int, draws: int, likelihood: str
) -> list[str]:
    """`table` has the coefficients, and then the SDs, of which less is asked."""
    r_hat, effective = table["r_hat"].to_numpy(), table["ess_bulk"].to_numpy()[:coefficients]
    signs = [count(divergences, "divergence")] * (divergences > 0)
    if not (r_hat[:coefficients].max() <= WORST_R_HAT and r_hat.max() <= 1.05):
        signs.append(f"R-hat up to {r_hat.max():.3f}")
    if not effective.min() >= LEAST_EFFECTIVE:
        signs.append(f"as few as {effective.min():.0f} effective draws")
    other = '--nondecision-range "~ 1"' if likelihood == "trials" else "--max-rt"
    remedy = (
        f'Try --draws {3 * draws} --warmup 1500; then simpler formulas, such as "~ 1", or {other}.'
    )
    return [
        f"The sampler did not converge ({listing(signs)}), so do not report these numbers. {remedy}"
    ] * bool(signs)
