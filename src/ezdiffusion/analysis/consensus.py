"""The default of `compare`: effects tested in the mixed model, and confirmed by EZ."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ezdiffusion.analysis import contrasts, verdicts
from ezdiffusion.analysis.effects import EstimateTests
from ezdiffusion.analysis.factors import effects_by_name
from ezdiffusion.analysis.model_effects import ModelTests
from ezdiffusion.analysis.model_means import JointEstimate
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.analysis.verdicts import FAMILY_OF_EFFECTS, IS_OBSERVED, LEAKING
from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message

EFFECT_KEYS = ["parameter", "effect"]


@dataclass(frozen=True, kw_only=True)
class Consensus:
    """The tests of the parameters are the model's.

    Attributes:
        estimates: The tests of each subject's own estimates, and of mean RT and accuracy. It is None
            if too few subjects have every cell.
        asks_ez: Whether those estimates are EZ's, and have a say in the verdicts.
        derived: Quantities that the mixed model lacks, and that are tested on those estimates.
        superseded: The parameters whose tests give way to theirs.
    """

    model: ModelTests
    estimates: EstimateTests | None
    asks_ez: bool
    derived: tuple[str, ...] = ()
    superseded: tuple[str, ...] = ()

    @property
    def is_included(self) -> Mask:
        return self.model.main.is_included

    def only(self, subjects: Mask) -> "Consensus":
        estimates = self.estimates.only(subjects) if self.estimates else None
        return replace(self, model=self.model.only(subjects), estimates=estimates)

    def problem(self) -> Message | None:
        return self.model.problem() or (self.estimates.problem() if self.estimates else None)

    def levels(self) -> dict[str, list[str]]:
        return dict(self.model.main.places.levels)

    def means(self) -> pl.DataFrame:
        table = self.model.means()
        if self.estimates is None:
            return table
        own = self.estimates.means()
        added = [x for x in (*self.derived, *OBSERVED_MEASURES) if x in own.columns]
        return table.drop(self.superseded, strict=False).hstack(own.select(added))

    def effects(self) -> pl.DataFrame:
        table = self.model.effects()
        of_estimates = self.estimates.effects() if self.estimates else table.clear()
        table = self._with_derived(table, of_estimates, FAMILY_OF_EFFECTS)
        of_ez = of_estimates if self.asks_ez else table.clear()
        factors = effects_by_name(self.levels(), list(self.model.with_covariate))
        could_leak = _could_leak(table, factors)
        table = verdicts.consensus(table, of_ez, could_leak, EFFECT_KEYS, FAMILY_OF_EFFECTS)
        table = _with_weaker_bayes_factor(table, of_ez)
        return verdicts.by_effect(_with_observed(table, of_estimates))

    def contrasts(self) -> pl.DataFrame:
        table = self.model.contrasts()
        of_estimates = self.estimates.contrasts() if self.estimates else table.clear()
        table = self._with_derived(table, of_estimates, contrasts.FAMILY)
        of_ez = of_estimates if self.asks_ez else table.clear()
        is_clear = pl.col("p") < LEAKING
        on_others = is_clear.sum().over("effect", "kind", "contrast", "at") - is_clear
        could_leak = table.select(on_others > 0).to_series()
        table = verdicts.consensus(table, of_ez, could_leak, contrasts.KEYS, contrasts.FAMILY)
        return _with_observed(table, of_estimates)

    def _with_derived(
        self, table: pl.DataFrame, of_estimates: pl.DataFrame, family: verdicts.Family
    ) -> pl.DataFrame:
        if not self.derived:
            return table
        kept = table.filter(~pl.col("parameter").is_in(self.superseded))
        derived = of_estimates.filter(pl.col("parameter").is_in(self.derived))
        return verdicts.judged(pl.concat([kept, derived], how="diagonal_relaxed"), family)

    def p_of(self, parameter: str, rows: Floats) -> float:
        """The larger p of both models, for orthonormal contrasts in a design with no groups."""
        found = [self.model.main.joint_estimate(parameter, rows)]
        if self.estimates and self.asks_ez and parameter in self.estimates.everyone.values:
            values = self.estimates.everyone.values[parameter][self.estimates.is_included]
            found.append(JointEstimate.of_scores(values.reshape(len(values), -1) @ rows.T))
        return max(x.f_test("", len(rows)).p if x else 1.0 for x in found)


def _could_leak(table: pl.DataFrame, factors: dict[str, tuple[str, ...]]) -> pl.Series:
    """For each row, whether its factors, or some of them, clearly affect another parameter."""
    clear_effects = table.filter(pl.col("p") < LEAKING)[EFFECT_KEYS].rows()
    could_leak = np.zeros(table.height, bool)
    for number, (parameter, effect) in enumerate(table[EFFECT_KEYS].rows()):
        for other_parameter, clear_effect in clear_effects:
            if other_parameter != parameter and set(factors[clear_effect]) <= set(factors[effect]):
                could_leak[number] = True
    return pl.Series(could_leak)


def _with_weaker_bayes_factor(table: pl.DataFrame, of_ez: pl.DataFrame) -> pl.DataFrame:
    """Where EZ raised the p-value, the Bayes factor must not claim more than EZ's does."""
    by_ez = table.select(EFFECT_KEYS).join(of_ez, on=EFFECT_KEYS, how="left", maintain_order="left")
    weaker = pl.when(by_ez["bf10"].is_not_null()).then(pl.min_horizontal("bf10", by_ez["bf10"]))
    return table.with_columns(
        bf10=pl.when(pl.col("p") > pl.col("p_mixed")).then(weaker).otherwise("bf10")
    )


def _with_observed(table: pl.DataFrame, of_estimates: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([table, of_estimates.filter(IS_OBSERVED)], how="diagonal_relaxed")
