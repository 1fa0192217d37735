"""`select` with several models: which of them describes the trials best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.analysis.contest import Outcome
from ezdiffusion.analysis.ranking import OVERALL, Scores, ranked
from ezdiffusion.analysis.rivals import Rivals
from ezdiffusion.analysis.selection_within import cross_validate
from ezdiffusion.base.errors import InputError
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.models.catalogue import find_model
from ezdiffusion.models.model import Model

FACTOR = "model"  # the column `factor` has this


def several_models(model: object) -> list[str | type[Model]]:
    """The models of a list or of a text such as "dmc,ssp". It is empty unless there are several."""
    if isinstance(model, str):
        model = [name.strip() for name in model.split(",")]
    if not isinstance(model, Sequence):
        return []
    if not model:
        raise InputError("no_model", "{--model} needs at least one name, such as ddm.")
    return list(model) if len(model) > 1 else []


def options_for_each(
    models: list[str | type[Model]], keywords: Mapping[str, Any]
) -> list[ModelOptions]:
    """A number or a formula applies to those of the models that have its parameter."""
    tables = [find_model(model).table for model in models]
    options = []
    for model, table in zip(models, tables, strict=True):
        of_others = {name for x in tables for name in x.names if name not in table} - {"congruency"}
        own = {name: value for name, value in keywords.items() if name not in of_others}
        options.append(ModelOptions.of({**own, "model": model}))
    return options


def rank_rivals(rivals: Rivals, repeats: int, seed: int) -> Outcome:
    """The rank is by AIC, as it is when `compare` chooses a model."""
    errors = np.vstack([cross_validate(x.sample, [x.spec], repeats, seed) for x in rivals.rivals])
    # A cell that some model cannot predict from half of its trials counts for AIC and BIC only.
    errors[:, np.isnan(errors).any(axis=0)] = 0
    by_cell = {name: [x.criteria[name] for x in rivals.rivals] for name in ("aic", "bic")}
    criteria = {}
    for name, values in {"cv_error": list(errors), **by_cell}.items():
        by_subject = rivals.by_subject(values)
        criteria[name] = np.vstack([by_subject.sum(axis=0), by_subject])
    names = rivals.best.sample.cells["subject"].unique(maintain_order=True)
    included = names.filter(rivals.is_included).to_list()
    scores = Scores(
        subjects=[OVERALL, *included],
        criteria=criteria,
        included=included,
        left_out=names.filter(~rivals.is_included).to_list(),
        warnings=[],
    )
    sizes = {rival.name: 0 for rival in rivals.rivals}
    table = ranked(FACTOR, sizes, scores, costs=criteria["aic"][0]).with_columns(rank="rank_aic")
    return Outcome(FACTOR, scores, table.sort(pl.int_range(pl.len()) // len(sizes), "rank"))
