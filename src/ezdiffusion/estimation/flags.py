"""The problems that a cell can have."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Parameter

FEW_TRIALS = 20
FEW_CORRECT = 10
MANY_GUESSES = 0.15
MANY_TOO_FAST = 0.1  # beyond this share, the RTs that are left hardly tell how many were cut off
MANY_TOO_SLOW = 0.5
MANY_TIMEOUTS = 0.05  # losing this share of the slowest RTs takes a third off their variance


@dataclass(frozen=True)
class Flag:
    """A problem with a cell.

    Attributes:
        words: How the `flags` column names it.
        meaning: What it does to the estimates. This message's code is also the flag's `code`.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> [(flag.code, int(cells.sum())) for flag, cells in fit.flags.items()]
        [('perfect_accuracy', 1)]
    """

    words: str
    meaning: Message

    @property
    def code(self) -> str:
        """A name that stays the same if the words change."""
        return self.meaning.code


PERFECT = Flag(
    "perfect accuracy",
    Message("perfect_accuracy", "with no errors, the estimates are poorly determined"),
)
CHANCE = Flag(
    "at or below chance",
    Message(
        "at_chance",
        "accuracy is no better than guessing; check the scoring, and whether the task was done",
    ),
)
ONE_RESPONSE = Flag(
    "only one response",
    Message(
        "one_response",
        "the other was never given, so a bias cannot be told from the other parameters",
    ),
)
TOO_FEW = Flag(
    "too few trials",
    Message(
        "too_few_trials",
        "under {trials} trials, or {correct} correct ones, give very noisy estimates",
        trials=FEW_TRIALS,
        correct=FEW_CORRECT,
    ),
)
ONE_KIND = Flag(
    "one kind of trial",
    Message("one_kind", "a conflict model needs two, such as congruent and incongruent ones"),
)
NO_VARIANCE = Flag(
    "no variance", Message("no_variance", "all RTs are equal, which no model of decisions gives")
)
NEGATIVE = Flag(
    "negative non-decision time",
    Message("negative_nondecision", "impossible, and mostly due to a few very slow RTs"),
)
TIMEOUTS = Flag(
    "many time-outs",
    Message(
        "many_timeouts",
        "the slowest decisions are missing, which makes drift too high and boundary too low; "
        "give {--deadline} to correct for that",
    ),
)
UNCONVERGED = Flag(
    "did not converge",
    Message(
        "unconverged", "the search found no optimum; free any parameter that is fixed, or tie more"
    ),
)
AT_LIMIT = Flag(
    "at a limit",
    Message("at_limit", "the trials do not pin the model down, and its intervals mislead"),
)
TAIL_MISSING = Flag(
    "tail missing",
    Message(
        "tail_missing",
        "without the slowest RTs, variability across trials is barely determined, and drift and "
        "boundary can come out several times too high",
    ),
)
GUESSES = Flag(
    "many contaminants",
    Message(
        "many_contaminants",
        "over {share:.0%} of the trials look like guesses; see {--max-fast-guesses}",
        share=MANY_GUESSES,
    ),
)
NO_SOLUTION = Flag("no solution", Message("no_solution", "no start gives both stimuli's summaries"))
MISFIT = Flag(
    "constraints do not fit",
    Message(
        "constraints_misfit",
        "p < .05 in the test of fit, which a true model also gives in one subject of 20",
    ),
)
UNSTABLE = Flag(
    "bootstrap often failed",
    Message("bootstrap_failed", "over 5% of the resamples gave no estimate, so intervals mislead"),
)

PILED_UP = Flag(
    "RTs pile up at the end",
    Message(
        "piled_up",
        "no diffusion gives so many RTs just before the deadline or {--max-rt}, so there is no "
        "estimate; look for responses that were timed to the deadline, or time-outs logged as RTs",
    ),
)
EARLY_END = Flag(
    "most decisions cut off",
    Message(
        "early_end",
        "the RTs look as if most decisions came after the deadline or {--max-rt}, so the estimates "
        "are very uncertain; raise any {--max-rt}, or confirm with {--method regularized}",
    ),
)
HIGH_CUTOFF = Flag(
    "fast decisions cut off",
    Message(
        "high_cutoff",
        "{--min-rt} seems to remove over {share:.0%} of the decisions, so non-decision time is "
        "poorly determined; lower it",
        share=MANY_TOO_FAST,
    ),
)


UNDETERMINED = "undetermined"  # the code of the flag of each weak parameter


def undetermined(parameter: Parameter, model: type[Model]) -> Flag:
    """The flag of a parameter that is known to be weak. It is no reason to doubt the rest of a cell."""
    instead = [quantity.label for quantity in model.derived]
    advice = Message(
        "not_by_itself", "interpret only its mean in the population, by {--method mixed}"
    )
    if instead:
        advice = Message("report_derived", "report the {quantities} instead", quantities=instead)
    meaning = Message(
        UNDETERMINED,
        "the trials say little of this one parameter, so {advice}",
        advice=advice,
    )
    return Flag(f"{parameter.label} undetermined", meaning)


def of_accuracy(accuracy: Floats, trials: Floats) -> dict[Flag, Mask]:
    return {PERFECT: accuracy == 1, CHANCE: accuracy <= 0.5, TOO_FEW: trials < FEW_TRIALS}


def of_timeouts(timeouts: Floats, trials: Floats) -> dict[Flag, Mask]:
    return {TIMEOUTS: (timeouts >= 3) & (timeouts > MANY_TIMEOUTS * (timeouts + trials))}


def merged(*sets: Mapping[Flag, Mask]) -> dict[Flag, Mask]:
    """The flags that any of the sets raises for any cell."""
    flags: dict[Flag, Mask] = {}
    for each in sets:
        for flag, cells in each.items():
            flags[flag] = flags.get(flag, False) | cells
    return {flag: cells for flag, cells in flags.items() if cells.any()}


def as_text(flags: Mapping[Flag, Mask], cells: int) -> pl.Series:
    """Each cell's flags, joined by semicolons."""
    if not flags:
        return pl.Series("flags", [""]).new_from_index(0, cells)
    words = [pl.when(pl.Series(x)).then(pl.lit(flag.words)) for flag, x in flags.items()]
    return pl.select(flags=pl.concat_str(words, separator="; ", ignore_nulls=True)).to_series()


def meaning(flag: Flag, advice: Mapping[Flag, Message]) -> Message:
    """What a flag means, with any `advice` that the method in use has on it."""
    if flag not in advice:
        return flag.meaning
    return Message(flag.code, "{meaning}; {advice}", meaning=flag.meaning, advice=advice[flag])


def explained(flags: Mapping[Flag, Mask], advice: Mapping[Flag, Message]) -> list[Message]:
    """A warning for each flag."""
    return [
        Message(
            flag.code,
            "{flagged:,} of {cells:,} cells flagged '{words}': {meaning}.",
            flagged=int(cells.sum()),
            cells=len(cells),
            words=flag.words,
            meaning=meaning(flag, advice),
        )
        for flag, cells in flags.items()
    ]
