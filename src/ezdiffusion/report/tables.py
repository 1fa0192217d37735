"""The tables that a report makes from its results. Their text is worded for the command line."""

import platform
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion import __version__
from ezdiffusion.analysis.comparison import Comparison
from ezdiffusion.analysis.factors import comparable_at_scale
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.analysis.verdicts import ALPHA, LEAKING
from ezdiffusion.base.messages import Message, for_command_line
from ezdiffusion.data import screening
from ezdiffusion.data.ledger import Reason
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.ez.advice import advice_for
from ezdiffusion.estimation.ez.checks import Checks
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.report.wording import describe_deadline, describe_range

# These are the codes of the notes that say what was fitted.
MODEL_NOTES = ("fixed", "tied", "coding", "go_no_go_model", "congruency")
LEAST_FOR_CORRELATION = 4
LIBRARIES = ("numpy", "scipy", "polars", "numba")


def reading(fit: Fit) -> pl.DataFrame:
    return pl.DataFrame({"message": for_command_line(fit.trials.messages())})


def rows_read(fit: Fit) -> int:
    return int(fit.trials.accounting["rows"].sum())


def dropped_rows(fit: Fit) -> dict[str, int]:
    """The number of rows that were dropped for each reason, in alphabetical order."""
    dropped = fit.trials.accounting.filter(pl.col("reason") != Reason.USED.words)
    rows = dict(dropped.group_by("reason").agg(pl.sum("rows")).sort("reason").iter_rows())
    if counted := counted_timeouts(fit):
        rows[Reason.NO_RESPONSE.words] -= counted
    return {reason: n for reason, n in rows.items() if n > 0}


def counted_timeouts(fit: Fit) -> int:
    return int(fit.sample.n_timeouts.sum())


def totals(fit: Fit) -> pl.DataFrame:
    counts = {"files": len(fit.inputs), "rows read": rows_read(fit), "trials used": len(fit.trials)}
    if counted := counted_timeouts(fit):
        counts["counted with no response"] = counted
    for reason, rows in dropped_rows(fit).items():
        counts[f"dropped: {reason}"] = rows
    counts["subjects"] = fit.table["subject"].n_unique()
    counts["cells"] = fit.table.height
    return pl.DataFrame({"what": list(counts), "count": list(counts.values())})


def means(fit: Fit) -> pl.DataFrame:
    """The means over subjects in each condition, in the order of the figures."""
    measures = [*fit.estimates.tested, *OBSERVED_MEASURES]
    # The name starts with a space so that it cannot clash with the name of a condition.
    order = pl.Series(" order", fit.sample.group_cells(fit.sample.conditions))
    table = fit.table.group_by(order, *fit.sample.conditions).agg(
        pl.count(measures[0]).alias("n_subjects"), pl.mean(*measures)
    )
    return table.sort(order.name).drop(order.name)


def timeouts(fit: Fit) -> pl.DataFrame:
    """The observed and the predicted shares of `Fit.timeouts`, averaged over subjects."""
    order = pl.Series(" order", fit.sample.group_cells(fit.sample.conditions))
    rates = fit.timeouts.with_columns(order).drop_nulls("predicted")
    table = rates.group_by(order.name, *fit.sample.conditions, "outcome").agg(
        pl.mean("observed", "predicted"),
        r=pl.when(pl.len() >= LEAST_FOR_CORRELATION).then(pl.corr("observed", "predicted")),
    )
    return table.sort(order.name).drop(order.name).fill_nan(None)


def delta(fit: Fit) -> pl.DataFrame:
    """`Fit.delta`, averaged over subjects."""
    labels = fit.delta.columns[1 : fit.delta.get_column_index("quantile") + 1]
    return fit.delta.drop("subject").group_by(labels, maintain_order=True).mean()


class FlagCount(NamedTuple):
    """A flag, the number of cells that have it, and what it means for the method in use."""

    words: str
    cells: int
    meaning: Message


def flag_counts(fit: Fit) -> list[FlagCount]:
    """The flags that were raised, with the commonest first."""
    advice = fit.spec.estimator.advice(fit.spec.model)
    counts = [
        FlagCount(flag.words, int(cells.sum()), flags.meaning(flag, advice))
        for flag, cells in fit.flags.items()
    ]
    return sorted(counts, key=lambda flag: (flag.cells, flag.words), reverse=True)


def flag_summary(fit: Fit) -> pl.DataFrame:
    rows = [(flag.words, flag.cells, flag.meaning.for_command_line()) for flag in flag_counts(fit)]
    columns = {"flag": pl.String, "cells": pl.Int64, "meaning": pl.String}
    return pl.DataFrame(rows, columns, orient="row")


def check_summary(checks: Checks, fit: Fit) -> pl.DataFrame:
    """The cells that fail each check, with advice if any still do after Bonferroni's correction."""
    summary = checks.table.group_by("check", maintain_order=True).agg(
        tested=pl.count("statistic"),
        fail=(pl.col("result") == "fail").sum(),
        fail_bonferroni=(pl.col("result_bonferroni") == "fail").sum(),
    )
    messages = [advice_for(check, fit.estimates) for check in summary["check"]]
    advice = pl.Series(for_command_line(messages))
    return summary.with_columns(advice=pl.when(pl.col("fail_bonferroni") > 0).then(advice))


def agreement(ez: Fit, regularized: Fit) -> pl.DataFrame:
    """For each of EZ's parameters, the correlation and the means of the two methods' estimates."""
    by_ez = comparable_at_scale(ez)
    by_regularized = comparable_at_scale(regularized)
    rows = []
    for name in by_ez:
        pairs = pl.DataFrame({"ez": by_ez[name], "regularized": by_regularized[name]}).drop_nans()
        has_enough = pairs.height >= LEAST_FOR_CORRELATION
        rows.append(
            pairs.select(
                parameter=pl.lit(name),
                cells=pl.len(),
                r=pl.corr("ez", "regularized") if has_enough else pl.lit(np.nan),
                **{f"mean_{ez.method}": pl.mean("ez")},
                mean_regularized=pl.mean("regularized"),
            )
        )
    return pl.concat(rows).fill_nan(None)


def confirmation(tests: Comparison, other_tests: Comparison) -> pl.DataFrame:
    """Whether the same tests come to the same conclusions on another method's estimates."""
    own = tests.table.select("parameter", "effect", "p_adjusted")
    other = other_tests.table.select("parameter", "effect", p_adjusted_other="p_adjusted")
    both = own.join(other, on=["parameter", "effect"], maintain_order="left")
    return both.filter(pl.col("parameter").is_in(EZ_PARAMETERS)).with_columns(
        other_method=pl.lit(other_tests.method),
        agree=(pl.col("p_adjusted") < ALPHA) == (pl.col("p_adjusted_other") < ALPHA),
    )


def notes_on_model(fit: Fit) -> list[Message]:
    """What was fixed or tied, and which response is at the upper boundary."""
    return [note for note in fit.notes if isinstance(note, Message) and note.code in MODEL_NOTES]


def settings(fit: Fit, bootstrap: int | None, seed: int) -> pl.DataFrame:
    values = {"method": fit.method}
    if notes := notes_on_model(fit):
        values["model"] = " ".join(for_command_line(notes))
    values["scale"] = f"{fit.scale:g}"
    values["screening"] = screening.describe(fit.trials.recipe)
    window = fit.sample.window
    if not window.is_open:
        values["RTs"] = describe_range(window)
    if np.isfinite(window.deadline).any():
        values["deadline"] = describe_deadline(window)
    values["intervals"] = f"95%, from {bootstrap} resamples" if bootstrap else "95%"
    values["alpha"] = f"{ALPHA:g}"
    values["p at which an effect can leak"] = f"{LEAKING:g}"
    values["seed"] = str(seed)
    values["ezdiffusion"] = __version__
    values["Python"] = platform.python_version()
    for library in LIBRARIES:
        values[library] = version(library)
    return pl.DataFrame({"setting": list(values), "value": for_command_line(values.values())})
