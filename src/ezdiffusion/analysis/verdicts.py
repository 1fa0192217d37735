"""From p-values to verdicts: Holm's correction, and the consensus of the mixed model and EZ."""

from dataclasses import asdict

import numpy as np
import polars as pl

from ezdiffusion.analysis.statistics import EffectTest, holm
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES

ALPHA = 0.05
EFFECT, DEPENDS, NO_EVIDENCE = "effect", "depends on the model", "no evidence"
# An effect on one parameter can leak into the others if the mixed model gives it a p under this.
LEAKING = 0.01

Family = list[str] | list[pl.Expr]
IS_OBSERVED = pl.col("parameter").is_in(OBSERVED_MEASURES)
# Within each effect, the parameters are one family of tests, and mean RT and accuracy are another.
FAMILY_OF_EFFECTS = [pl.col("effect"), IS_OBSERVED.alias("is_observed")]


def table_of_effects(tests: list[tuple[str, EffectTest]], subjects: int) -> pl.DataFrame:
    """The tests of some measures as a table, with the rows of each effect together."""
    rows = [{"parameter": measure} | asdict(test) for measure, test in tests]
    table = pl.DataFrame(rows, schema_overrides={"contrast": pl.String}, infer_schema_length=None)
    table = by_effect(table.fill_nan(None)).with_columns(n_subjects=pl.lit(subjects, pl.Int64))
    return judged(table, FAMILY_OF_EFFECTS)


def by_effect(table: pl.DataFrame) -> pl.DataFrame:
    in_order_of_appearance = pl.Enum(table["effect"].unique(maintain_order=True))
    return table.sort(pl.col("effect").cast(in_order_of_appearance), maintain_order=True)


def judged(table: pl.DataFrame, family: Family) -> pl.DataFrame:
    """Put `p_adjusted` and `verdict` after `p`. Holm's correction is within each `family`."""
    adjusted = np.empty(table.height)
    for _, rows in table.with_row_index().group_by(family):
        adjusted[rows["index"]] = holm(rows["p"].to_numpy())
    verdict = pl.Series("verdict", np.where(adjusted < ALPHA, EFFECT, NO_EVIDENCE), pl.String)
    table = table.drop("p_adjusted", "verdict", strict=False)
    after_p = table.get_column_index("p") + 1
    return table.insert_column(after_p, verdict).insert_column(
        after_p, pl.Series("p_adjusted", adjusted)
    )


def consensus(
    mixed: pl.DataFrame, ez: pl.DataFrame, could_leak: pl.Series, keys: list[str], family: Family
) -> pl.DataFrame:
    """The mixed model's table, with the p-values and verdicts of both models together.

    Where another effect `could_leak` into a row, or the directions differ, both models must find the
    effect, so the larger p counts. If they find opposite effects, p is 1. Elsewhere the mixed model's
    p counts.
    """
    direction = pl.coalesce("difference", "statistic").sign()
    of_ez = ez.select(
        *keys,
        p_ez="p",
        p_adjusted_ez="p_adjusted",
        difference_ez="difference",
        direction_ez=direction,
    )
    table = mixed.with_columns(could_leak=could_leak, p_mixed="p", p_adjusted_mixed="p_adjusted")
    table = table.join(of_ez, on=keys, how="left", nulls_equal=True, maintain_order="left")
    larger_p = pl.max_horizontal("p_mixed", "p_ez")
    is_opposite = direction != pl.col("direction_ez")
    table = table.with_columns(
        p=pl.when(is_opposite & (larger_p < ALPHA))
        .then(1.0)
        .when(is_opposite | pl.col("could_leak"))
        .then(larger_p)
        .otherwise("p_mixed")
    )
    table = judged(table, family)
    by_either = pl.min_horizontal("p_adjusted_mixed", "p_adjusted_ez") < ALPHA
    depends = (pl.col("verdict") != EFFECT) & by_either
    table = table.with_columns(verdict=pl.when(depends).then(pl.lit(DEPENDS)).otherwise("verdict"))
    return table.drop("could_leak", "direction_ez")
