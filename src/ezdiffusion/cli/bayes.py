from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from cyclopts import Parameter

from ezdiffusion.base.messages import Option
from ezdiffusion.base.output import check_target
from ezdiffusion.cli.options import (
    COMPUTING,
    PLOTTED,
    READING,
    Computing,
    Files,
    ModelChoice,
    Plotted,
    Reading,
    numbers,
    say,
)
from ezdiffusion.cli.parameters import options_for_hierarchy


@Parameter(name="*", group="The model")
@dataclass(frozen=True, kw_only=True)
class HierarchicalModel(ModelChoice, options_for_hierarchy()):  # type: ignore[misc]
    """The model, with a number or a formula for any of its parameters."""


HIERARCHICAL_MODEL = HierarchicalModel()


def command(
    files: Files,
    /,
    *,
    likelihood: Literal["summary", "trials"] | None = None,
    prior: list[str] | None = None,
    show: Literal[
        "population", "subjects", "spreads", "posterior-predictive", "prior-predictive"
    ] = "population",
    draws: int = 1000,
    warmup: int = 400,
    chains: int = 4,
    save_draws: Path | None = None,
    reading: Reading = READING,
    hierarchical_model: HierarchicalModel = HIERARCHICAL_MODEL,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        likelihood: Each cell's accuracy, RT mean and RT variance; or every trial's exact density.
            The default is summary, or trials for a go/no-go task.
        prior: Change a prior, as in drift_effect=0.05 or boundary=0.1,0.1. Repeat it for several.
        show: The table to give.
        draws: For each chain.
        warmup: Steps of each chain that tune the sampler.
        chains: The number of chains.
        save_draws: Also write the draws to this .nc file, for ArviZ.
    """
    # This import is here so that --help works without the optional packages for `bayes`.
    from ezdiffusion.estimation.bayes.fit import fit_bayes

    output.check(reading.inputs(files))
    if save_draws:
        check_target(save_draws, [".nc"], force=output.force)
    priors = _priors(prior or [])
    result = fit_bayes(
        reading.read(files),
        likelihood=likelihood,
        priors=priors,
        draws=draws,
        warmup=warmup,
        chains=chains,
        seed=computing.seed,
        jobs=computing.jobs,
        **asdict(hierarchical_model),
    )
    # The messages come first, so that a warning about convergence is read before the table.
    say(result.messages())
    match show:
        case "population":
            output.write(result.table, result.brief)
        case "subjects":
            output.write(result.subjects)
        case "spreads":
            output.write(result.spreads)
        case "posterior-predictive":
            output.write(result.predictive("posterior"))
        case "prior-predictive":
            output.write(result.predictive("prior"))
    if save_draws:
        result.save_draws(save_draws, force=output.force)
    output.draw(lambda plots: plots.posteriors(result))


def _priors(texts: list[str]) -> dict[str, list[float]]:
    """The name and the numbers of each prior, from texts such as "boundary=0.1,0.1"."""
    priors = {}
    for text in texts:
        name, _, values = text.partition("=")
        priors[name.strip()] = numbers(Option("priors", flag=f"--prior {name}"), values)
    return priors
