"""The default of `compare`: effects tested in the mixed model, and confirmed by EZ."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ezdiffusion.analysis import contrasts, verdicts
from ezdiffusion.analysis.effects import EstimateTests
from ezdiffusion.analysis.factors import effects_by_name
from ezdiffusion.analysis.model_effects import ModelTests
from ezdiffusion.analysis.model_means import Contrasts
from ezdiffusion.analysis.verdicts import FAMILY_OF_EFFECTS, IS_OBSERVED, LEAKING
from ezdiffusion.base.arrays import Array, Floats, Mask
from ezdiffusion.base.messages import Message

EFFECT_KEYS = ["parameter", "effect"]


@dataclass(frozen=True, kw_only=True)
class Consensus:
    """The parameters' tests are the model's. Those of mean RT and accuracy are in `estimates`.

    Attributes:
        asks_ez: Whether the `estimates` are EZ's, and have a say in the verdicts.
    """

    model: ModelTests
    estimates: EstimateTests
    asks_ez: bool

    @property
    def is_included(self) -> Mask:
        return self.model.main.is_included

    def only(self, subjects: Mask) -> "Consensus":
        return replace(
            self, model=self.model.only(subjects), estimates=self.estimates.only(subjects)
        )

    def problem(self) -> Message | None:
        return self.estimates.problem()

    def levels(self) -> dict[str, list[str]]:
        return self.estimates.levels()

    def means(self) -> pl.DataFrame:
        main = self.model.main
        observed = self.estimates.means()
        labels = observed.select(list(self.levels()))
        columns: dict[str, Array] = {
            "n_subjects": np.repeat(main.group_sizes, observed.height // len(main.group_sizes))
        }
        columns |= {name: main.means(name) for name in main.parameters}
        return pl.DataFrame([*labels, *pl.DataFrame(columns), *observed["rt_mean", "accuracy"]])

    def effects(self) -> pl.DataFrame:
        table = self.model.effects()
        of_estimates = self.estimates.effects()
        of_ez = of_estimates if self.asks_ez else of_estimates.clear()
        factors = effects_by_name(self.levels(), list(self.model.with_covariate))
        could_leak = _could_leak(table, [set(factors[name]) for name in table["effect"]])
        table = verdicts.consensus(table, of_ez, could_leak, EFFECT_KEYS, FAMILY_OF_EFFECTS)
        table = _with_weaker_bayes_factor(table, of_ez)
        return verdicts.by_effect(_with_observed(table, of_estimates))

    def contrasts(self) -> pl.DataFrame:
        table = self.model.contrasts()
        of_estimates = self.estimates.contrasts()
        of_ez = of_estimates if self.asks_ez else of_estimates.clear()
        is_clear = pl.col("p") < LEAKING
        on_others = is_clear.sum().over("effect", "kind", "contrast", "at") - is_clear
        could_leak = table.select(on_others > 0).to_series()
        table = verdicts.consensus(table, of_ez, could_leak, contrasts.KEYS, contrasts.FAMILY)
        return _with_observed(table, of_estimates)

    def p_of(self, parameter: str, rows: Floats) -> float:
        """The larger p of both models, for orthonormal contrasts in a design with no groups."""
        found = [self.model.main.contrasts(parameter, rows)]
        means = self.estimates.everyone.only(self.estimates.is_included)
        if self.asks_ez and parameter in means.values:
            values = means.values[parameter]
            scores = values.reshape(len(values), -1) @ rows.T
            df = len(scores) - 1
            errors = (scores - scores.mean(axis=0)) / np.sqrt(len(scores) * df)
            found.append(Contrasts(scores.mean(axis=0), errors, df))
        return max(x.f_test("", len(rows)).p if x else 1.0 for x in found)


def _could_leak(table: pl.DataFrame, factors: list[set[str]]) -> pl.Series:
    """For each row, whether some of its `factors` clearly affect another parameter."""
    rows = list(zip(table["parameter"], factors, strict=True))
    clear = [row for row, p in zip(rows, table["p"], strict=True) if p < LEAKING]
    return pl.Series(
        [any(other != name and some <= own for other, some in clear) for name, own in rows]
    )


def _with_weaker_bayes_factor(table: pl.DataFrame, of_ez: pl.DataFrame) -> pl.DataFrame:
    """Where EZ raised the p-value, the Bayes factor must not claim more than EZ's does."""
    by_ez = table.select(EFFECT_KEYS).join(of_ez, on=EFFECT_KEYS, how="left", maintain_order="left")
    weaker = pl.when(by_ez["bf10"].is_not_null()).then(pl.min_horizontal("bf10", by_ez["bf10"]))
    return table.with_columns(
        bf10=pl.when(pl.col("p") > pl.col("p_mixed")).then(weaker).otherwise("bf10")
    )


def _with_observed(table: pl.DataFrame, of_estimates: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([table, of_estimates.filter(IS_OBSERVED)], how="diagonal_relaxed")
