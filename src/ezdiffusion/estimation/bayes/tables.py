"""Tables of the posterior, and whether the chains that they come from converged."""

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.estimation.bayes import sampler
from ezdiffusion.estimation.bayes.evidence import WIDTHS, bayes_factors
from ezdiffusion.estimation.bayes.hierarchy import Coefficient, Hierarchy
from ezdiffusion.models.declaration import varies_with_time

WORST_R_HAT = 1.01
WORST_R_HAT_OF_SD = 1.05  # the limit for the SDs across subjects is looser than for the effects
LEAST_EFFECTIVE = 400
LONG_WARMUP = 1500
# A model that changes with time has its variabilities free already, so freeing one is no remedy.
USE_MIXED = Message("try_mixed", "`fit` with {mixed}", mixed=Setting(method="mixed"))


def summary_table(coefficients: list[Coefficient], draws: Floats) -> pl.DataFrame:
    """A row for each of the coefficients, from chains by draws by coefficients."""
    chains_and_draws = (0, 1)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=chains_and_draws)
    r_hat, effective = sampler.diagnostics(draws)
    return pl.DataFrame(
        {
            "parameter": [x.parameter for x in coefficients],
            "term": [x.term for x in coefficients],
            "mean": draws.mean(axis=chains_and_draws),
            "sd": draws.std(axis=chains_and_draws),
            "lower": lower,
            "upper": upper,
            "r_hat": r_hat,
            "ess_bulk": effective,
        }
    )


def prior_sds(hierarchy: Hierarchy, scale: float) -> Floats:
    """The SD of each effect's prior, at `scale`; NaN for an intercept, which is not tested."""
    sds = np.array([np.nan if x.is_intercept else x.prior_sd for x in hierarchy.effects])
    return hierarchy.to_scale(hierarchy.effects, sds, scale)


def effects_table(hierarchy: Hierarchy, draws: Floats, scale: float) -> pl.DataFrame:
    """The summary of the effects, with Bayes factors. `draws` are at `scale`."""
    sds = prior_sds(hierarchy, scale)
    factors: list[dict[str, float]] = []
    for k, effect in enumerate(hierarchy.effects):
        if effect.is_intercept:
            factors.append({})
        else:
            factors.append(bayes_factors(draws[..., k].ravel(), sds[k], df=hierarchy.subjects - 1))
    columns = {name: [row.get(name) for row in factors] for name in WIDTHS}
    of_factors = pl.DataFrame(columns, schema=dict.fromkeys(WIDTHS, pl.Float64))
    return summary_table(hierarchy.effects, draws).hstack(of_factors)


def convergence_warning(
    effects: pl.DataFrame,
    spreads: pl.DataFrame,
    divergences: int,
    draws: int,
    hierarchy: Hierarchy,
) -> Message | None:
    """What shows that the chains did not converge, and what to try; None if they did."""
    # A stuck chain gives NaN. NumPy's max and min keep that NaN, and the tests below are written
    # with `not` so that it counts as a failure.
    r_hat_of_effects = effects["r_hat"].to_numpy().max()
    r_hat = np.max([r_hat_of_effects, spreads["r_hat"].to_numpy().max()])
    effective = effects["ess_bulk"].to_numpy().min()
    signs = []
    if divergences:
        signs.append(Message("divergences", "{n:divergence(s)}", n=divergences))
    if not (r_hat_of_effects <= WORST_R_HAT and r_hat <= WORST_R_HAT_OF_SD):
        signs.append(Message("high_r_hat", "R-hat up to {r_hat:.3f}", r_hat=r_hat))
    if not effective >= LEAST_EFFECTIVE:
        signs.append(Message("few_draws", "as few as {n:.0f} effective draws", n=effective))
    if not signs:
        return None
    return Message(
        "sampler_unconverged",
        "The sampler did not converge ({signs}), so do not report these numbers. Try {longer}; "
        'then simpler formulas, such as "~ 1", or {remedy}.',
        signs=signs,
        longer=Setting(draws=3 * draws, warmup=LONG_WARMUP),
        remedy=USE_MIXED if varies_with_time(hierarchy.model) else hierarchy.likelihood.remedy,
    )
