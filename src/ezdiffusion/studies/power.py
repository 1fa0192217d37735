"""`power`: how often an experiment would find a true effect, and how often a false one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real
from pathlib import Path

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.errors import InputError, require_choice, require_fraction, require_whole
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.models.limits import require_possible
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Table
from ezdiffusion.studies import sample_size
from ezdiffusion.studies.experiments import StudyProtocol, about_deadline, as_counts
from ezdiffusion.studies.populations import Population, describe, require_population
from ezdiffusion.studies.rejections import Experiment, PowerStudy
from ezdiffusion.studies.running import Runner
from ezdiffusion.studies.variants import checked_methods, need_both_stimuli

DEFAULT_EFFECT_SIZE = 0.8
DEFAULT_PARTICIPANTS = (10, 20, 30, 40, 50)
DEFAULT_TRIALS = 100
DEFAULT_CORRELATION = 0.8
DEFAULT_REPLICATIONS = 500
DEFAULT_ALPHA = 0.05
MOST_REPLICATIONS = 10_000_000
LONGEST_EFFECT = 3  # An effect of more seconds than this was surely meant in milliseconds.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Power(Result):
    """What `power` returns. Its table has one row for each design, method and tested measure.

    These are its columns. `replicate_power` gives some of them, and adds `set`.

    - `effect_on`: The parameter that truly differs.
    - `effect_size`, `effect`: That difference in SDs of the population, and in its own units.
    - `trials`, `participants`: The trials of a participant in a condition, and the size of a group.
    - `method`: The method of the estimates. It is "observed" for mean RT and accuracy.
    - `tested`: The parameter that was tested, or `rt_mean` or `accuracy`.
    - `rejection_rate`: The share of significant tests. This is power for the parameter that
      differs, and the rate of false alarms for the other parameters.
    - `rejection_rate_lower`, `rejection_rate_upper`: Its 95% Monte Carlo interval.
    - `failed_fits`: How many of the method's fits gave no estimate or did not converge.
    - `scale`: The within-trial noise at which `effect` is given.

    Attributes:
        model: The class of the model that was simulated.
        smallest: With a `target`, the row of the smallest design that reaches it, for each effect,
            number of trials and method. If no design does, the row is the largest one tried.

    Examples:
        >>> result = ezd.power(effect_size=2, participants=5, target=0.8, replications=20)
        >>> result.smallest["tested"].to_list(), result.smallest["rejection_rate"][0] >= 0.8
        (['drift'], True)
    """

    model: type[Model]
    smallest: pl.DataFrame | None = None

    def brief(self) -> pl.DataFrame:
        table = views.with_intervals(self.table, ["rejection_rate"])
        design = ["set", "effect_size", "trials", "participants", "method"]
        index = [name for name in design if name in table.columns]
        return table.pivot("tested", index=index, values="rejection_rate")


def power(
    population: Population | None = None,
    *,
    effect_on: str = "drift",
    effect_size: float | Sequence[float] | None = None,
    effect: float | None = None,
    participants: int | Sequence[int] = DEFAULT_PARTICIPANTS,
    trials: int | Sequence[int] = DEFAULT_TRIALS,
    method: str | Sequence[str] | None = None,
    within: bool = False,
    correlation: float = DEFAULT_CORRELATION,
    levels: int = 1,
    replications: int = DEFAULT_REPLICATIONS,
    alpha: float = DEFAULT_ALPHA,
    target: float | None = None,
    deadline: float | None = None,
    as_papers: bool = False,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | Path | None = None,
) -> Power:
    """Simulate experiments with two groups or conditions, and t-test each method's estimates.

    Every combination of `effect_size`, `participants` and `trials` is a design.

    Args:
        population: Where the participants are drawn from; by default, that of the 2017 paper.
        effect_on: The parameter that differs.
        effect_size: One or more differences, in SDs of the population (default 0.8).
        effect: The difference in the parameter's own units instead, at the population's scale.
        participants: One or more sizes of each group.
        trials: One or more numbers of trials, for each participant and condition.
        method: One or more of the methods of `fit`. `full-quantile` uses the quantile objective, and
            `full-tied` lets only drift vary over `levels`. Other methods take these endings too.
            The default is that of `fit`.
        within: Whether each participant does both conditions. By default there are two groups.
        correlation: With `within`, the correlation of a participant's parameters between the two
            conditions.
        levels: The number of levels of difficulty, among which a participant's trials are shared.
        replications: The number of simulated experiments for each design.
        alpha: The significance level.
        target: Also search for the fewest participants, up to 2,000, that give this power.
        deadline: The time in seconds after which a trial is a time-out. The fits correct for it.
        as_papers: Analyse with no screening and no contaminants.
        seed: The seed of the random numbers, which alone decides the results.
        jobs: The number of cores to use; by default, all.
        scheduler: The address of a Dask scheduler to run on.
        checkpoint: A file that keeps finished work, so that the same call resumes.

    Returns:
        A `Power`. Its table has `effect_on`, `effect_size`, `effect`, `trials`, `participants`,
            `method`, `tested`, `rejection_rate` with its `_lower` and `_upper`, `failed_fits` and
            `scale`.

    Raises:
        InputError: If an option is out of range, the effect makes a parameter impossible, a method
            cannot fit the model, or the checkpoint or the scheduler cannot be used.

    Examples:
        >>> table = ezd.power(participants=20, trials=50, replications=10).table
        >>> table["tested"].to_list()
        ['drift', 'boundary', 'nondecision', 'rt_mean', 'accuracy']
    """
    if population is None:
        population = Population.of_2017()
    require_population(population)
    methods = checked_methods(method, population.model)
    _refuse_derived(effect_on, population.model.table)
    require_choice(Option("effect_on"), effect_on, population.spreads)
    require_whole(Option("replications"), replications, 1, MOST_REPLICATIONS)
    require_fraction(Option("alpha"), alpha)
    if target is not None:
        require_fraction(Option("target"), target)
    if not (isinstance(correlation, Real) and 0 <= correlation <= 1):
        raise InputError("bad_correlation", "{--correlation} must lie between 0 and 1.")
    shifts = _shifts(population, effect_on, effect_size, effect)
    two_stimuli = population.model.table[effect_on].role == "bias" or need_both_stimuli(methods)
    protocols = [
        StudyProtocol(
            population,
            n,
            levels=levels,
            two_stimuli=two_stimuli,
            as_papers=as_papers,
            deadline=deadline,
        )
        for n in as_counts(Option("trials"), trials)
    ]
    group_sizes = as_counts(Option("participants"), participants)
    paired_correlation = correlation if within else None
    experiments = [
        Experiment(protocol, group_size, effect_on, shift, paired_correlation)
        for shift, protocol, group_size in product(shifts, protocols, group_sizes)
    ]
    runner = Runner(seed=seed, jobs=jobs, scheduler=scheduler, checkpoint=checkpoint)
    study = PowerStudy(runner=runner, replications=replications, alpha=alpha)
    table = study.rates(experiments, methods)
    notes = [describe(population), *about_deadline(deadline, population)]
    notes.append(_description(study, paired_correlation))
    notes += [_meaning_of_rates(table, population, effect_on, methods), *runner.notes()]
    smallest = None
    if target is not None:
        table, smallest = sample_size.search(study, table, experiments, methods, target)
        notes += sample_size.verdicts(smallest, target, within)
    return Power(
        table=table,
        notes=tuple(notes),
        warnings=failures(table),
        smallest=smallest,
        model=population.model,
    )


def _refuse_derived(effect_on: str, table: Table) -> None:
    if effect_on in table.derived:
        raise InputError(
            "effect_on_derived",
            "{name} follows from other parameters. Change one of those, and read the power in the "
            "row for {name}: {choices}.",
            name=effect_on,
            choices=[Setting(effect_on=name) for name in table.superseded or table.names],
        )


def failures(table: pl.DataFrame) -> tuple[Message, ...]:
    """A warning for each method that had failed fits."""
    # All of a method's tests repeat the same count, so the rows of the first measure are enough.
    rows = table.filter(tested=table["tested"][0])
    counts = rows.group_by("method", maintain_order=True).agg(pl.sum("failed_fits"))
    return tuple(
        Message(
            "failed_fits",
            "{n:,} fits by {method} gave no estimate or did not converge; each test used those "
            "with an estimate.",
            n=n,
            method=method,
        )
        for method, n in counts.iter_rows()
        if n > 0
    )


def _shifts(
    population: Population,
    effect_on: str,
    effect_size: float | Sequence[float] | None,
    effect: float | None,
) -> list[float]:
    """The differences in the parameter's mean that are to be simulated, at s = 1."""
    parameter = population.model.table[effect_on]
    spread = population.spreads[effect_on]
    if effect is None:
        if spread.sd == 0:
            raise InputError(
                "no_sd",
                "{name} has no SD in this population. Give {--effect}, in its own units.",
                name=effect_on,
            )
        sizes = np.unique(DEFAULT_EFFECT_SIZE if effect_size is None else effect_size)
        if sizes.size == 0 or sizes.dtype.kind not in "iuf":
            raise InputError(
                "bad_effect", "{--effect-size} takes one or more numbers, such as 0.5."
            )
        shifts = sizes * spread.sd
    else:
        if effect_size is not None:
            raise InputError("two_effects", "Give {--effect-size} or {--effect}, not both.")
        if not isinstance(effect, Real):
            raise InputError(
                "bad_effect", "{--effect} takes one number; {--effect-size} takes several."
            )
        if parameter.is_time and abs(effect) > LONGEST_EFFECT:
            raise InputError(
                "effect_in_milliseconds",
                "{--effect} is in seconds. For {given:g} ms, write {seconds:g}.",
                given=effect,
                seconds=effect / 1000,
            )
        shifts = np.array([parameter.from_scale(effect, population.scale)])
    require_possible(population.model, {effect_on: spread.mean + shifts})
    return [float(shift) for shift in shifts]


def _description(study: PowerStudy, correlation: float | None) -> Message:
    if correlation is None:
        tests = Message("two_groups", "Student's t-tests between two groups")
    else:
        tests = Message("paired", "paired t-tests (r = {r:g})", r=correlation)
    return Message(
        "replications",
        "{n:,} replications of {tests} at α = {alpha:g}; seed {seed}.",
        n=study.replications,
        tests=tests,
        alpha=study.alpha,
        seed=study.runner.seed,
    )


def _meaning_of_rates(
    table: pl.DataFrame, population: Population, effect_on: str, methods: Sequence[str]
) -> Message:
    means = {name: np.array(mean) for name, mean in population.means.items()}
    before = population.model.derive(means)
    after = population.model.derive(means | {effect_on: 1.1 * means[effect_on] + 0.01})
    changed = [effect_on, *(name for name in before if before[name] != after[name])]
    if effect_on in table["tested"]:
        return Message(
            "meaning_of_rates",
            "The rate for {parameter} is power; for other parameters it is false alarms.",
            parameter=" and ".join(changed),
        )
    return Message(
        "effect_not_tested",
        "There is no test of {parameter} by {methods}, so each parameter's rate is false alarms.",
        parameter=effect_on,
        methods=methods,
    )
