from dataclasses import asdict
from pathlib import Path
from typing import Literal

from ezdiffusion.base.output import check_target
from ezdiffusion.cli.options import (
    COMPUTING,
    PLOTTED,
    READING,
    Computing,
    Files,
    Parameters,
    Plotted,
    Reading,
    numbers,
    say,
)

PARAMETERS = Parameters()


def command(
    files: Files,
    /,
    *,
    likelihood: Literal["summary", "trials"] = "summary",
    prior: list[str] | None = None,
    show: Literal[
        "population", "subjects", "spreads", "posterior-predictive", "prior-predictive"
    ] = "population",
    draws: int = 1000,
    warmup: int = 400,
    chains: int = 4,
    save_draws: Path | None = None,
    reading: Reading = READING,
    parameters: Parameters = PARAMETERS,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        likelihood: Each cell's accuracy, RT mean and RT variance; or every trial's exact density.
        prior: Change a prior, as in drift_effect=0.05 or boundary=0.1,0.1. Repeat it for several.
        show: The table to give.
        draws: For each chain.
        warmup: Steps of each chain that tune the sampler.
        chains: The number of chains.
        save_draws: Also write the draws to this .nc file, for ArviZ.
    """
    from ezdiffusion.estimation.bayes.fit import (
        fit_bayes,  # here, so that --help works without the extra
    )

    output.check(reading.inputs(files))
    if save_draws:
        check_target(save_draws, [".nc"], force=output.force)
    priors = {
        key.strip(): numbers(f"--prior {key}", x)
        for key, _, x in (text.partition("=") for text in prior or ())
    }
    options = (
        asdict(parameters)
        | asdict(computing)
        | {"draws": draws, "warmup": warmup, "chains": chains}
    )
    result = fit_bayes(reading.read(files), likelihood=likelihood, priors=priors, **options)
    say(result.messages())  # first, in case it did not converge
    if show == "population":
        output.write(result.table, result.brief)
    elif show in ("subjects", "spreads"):
        output.write(getattr(result, show))
    else:
        output.write(result.predictive("prior" if show == "prior-predictive" else "posterior"))
    if save_draws:
        result.save_draws(save_draws, force=output.force)
    output.draw(lambda plots: plots.posteriors(result))
