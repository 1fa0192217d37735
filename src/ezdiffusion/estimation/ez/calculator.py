"""EZ for those who already have the summaries."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError, require_choice, require_positive
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.base.result import Result
from ezdiffusion.data.sample import beside
from ezdiffusion.engine.wiener import equations
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.ez.closed_form import from_summaries
from ezdiffusion.estimation.ez.estimators import PlainEZ
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.models.broadcasting import as_arrays
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.parameters import PAPER_SCALE
from ezdiffusion.reading.summaries import read_summaries
from ezdiffusion.reading.units import PER_SECOND

LONGEST_MEAN = 50  # seconds

MISSING = Flag("a summary is missing", Message("summary_missing", "all three are needed"))
NOT_A_PROPORTION = Flag(
    "accuracy must be a proportion from 0 to 1, not a percentage",
    Message("not_a_proportion", "divide a percentage by 100"),
)
NONE_CORRECT = Flag(
    "no correct trials, so no RTs to go by", Message("none_correct", "check the scoring")
)
NEEDS_TRIALS = Flag(
    "perfect accuracy needs the number of trials",
    Message("trials_needed", "give it with {--trials}"),
)
BAD_MEAN = Flag("the RT mean must be above 0", Message("bad_mean", "check {--rt-mean}"))
BAD_VARIANCE = Flag(
    "no variance: the RT variance must be above 0", Message("bad_variance", "check {--rt-variance}")
)
ONE_CORRECT = Flag(
    "too few trials: the variance needs 2 correct ones", Message("one_correct", "check {--trials}")
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EZ(Result):
    """EZ estimates, each a number or an array like the inputs. The table has their intervals."""

    drift: Any
    boundary: Any
    nondecision: Any
    flags: Any
    scale: float

    def brief(self) -> pl.DataFrame:
        return views.with_intervals(self.table.drop("method"), EZ_PARAMETERS)


class Prediction(NamedTuple):
    """What the EZ model predicts; times are in seconds."""

    accuracy: Any
    rt_variance: Any
    rt_mean: Any


def ez(
    accuracy: ArrayLike,
    rt_variance: ArrayLike,
    rt_mean: ArrayLike,
    *,
    trials: ArrayLike | None = None,
    scale: float = PAPER_SCALE,
    rt_unit: Literal["s", "ms"] | None = None,
) -> EZ:
    """EZ estimates from summaries: numbers, or arrays that broadcast.

    Args:
        accuracy: The proportion of correct responses.
        rt_variance: The variance of correct RTs.
        rt_mean: The mean of correct RTs.
        trials: The number of trials. It gives intervals, and is needed at perfect accuracy.
        scale: The within-trial noise s at which to report.
        rt_unit: Left unset, RTs are seconds, and what is plainly milliseconds is refused.

    An entry of an array that cannot be estimated is NaN, and is flagged with the reason.
    """
    require_working_polars()
    require_positive(Option("scale"), scale)
    require_choice(Option("rt_unit"), rt_unit or "s", PER_SECOND)
    known = np.nan if trials is None else trials
    given = as_arrays(accuracy=accuracy, rt_variance=rt_variance, rt_mean=rt_mean, trials=known)
    shape = given[0].shape
    p, variance, mean, n = (values.ravel() for values in given)
    mean, variance = mean / PER_SECOND[rt_unit or "s"], variance / PER_SECOND[rt_unit or "s"] ** 2
    if not rt_unit:
        _refuse_milliseconds(mean, variance)
    faults = _faults(p, mean, variance, n)
    bad = np.any(list(faults.values()), axis=0)
    if bad.all() and bad.size:
        fault = next(flag for flag, rows in faults.items() if rows[0])
        raise InputError(
            fault.code,
            "Cannot use EZ: {words}; {meaning}.",
            words=fault.words,
            meaning=fault.meaning,
        )
    estimates = from_summaries(Summaries(p, mean, np.where(bad, np.nan, variance), n, n * p))
    raised = flags.merged(faults, flags.of_accuracy(p, n), estimates.flags)
    columns = estimates.columns(scale)
    if trials is None:
        columns = {name: columns[name] for name in EZ_PARAMETERS}
    inputs = {"accuracy": p, "rt_mean": mean, "rt_variance": variance}
    table = pl.DataFrame(inputs if trials is None else {"n_trials": n} | inputs, nan_to_null=True)
    table = beside(
        table,
        columns | {"method": PlainEZ.name, "scale": scale, "flags": flags.as_text(raised, len(p))},
    )
    shaped = {name: _shaped(table[name].to_numpy(), shape) for name in (*EZ_PARAMETERS, "flags")}
    return EZ(
        table=table,
        warnings=tuple(flags.explained(raised, PlainEZ().advice(Diffusion))),
        scale=scale,
        **shaped,
    )


def ez_table(
    source: Any,
    *,
    accuracy: str | None = None,
    rt_variance: str | None = None,
    rt_mean: str | None = None,
    trials: str | None = None,
    scale: float = PAPER_SCALE,
    rt_unit: Literal["s", "ms"] | None = None,
) -> EZ:
    """EZ for each row of a file or frame of summaries. Its other columns are kept.

    Each summary is a column or an SQL expression; by default, the column of its own name.
    """
    columns = {
        "accuracy": accuracy,
        "rt_variance": rt_variance,
        "rt_mean": rt_mean,
        "trials": trials,
    }
    labels, values, inputs = read_summaries(source, columns)
    result = ez(**values, scale=scale, rt_unit=rt_unit)
    labels = labels.drop(result.table.columns, strict=False)
    return replace(result, table=pl.DataFrame([*labels, *result.table]), inputs=inputs)


def ez_forward(
    drift: ArrayLike, boundary: ArrayLike, nondecision: ArrayLike, *, scale: float
) -> Prediction:
    """The summaries that EZ would turn back into these parameters, given at noise `scale`."""
    require_positive("scale", scale)
    v, a, t = as_arrays(drift=drift, boundary=boundary, nondecision=nondecision)
    if (a <= 0).any():
        raise InputError(f"boundary must be above 0, not {a.min():g}.")
    v = Diffusion.table["drift"].from_scale(v, scale)
    a = Diffusion.table["boundary"].from_scale(a, scale)
    accuracy, mean, variance = equations.forward(v, a, t)
    return Prediction(*(_shaped(x, v.shape) for x in (accuracy, variance, mean)))


def _shaped(values: Any, shape: tuple[int, ...]) -> Any:
    return np.reshape(values, shape) if shape else np.asarray(values).item()


def _refuse_milliseconds(mean: Floats, variance: Floats) -> None:
    # No RT distribution has a standard deviation of ten times its mean.
    if (large := (mean > LONGEST_MEAN) | ((variance > 100 * mean**2) & (variance > 20))).any():
        first = int(large.argmax())
        raise InputError(
            f"An RT mean of {mean[first]:g} with a variance of {variance[first]:g} is plainly in "
            "milliseconds, wholly or in part. Give both in seconds (divide the mean by 1,000 and "
            "the variance by 1,000,000), or give both in milliseconds and add --rt-unit ms."
        )


def _faults(p: Floats, mean: Floats, variance: Floats, n: Floats) -> dict[Flag, Mask]:
    """The summaries that allow no estimate."""
    return {
        MISSING: ~np.isfinite(p + mean + variance),
        NOT_A_PROPORTION: (p < 0) | (p > 1),
        NONE_CORRECT: p == 0,
        NEEDS_TRIALS: (p == 1) & np.isnan(n),
        BAD_MEAN: mean <= 0,
        BAD_VARIANCE: variance <= 0,
        ONE_CORRECT: (n * p < 1.5) | np.isinf(n),
    }
