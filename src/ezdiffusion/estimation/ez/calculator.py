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

# An RT mean or variance above these limits suggests that the RTs are in milliseconds.
LONGEST_MEAN = 50
LARGEST_VARIANCE = 20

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
    """What `ez` and `ez_table` return. Its table has a row for each set of summaries.

    Each attribute but `scale` is a single value if the summaries were, and otherwise an array of
    their shape. Intervals are in the table.

    Attributes:
        drift: The drift rate, which is positive if accuracy is above chance.
        boundary: The full separation of the two boundaries.
        nondecision: The mean non-decision time, in seconds.
        flags: What may be wrong with each estimate, in words; empty if nothing is.
        scale: The within-trial noise at which drift and boundary are given.

    Examples:
        >>> result = ezd.ez(accuracy=[0.8, 0.45], rt_variance=0.112, rt_mean=0.723)
        >>> result.drift.round(2)
        array([ 0.1 , -0.02])
        >>> result.flags.tolist()
        ['', 'at or below chance']
    """

    drift: Any
    boundary: Any
    nondecision: Any
    flags: Any
    scale: float

    def brief(self) -> pl.DataFrame:
        return views.with_intervals(self.table.drop("method"), EZ_PARAMETERS)


class Prediction(NamedTuple):
    """What the EZ model predicts.

    Attributes:
        accuracy: The proportion of correct responses.
        rt_variance: The variance of RT, in seconds squared.
        rt_mean: The mean RT, in seconds.
    """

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
        rt_unit: "s" or "ms", for both the mean and the variance. Left unset, RTs are seconds, and
            what is plainly milliseconds is refused.

    Returns:
        An `EZ`. Its table has `accuracy`, `rt_mean` and `rt_variance`, in seconds; `drift`,
            `boundary` and `nondecision`; `method`, `scale` and `flags`. With `trials` it also has
            `n_trials`, and each parameter's `_se` and 95% interval, `_lower` and `_upper`. An entry
            of an array that cannot be estimated is NaN, and is flagged with the reason.

    Raises:
        InputError: If no entry can be estimated, the arrays do not broadcast, or the RTs look like
            milliseconds.

    Examples:
        >>> result = ezd.ez(accuracy=0.802, rt_variance=0.112, rt_mean=0.723)
        >>> round(result.drift, 3), round(result.boundary, 3), round(result.nondecision, 3)
        (0.1, 0.14, 0.3)
    """
    require_working_polars()
    require_positive(Option("scale"), scale)
    require_choice(Option("rt_unit"), rt_unit or "s", PER_SECOND)
    summaries, shape = _as_summaries(accuracy, rt_variance, rt_mean, trials, rt_unit)
    table, raised = _estimated(summaries, scale, has_trials=trials is not None)
    shaped = {name: _shaped(table[name].to_numpy(), shape) for name in (*EZ_PARAMETERS, "flags")}
    warnings = flags.explained(raised, PlainEZ().advice(Diffusion))
    return EZ(table=table, warnings=tuple(warnings), scale=scale, **shaped)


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
    """EZ estimates for each row of a table of summaries.

    Each summary is named by a column or an SQL expression. Left unset, it is the column with its
    own name or with a usual one, such as `acc`, `vrt`, `mrt` or `n`.

    Args:
        source: A file, or a polars or pandas DataFrame.
        accuracy: The column with the proportion of correct responses.
        rt_variance: The column with the variance of correct RTs.
        rt_mean: The column with the mean of correct RTs.
        trials: The column with the number of trials, if there is one. It gives intervals, and is
            needed at perfect accuracy.
        scale: The within-trial noise s at which to report.
        rt_unit: The unit of the RTs, as in `ez`.

    Returns:
        An `EZ`. Its table has the source's other columns, as text, and then those that `ez` gives.

    Raises:
        InputError: If the source cannot be read or lacks a summary, no row can be estimated, or the
            RTs look like milliseconds.

    Examples:
        >>> import polars as pl
        >>> summaries = pl.DataFrame(
        ...     {"id": ["a", "b"], "acc": [0.8, 0.9], "vrt": [0.11, 0.05], "mrt": [0.72, 0.6]}
        ... )
        >>> table = ezd.ez_table(summaries).table
        >>> table.select("id", pl.col("drift").round(2)).rows()
        [('a', 0.1), ('b', 0.17)]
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
    """The summaries that EZ would turn back into these parameters: numbers, or arrays.

    Args:
        drift: The drift rate toward the correct response.
        boundary: The full separation of the two boundaries.
        nondecision: The mean non-decision time, in seconds.
        scale: The within-trial noise at which drift and boundary are given: 0.1 in the papers, and
            1 in most software.

    Returns:
        A named tuple of `accuracy`, `rt_variance` and `rt_mean`, in the order that `ez` takes them.

    Raises:
        InputError: If a boundary or the scale is not above 0, or the arrays do not broadcast.

    Examples:
        >>> predicted = ezd.ez_forward(drift=0.1, boundary=0.14, nondecision=0.3, scale=0.1)
        >>> [round(x, 3) for x in predicted]
        [0.802, 0.112, 0.723]
    """
    require_positive("scale", scale)
    drifts, boundaries, times = as_arrays(drift=drift, boundary=boundary, nondecision=nondecision)
    if (boundaries <= 0).any():
        raise InputError(
            "not_positive", "boundary must be above 0, not {value:g}.", value=np.nanmin(boundaries)
        )
    accuracy, mean, variance = equations.forward(
        Diffusion.table["drift"].from_scale(drifts, scale),
        Diffusion.table["boundary"].from_scale(boundaries, scale),
        times,
    )
    return Prediction(*(_shaped(x, drifts.shape) for x in (accuracy, variance, mean)))


def _as_summaries(
    accuracy: ArrayLike,
    rt_variance: ArrayLike,
    rt_mean: ArrayLike,
    trials: ArrayLike | None,
    rt_unit: str | None,
) -> tuple[Summaries, tuple[int, ...]]:
    """The user's numbers as flat arrays in seconds, and the shape that they had."""
    shares, variances, means, counts = as_arrays(
        accuracy=accuracy,
        rt_variance=rt_variance,
        rt_mean=rt_mean,
        trials=np.nan if trials is None else trials,
    )
    per_second = PER_SECOND[rt_unit or "s"]
    summaries = Summaries(
        accuracy=shares.ravel(),
        mean=means.ravel() / per_second,
        variance=variances.ravel() / per_second**2,
        trials=counts.ravel(),
        timed=(counts * shares).ravel(),
    )
    if not rt_unit:
        _refuse_milliseconds(summaries.mean, summaries.variance)
    return summaries, shares.shape


def _estimated(
    summaries: Summaries, scale: float, has_trials: bool
) -> tuple[pl.DataFrame, dict[Flag, Mask]]:
    """The table of estimates, and the flags that it shows."""
    faults = _faults(summaries)
    is_faulty = np.any(list(faults.values()), axis=0)
    if is_faulty.size and is_faulty.all():
        first = next(flag for flag, rows in faults.items() if rows[0])
        raise InputError(
            first.code,
            "Cannot use EZ: {words}; {meaning}.",
            words=first.words,
            meaning=first.meaning,
        )
    # Without a variance, an entry gets no estimate.
    usable = summaries._replace(variance=np.where(is_faulty, np.nan, summaries.variance))
    estimates = from_summaries(usable)
    of_accuracy = flags.of_accuracy(summaries.accuracy, summaries.trials)
    raised = flags.merged(faults, of_accuracy, estimates.flags)
    given = {
        "n_trials": summaries.trials,
        "accuracy": summaries.accuracy,
        "rt_mean": summaries.mean,
        "rt_variance": summaries.variance,
    }
    columns = estimates.columns(scale)
    if not has_trials:
        del given["n_trials"]
        columns = {name: columns[name] for name in EZ_PARAMETERS}
    labels = {
        "method": PlainEZ.name,
        "scale": scale,
        "flags": flags.as_text(raised, len(is_faulty)),
    }
    return beside(pl.DataFrame(given, nan_to_null=True), columns | labels), raised


def _shaped(values: Any, shape: tuple[int, ...]) -> Any:
    """An array of this shape, or a plain number if the shape has no axes."""
    return np.reshape(values, shape) if shape else np.asarray(values).item()


def _refuse_milliseconds(mean: Floats, variance: Floats) -> None:
    # No RT distribution has a standard deviation of ten times its mean.
    is_too_wide = (variance > (10 * mean) ** 2) & (variance > LARGEST_VARIANCE)
    in_milliseconds = (mean > LONGEST_MEAN) | is_too_wide
    if in_milliseconds.any():
        first = in_milliseconds.argmax()
        raise InputError(
            "milliseconds",
            "An RT mean of {mean:g} with a variance of {variance:g} is plainly in milliseconds, "
            "wholly or in part. Give both in seconds (divide the mean by 1,000 and the variance by "
            "1,000,000), or give both in milliseconds and add {--rt-unit ms}.",
            mean=mean[first],
            variance=variance[first],
        )


def _faults(summaries: Summaries) -> dict[Flag, Mask]:
    """For each problem that rules out an estimate, which entries of the summaries have it."""
    accuracy, mean, variance, trials, correct = summaries
    return {
        MISSING: ~np.isfinite(accuracy + mean + variance),
        NOT_A_PROPORTION: (accuracy < 0) | (accuracy > 1),
        NONE_CORRECT: accuracy == 0,
        NEEDS_TRIALS: (accuracy == 1) & np.isnan(trials),
        BAD_MEAN: mean <= 0,
        BAD_VARIANCE: variance <= 0,
        ONE_CORRECT: (np.round(correct) < 2) | np.isinf(trials),
    }
