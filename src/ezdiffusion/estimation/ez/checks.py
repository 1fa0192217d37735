"""`check`: whether the data allow EZ (Wagenmakers et al., 2007, "Three EZ checks")."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Mask
from ezdiffusion.base.errors import InputError, require_fraction
from ezdiffusion.base.messages import Command, Message, Option
from ezdiffusion.base.result import Result
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.ez import assumptions
from ezdiffusion.estimation.ez.advice import ADVICE, BIAS, RISE, SKEW, SPEED
from ezdiffusion.estimation.ez.assumptions import Evidence, PredictedSkews
from ezdiffusion.estimation.ez.summaries import ERRORS

# Decision times have a skew of about 1.9. A varying non-decision time makes that of RTs lower.
LEAST_SKEW = 1.0
FEW_TRIALS = "too few trials to tell"
FEW_ERRORS = "too few errors to tell"
NO_STIMULUS = "needs the stimulus"
# A criterion takes a significance level, and gives the cells that pass and the cells that fail.
Criterion = Callable[[float], tuple[Mask, Mask]]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Checks(Result):
    """What `check` returns. Its table has one row for each cell and check.

    Its `warnings` name each check that fails after Bonferroni's correction, and say what to do.

    Examples:
        >>> checks = ezd.check(ezd.read("examples/study", by="condition"))
        >>> checks.table["check"].unique(maintain_order=True).to_list()
        ['skew', 'skew rise', 'error speed', 'start bias']
    """

    def failures(self) -> Message | None:
        """The checks that fail after Bonferroni's correction, in one line.

        Returns:
            A message with the number of cells that fail each check, or None if no cell fails any.

        Examples:
            >>> import numpy as np
            >>> import polars as pl
            >>> rt = np.linspace(0.3, 1, 300)
            >>> symmetric = pl.DataFrame({"rt": rt, "correct": np.arange(300) % 5 > 0})
            >>> print(ezd.check(ezd.read(symmetric)).failures())
            EZ's checks fail: skew in 1 of 1 cells. `ezd.check` says what to do.
        """
        failed = []
        for (name,), rows in self.table.group_by("check", maintain_order=True):
            cells = (rows["result_bonferroni"] == "fail").sum()
            if cells:
                failed.append(
                    Message(
                        "check_fails",
                        "{check} in {failed:,} of {cells:,} cells",
                        check=name,
                        failed=cells,
                        cells=rows.height,
                    )
                )
        if not failed:
            return None
        return Message(
            "checks_fail",
            "EZ's checks fail: {failed}. {command} says what to do.",
            failed=failed,
            command=Command("check"),
        )


def check(trials: Trials, *, alpha: float = 0.05) -> Checks:
    """Test EZ's assumptions in each subject and condition.

    There are four checks, each with its own `effect`:

    - "skew": correct RTs are skewed to the right. The effect is their skew.
    - "skew rise": skew does not fall from a subject's easiest cell to the hardest. The effect is the
      rise, and stands in the row of the hardest cell.
    - "error speed": errors are as fast as correct responses. The effect is how many seconds slower
      they are.
    - "start bias": errors are not fast for one stimulus and slow for the other. The effect is that
      interaction in log RT, which is positive for a start near the upper response.

    A deadline or a cut-off makes RTs less skewed. Both checks of skew allow for as much of that as
    the truncated model predicts, and the rise is given with that correction.

    Args:
        trials: The result of `read`. The check of the start needs its `stimulus` or `response`.
        alpha: The significance level.

    Returns:
        A `Checks`. Its table has `subject` and the conditions; `check`; `effect`; `statistic`, a z
            score; its two-sided `p` and `p_bonferroni`; and `result` and `result_bonferroni`, which
            are "pass", "fail", or the reason that there is no verdict. The correction is for the
            number of cells in which that check was made.

    Raises:
        InputError: If `trials` is not the result of `read` or is from a go/no-go task, or if
            `alpha` is not between 0 and 1.

    Examples:
        >>> checks = ezd.check(ezd.read("examples/study", by="condition"))
        >>> checks.table.filter(check="skew", result="fail").height
        0
    """
    require_trials(trials)
    require_fraction(Option("alpha"), alpha)
    sample = trials.sample
    if sample.window.go_no_go:
        raise InputError(
            "nothing_to_check",
            "These checks are of EZ's assumptions, and EZ cannot fit a go/no-go task. To see how well "
            "the model fits one, use {command}.",
            command=Command("report", python="ezd.write_report"),
        )
    predicted = assumptions.predicted_skews(sample)
    of_skew = [_skew(sample, alpha, predicted), _rise(sample, alpha, predicted)]
    table = pl.concat([*of_skew, _speed(sample, alpha), _bias(sample, alpha)])
    notes = []
    warnings = []
    for (name,), rows in table.group_by("check", maintain_order=True):
        tested = rows["statistic"].count()
        corrected = (rows["result_bonferroni"] == "fail").sum()
        tally = Message(
            "check_tally",
            "{check}: {failed:,} of {tested:,} tested fail at α = {alpha:g}, {corrected:,} after "
            "correction.",
            check=name,
            failed=(rows["result"] == "fail").sum(),
            tested=tested,
            alpha=alpha,
            corrected=corrected,
        )
        if corrected:
            advice = ADVICE[name]
            warnings.append(Message(advice.code, "{tally} {advice}", tally=tally, advice=advice))
        elif tested:
            notes.append(tally)
    if sample.stimulus is None:
        notes.append(
            Message(
                "bias_untested",
                "{check}: not tested. Add {--stimulus} or {--response} to test it.",
                check=BIAS,
            )
        )
    return Checks(table=table, notes=tuple(notes), warnings=tuple(warnings), inputs=trials.inputs)


def _critical(tail: float) -> float:
    """The z score that has this probability above it."""
    return -NormalDist().inv_cdf(tail)


def _skew(sample: Sample, alpha: float, predicted: PredictedSkews | None) -> pl.DataFrame:
    evidence, error = assumptions.skew(sample)

    # In this check, a cell passes if its skew is significant. It fails only if the skew is also
    # significantly below LEAST_SKEW, since otherwise every cell with few trials would fail.
    def criterion(level: float) -> tuple[Mask, Mask]:
        is_skewed = evidence.z > _critical(alpha / 2)
        highest_plausible = evidence.effect + _critical(level) * error
        if predicted is None:
            return is_skewed, ~is_skewed & (highest_plausible < LEAST_SKEW)
        # Truncation lowers the least skew in proportion. It may leave too little to be significant,
        # so a cell also passes if it lacks clearly less of its predicted skew than is always allowed.
        least = np.minimum(predicted.truncated * LEAST_SKEW / predicted.whole, predicted.truncated)
        fails = ~is_skewed & (highest_plausible < least)
        lowest_plausible = evidence.effect - _critical(alpha / 2) * error
        is_close = predicted.truncated - lowest_plausible < predicted.whole - LEAST_SKEW
        return is_skewed | (is_close & ~fails), fails

    return _rows(sample.cells, SKEW, evidence, alpha, criterion, undecided=FEW_TRIALS)


def _rise(sample: Sample, alpha: float, predicted: PredictedSkews | None) -> pl.DataFrame:
    cells, evidence = assumptions.skew_rise(sample, predicted)

    def criterion(level: float) -> tuple[Mask, Mask]:
        lowest = -_critical(level / 2)
        return evidence.z >= lowest, evidence.z < lowest

    return _rows(sample.cells[cells], RISE, evidence, alpha, criterion, undecided=FEW_TRIALS)


def _speed(sample: Sample, alpha: float) -> pl.DataFrame:
    evidence = assumptions.error_speed(sample)

    def criterion(level: float) -> tuple[Mask, Mask]:
        highest = _critical(level / 2)
        return np.abs(evidence.z) <= highest, np.abs(evidence.z) > highest

    has_few_errors = sample.summary.n[:, ERRORS] < assumptions.SPEED_ERRORS
    undecided = np.where(has_few_errors, FEW_ERRORS, FEW_TRIALS)
    return _rows(sample.cells, SPEED, evidence, alpha, criterion, undecided)


def _bias(sample: Sample, alpha: float) -> pl.DataFrame:
    if sample.stimulus is None:
        unknown = np.full(len(sample), np.nan)
        evidence = Evidence(effect=unknown, z=unknown)
        is_crossover = np.zeros(len(sample), bool)
        undecided = NO_STIMULUS
    else:
        evidence, is_crossover = _bias_across_stimuli(sample)
        undecided = FEW_ERRORS

    def criterion(level: float) -> tuple[Mask, Mask]:
        is_biased = (np.abs(evidence.z) > _critical(level / 2)) & is_crossover
        return np.isfinite(evidence.z) & ~is_biased, is_biased

    return _rows(sample.cells, BIAS, evidence, alpha, criterion, undecided)


def _bias_across_stimuli(sample: Sample) -> tuple[Evidence, Mask]:
    """The test needs both stimuli, so cells that differ only in their stimulus share one result."""
    joint = sample.group_cells(sample.apart_from_stimulus(sample.cells.columns))
    _, first = np.unique(joint, return_index=True)
    if len(first) < len(sample):
        trials = sample.all_trials
        sample = trials.regroup(joint[trials.cell], sample.cells[first]).timeouts_apart()
    evidence, is_crossover = assumptions.start_bias(sample)
    return Evidence(evidence.effect[joint], evidence.z[joint]), is_crossover[joint]


def _rows(
    cells: pl.DataFrame,
    name: str,
    evidence: Evidence,
    alpha: float,
    criterion: Criterion,
    undecided: str | Array,
) -> pl.DataFrame:
    """One check's part of the table. A cell that neither passes nor fails gets `undecided`."""
    tests = max(int(np.isfinite(evidence.z).sum()), 1)
    p = np.array([math.erfc(abs(z) / math.sqrt(2)) for z in evidence.z.tolist()])

    def verdicts(level: float) -> pl.Series:
        passed, failed = criterion(level)
        return pl.Series(np.select([passed, failed], ["pass", "fail"], undecided), dtype=pl.String)

    columns = {
        "check": name,
        "effect": evidence.effect,
        "statistic": evidence.z,
        "p": p,
        "p_bonferroni": np.minimum(p * tests, 1),
        "result": verdicts(alpha),
        "result_bonferroni": verdicts(alpha / tests),
    }
    return beside(cells, columns)
