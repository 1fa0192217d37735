"""`reliability`: how well each parameter tells subjects apart."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from ezdiffusion.analysis import scores, split_half
from ezdiffusion.analysis.retest import fit_occasions, retest_measures
from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.messages import Message
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.options import ModelOptions

DEFAULT_REPEATS = 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Reliability(Result):
    """What `reliability` returns. Its table has one row for each condition and parameter.

    Rows for the differences between two levels of a condition follow, with a label such as
    "hard - easy" in that condition's column. The conditions come first, and then these columns:

    - `parameter`: A parameter that was estimated.
    - `n_subjects`: How many subjects had an estimate in both halves, on average over the splits.
      With `retest`, it is how many had one on every occasion.
    - `r`: The correlation between the halves over subjects, averaged over the splits. With `retest`,
      it is the correlation between two occasions, averaged over the pairs of them.
    - `reliability`: `r` stepped up by Spearman-Brown, so that it holds for all of the trials, and
      at least −1. With `retest`, it is the intraclass correlation for absolute agreement, ICC(2,1),
      which holds for the trials of one occasion.
    - `reliability_lower`, `reliability_upper`: Its 95% interval.
    - `method`: The method of the estimates.

    Examples:
        >>> result = ezd.reliability(ezd.read("examples/study", by="condition"), repeats=2)
        >>> result.table["condition", "parameter", "n_subjects"].row(0)
        ('easy', 'drift', 24)
    """

    def brief(self) -> pl.DataFrame:
        return views.with_intervals(self.table, ["reliability"])


def reliability(
    trials: Trials,
    method: str | None = None,
    *,
    retest: str | None = None,
    repeats: int = DEFAULT_REPEATS,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **options: Any,
) -> Reliability:
    """Split-half or test-retest reliability of each parameter, and of its differences.

    A difference is a later level minus an earlier one, of a condition that varies within subjects
    and has at most six levels. A parameter that is tied over the condition has none.

    Args:
        trials: The result of `read`.
        method: "ez", "ez2", "simple", "full" or "regularized", with the default of `fit`.
        retest: A column of occasions, such as "session". Each occasion is then fitted by itself,
            and the occasions are compared in place of random halves.
        repeats: The number of random splits, at most 1,000.
        seed: The seed of those splits.
        jobs: The number of cores to use; by default, all.
        **options: What to fit, as in `fit`. `model` is a name or your own subclass of `Model`.
            The name of any parameter takes a number to fix it, or a formula. `scale` is the
            within-trial noise of such a number. `objective` is "likelihood" or "quantile".
            `pool_errors` takes EZ's RT mean and variance from errors too.

    Returns:
        A `Reliability`. Its table has the conditions, `parameter`, `n_subjects`, `r`, `reliability`,
            `reliability_lower`, `reliability_upper` and `method`.

    Raises:
        InputError: If there are fewer than four subjects, or an option is unknown or does not suit
            the method. Also if `retest` does not vary within subjects, or if fewer than four
            subjects have all of its levels.

    Examples:
        >>> table = ezd.reliability(ezd.read("examples/study"), repeats=5).table
        >>> table["parameter"].to_list(), table["reliability"].min() > 0.5
        (['drift', 'boundary', 'nondecision'], True)
        >>> trials = ezd.read("examples/study", by="condition")
        >>> ezd.reliability(trials, repeats=5).table["condition"].unique(maintain_order=True).to_list()
        ['easy', 'hard', 'hard - easy']
    """
    require_trials(trials)
    model_options = ModelOptions.of({"method": method, **options})
    if retest is not None:
        return _of_occasions(trials, model_options, retest, jobs)
    return _of_halves(trials, model_options, repeats, seed, jobs)


def _of_halves(
    trials: Trials, options: ModelOptions, repeats: int, seed: int, jobs: int | None
) -> Reliability:
    halves = split_half.split_halves(trials, options, repeats=repeats, seed=seed, jobs=jobs)
    conditions, chosen = halves.spec.distinct_cells(halves.sample)
    cells = halves.sample.cells[chosen].select("subject", *conditions)
    rows = chain(
        scores.of_conditions(cells, {x: y[..., chosen] for x, y in halves.estimates.items()}),
        scores.of_differences(
            cells, {x: y[..., chosen] for x, y in halves.toward_correct.items()}, halves.spec
        ),
    )
    note = Message(
        "splits",
        "Means over {repeats} random splits (seed {seed}), stepped up by Spearman-Brown.",
        repeats=repeats,
        seed=seed,
    )
    return Reliability(
        table=_table(rows, split_half.measures, halves.spec.estimator.name),
        notes=(*options.notes(halves.spec, trials.sample), *options.about_conflict(trials), note),
        inputs=trials.inputs,
    )


def _of_occasions(
    trials: Trials, options: ModelOptions, retest: str, jobs: int | None
) -> Reliability:
    occasions = fit_occasions(trials, options, retest, jobs)
    rows = chain(
        scores.of_conditions(occasions.cells, occasions.estimates),
        scores.of_differences(occasions.cells, occasions.estimates, occasions.spec),
    )
    note = Message(
        "retest",
        "Test-retest over {column} ({names}), each fitted by itself. The reliability is ICC(2,1), "
        "for absolute agreement.",
        column=occasions.column,
        names=occasions.names,
    )
    return Reliability(
        table=_table(rows, retest_measures, occasions.spec.estimator.name),
        notes=(
            *options.notes(occasions.spec, trials.sample),
            *options.about_conflict(trials),
            note,
        ),
        warnings=occasions.warnings,
        inputs=trials.inputs,
    )


def _table(
    rows: Iterable[scores.Score], measures: Callable[[Floats], dict[str, float]], method: str
) -> pl.DataFrame:
    """A row for each score, with the numbers that `measures` finds from its values."""
    labels = []
    numbers = []
    for score in rows:
        # The empty subject keeps a row for each score even if there are no conditions.
        labels.append({"subject": "", **score.levels})
        numbers.append({"parameter": score.parameter, **measures(score.values)})
    columns = {column.name: column.to_numpy() for column in pl.DataFrame(numbers)}
    return beside(pl.DataFrame(labels), {**columns, "method": method}).drop("subject")
