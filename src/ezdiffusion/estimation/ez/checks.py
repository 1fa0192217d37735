"""`check`: whether the data allow EZ (Wagenmakers et al., 2007, "Three EZ checks")."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Mask
from ezdiffusion.base.errors import require_fraction
from ezdiffusion.base.messages import Option, listing
from ezdiffusion.base.result import Result
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.ez import assumptions
from ezdiffusion.estimation.ez.assumptions import Evidence

SKEW, RISE, SPEED, BIAS = "skew", "skew rise", "error speed", "start bias"
LEAST_SKEW = 1.0  # decision times have about 1.9, and varying non-decision time dilutes it
ADVICE = {
    SKEW: "RTs are not skewed to the right. Look for a deadline, a tight --max-rt or two kinds "
    "of response; no diffusion model suits such data.",
    RISE: "Skew falls where accuracy falls. If the conditions are meant to differ in difficulty "
    "alone, look for guessing or a deadline in the hard one.",
    SPEED: "Errors are faster or slower than correct responses, so EZ's drift is too low. "
    "Confirm the findings with --method regularized or --method full.",
    BIAS: "Errors are fast for one stimulus and slow for the other, so the start is biased. "
    "Use --method ez2, or a likelihood method with --upper.",
}
Rule = Callable[[float, float], tuple[Mask, Mask]]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Checks(Result):
    """One row for each cell and check, with its verdict before and after Bonferroni's correction."""

    def failures(self) -> str | None:
        """The checks that fail after correction, in one line."""
        tally = self.table.group_by("check", maintain_order=True).agg(
            (pl.col("result_bonferroni") == "fail").sum(), pl.len()
        )
        failed = [f"{name} in {n:,} of {of:,} cells" for name, n, of in tally.iter_rows() if n]
        if not failed:
            return None
        return f"EZ's checks fail: {listing(failed)}. `ezdiffusion check` says what to do."


def check(trials: Trials, *, alpha: float = 0.05) -> Checks:
    """Test each cell for right skew, equal speed of errors, and an unbiased start."""
    require_trials(trials)
    require_fraction(Option("alpha"), alpha)
    sample = trials.sample
    tables = [
        _skew(sample, alpha),
        _rise(sample, alpha),
        _speed(sample, alpha),
        _bias(sample, alpha),
    ]
    table = pl.concat(tables)
    notes, warnings = [], []
    for (name,), rows in table.group_by("check", maintain_order=True):
        raw, corrected = ((rows[x] == "fail").sum() for x in ("result", "result_bonferroni"))
        tested = rows["statistic"].count()
        line = (
            f"{name}: {raw:,} of {tested:,} tested fail at α = {alpha:g}, {corrected:,} after "
            "correction."
        )
        if corrected:
            warnings.append(f"{line} {ADVICE[name]}")
        elif tested:
            notes.append(line)
    if sample.stimulus is None:
        notes.append(f"{BIAS}: not tested. Add --stimulus or --response to test it.")
    return Checks(table=table, notes=tuple(notes), warnings=tuple(warnings), inputs=trials.inputs)


def _skew(sample: Sample, alpha: float) -> pl.DataFrame:
    evidence, error = assumptions.skew(sample)

    # Here it is a significant result that passes. Failing takes evidence against even a
    # modest skew, or every small cell would fail.
    def rule(one_sided: float, _: float) -> tuple[Mask, Mask]:
        shown = evidence.z > NormalDist().inv_cdf(1 - alpha / 2)
        return shown, ~shown & (evidence.effect + one_sided * error < LEAST_SKEW)

    return _rows(sample.cells, SKEW, evidence, alpha, rule, "too few trials to tell")


def _rise(sample: Sample, alpha: float) -> pl.DataFrame:
    cells, evidence = assumptions.skew_rise(sample)
    z = evidence.z
    return _rows(sample.cells[cells], RISE, evidence, alpha, lambda _, x: (z >= -x, z < -x), "")


def _speed(sample: Sample, alpha: float) -> pl.DataFrame:
    evidence = assumptions.error_speed(sample)
    z = np.abs(evidence.z)
    unknown = np.where(sample.summary.n[:, 0] < assumptions.SPEED_ERRORS, "errors", "trials")
    reason = np.char.mod("too few %s to tell", unknown)
    return _rows(sample.cells, SPEED, evidence, alpha, lambda _, x: (z <= x, z > x), reason)


def _bias(sample: Sample, alpha: float) -> pl.DataFrame:
    nothing = np.full(len(sample), np.nan)
    evidence, product = Evidence(nothing, nothing), nothing
    reason = "needs --stimulus"
    if sample.stimulus is not None:
        # Where the stimulus is a condition, the two halves of the test lie in different cells.
        group = sample.group_cells(
            [x for x in sample.cells.columns if not sample.tells_stimulus(x)]
        )
        first = np.unique(group, return_index=True)[1]
        joined = (
            sample
            if len(first) == len(sample)
            else sample.regroup(group[sample.cell], sample.cells[first])
        )
        evidence, product = assumptions.start_bias(joined)
        evidence, product = Evidence(*(x[group] for x in evidence)), product[group]
        reason = "too few errors to tell"

    def rule(_: float, two_sided: float) -> tuple[Mask, Mask]:
        crossover = (np.abs(evidence.z) > two_sided) & (product < 0)
        return np.isfinite(evidence.z) & ~crossover, crossover

    return _rows(sample.cells, BIAS, evidence, alpha, rule, reason)


def _rows(
    cells: pl.DataFrame,
    name: str,
    evidence: Evidence,
    alpha: float,
    rule: Rule,
    unknown: str | Array,
) -> pl.DataFrame:
    """`rule` takes one- and two-sided critical values, and says which cells pass and which fail."""
    tests = max(int(np.isfinite(evidence.z).sum()), 1)
    p: Floats = np.array([math.erfc(abs(z) / math.sqrt(2)) for z in evidence.z.tolist()])

    def verdicts(level: float) -> pl.Series:
        passed, failed = rule(*(-NormalDist().inv_cdf(level / sides) for sides in (1, 2)))
        return pl.Series(
            np.where(passed, "pass", np.where(failed, "fail", unknown)), dtype=pl.String
        )

    columns = {"check": name, "effect": evidence.effect, "statistic": evidence.z, "p": p}
    columns |= {"p_bonferroni": np.minimum(p * tests, 1)}
    return beside(
        cells, columns | {"result": verdicts(alpha), "result_bonferroni": verdicts(alpha / tests)}
    )
