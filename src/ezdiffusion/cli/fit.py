from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.cli.options import OUTPUT, READING, Files, Output, Reading
from ezdiffusion.inference.fit import fit
from ezdiffusion.model.parameters import PAPER_SCALE


def command(
    files: Files,
    /,
    *,
    method: str = "ez",
    scale: float = PAPER_SCALE,
    pool_errors: bool = False,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    reading: Reading = READING,
    output: Output = OUTPUT,
) -> None:
    """
    Args:
        method: The estimator.
        scale: The within-trial noise s.
        pool_errors: Take EZ's RT mean and variance from errors too.
        bootstrap: Take intervals from this many resamples of the trials.
        seed: The seed of the random numbers.
        jobs: The number of cores to use (default: all).
    """
    output.check(files)
    trials = reading.read(files)
    output.deliver(
        fit(
            trials,
            method,
            scale=scale,
            pool_errors=pool_errors,
            bootstrap=bootstrap,
            seed=seed,
            jobs=jobs,
        )
    )
