"""Setting different models against each other, by each subject's maximum likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.views import show
from ezdiffusion.base.watching import progress
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.likelihood.estimators import Full
from ezdiffusion.estimation.methods import require_subjects_apart
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.models.catalogue import name_of
from ezdiffusion.models.declaration import varies_with_time
from ezdiffusion.reading.congruency import with_congruency

# Beside a conflict model, any other gets its best chance: congruency may affect just these
# parameters, or else all of them.
LIKELY_EFFECTS = (("drift",), ("nondecision",), ("drift", "nondecision"))
CRITERIA = ("loglik", "aic", "bic")


class Rival(NamedTuple):
    """A fitted model.

    Attributes:
        name: Its name for `--model`.
        varying: The parameters that vary with congruency, where the model has no account of it.
        criteria: Each cell's share of the `CRITERIA`.
    """

    name: str
    varying: tuple[str, ...]
    sample: Sample
    spec: Spec
    criteria: Mapping[str, Array]

    @property
    def absent(self) -> list[str]:
        """The variabilities that it was fitted without."""
        table = self.spec.table
        return [x for x in table.with_role("variability") if self.spec.fixed.get(x) == 0]

    def form(self) -> list[Message]:
        """A sentence on the form in which the model did best, if it has several."""
        table = self.spec.table
        parts = []
        if self.varying:
            labels = " and ".join(table[name].label for name in self.varying)
            parts.append(Message("varying", "effects of congruency on {labels}", labels=labels))
        if self.absent:
            labels = " or ".join(table[name].label for name in self.absent)
            parts.append(Message("absent", "no {labels}", labels=labels))
        if not parts:
            return []
        sentence = Message(
            "best_form",
            "In that comparison, the {model} did best with {first}{second}.",
            model=self.spec.model.label,
            first=parts[0],
            second=Message("and", ", and {part}", part=parts[1]) if parts[1:] else "",
        )
        return [sentence]


@dataclass(frozen=True)
class Rivals:
    """Models that were fitted to the same cells, with the lowest total AIC first.

    Attributes:
        usable: The cells that every model could fit. Only they count.
    """

    rivals: list[Rival]
    usable: Mask

    @property
    def best(self) -> Rival:
        return self.rivals[0]

    @property
    def is_included(self) -> Mask:
        """The subjects who have a usable cell."""
        return np.bincount(self.best.sample.group_cells(["subject"]), self.usable) > 0

    def by_subject(self, of_cells: Sequence[Array]) -> Floats:
        """Included subjects by models, from each model's values for the cells."""
        subject = self.best.sample.group_cells(["subject"])
        sums = [np.bincount(subject, np.where(self.usable, x, 0)) for x in of_cells]
        return np.column_stack(sums).astype(float)[self.is_included]

    def table(self) -> pl.DataFrame:
        scores = {x: self.by_subject([y.criteria[x] for y in self.rivals]) for x in CRITERIA}
        totals = {name: x.sum(axis=0) for name, x in scores.items()}
        differences = scores["aic"] - scores["aic"][:, :1]
        subjects = len(differences)
        errors = np.full(len(self.rivals), np.nan)
        if subjects > 1:
            errors = differences.std(axis=0, ddof=1) * np.sqrt(subjects)
        columns = {
            "model": [rival.name for rival in self.rivals],
            "varies_with_congruency": [", ".join(x.varying) or None for x in self.rivals],
            "without": [", ".join(x.absent) or None for x in self.rivals],
            **totals,
            "aic_above_best": differences.sum(axis=0),
            "aic_above_best_se": errors,
            "best_for": np.bincount(scores["aic"].argmin(axis=1), minlength=len(self.rivals)),
            "n_subjects": subjects,
        }
        text = dict.fromkeys(("varies_with_congruency", "without"), pl.String)
        return pl.DataFrame(columns, schema_overrides=text, nan_to_null=True)

    def verdict(self) -> Message:
        """Every number in it is also in the `table`."""
        best, *others = self.table().iter_rows(named=True)
        behind = [
            Message(
                "behind",
                "{gap} lower than that of {name}",
                gap=show(row["aic_above_best"]),
                name=row["model"],
            )
            for row in others
        ]
        return Message(
            "best_model",
            "The {label} ({name}) fits best: its AIC is {behind}. It is the best model for "
            "{best_for} of {n:subject(s)}.{doubt}",
            label=self.best.spec.model.label,
            name=best["model"],
            behind=behind,
            best_for=best["best_for"],
            n=best["n_subjects"],
            doubt=_doubt(others),
        )


def _doubt(others: list[dict[str, float]]) -> Message | str:
    """A lead is clear if it is over two standard errors across subjects, and over 4 in any case."""
    close = [
        row["model"]
        for row in others
        if row["aic_above_best"] < max(2 * (row["aic_above_best_se"] or 0), 4)
    ]
    if not close:
        return ""
    return Message("close_race", " Its lead over {names} could be chance.", names=close)


def fit_rivals(trials: Trials, models: Sequence[ModelOptions], jobs: int | None) -> Rivals:
    """By default the method is plain maximum likelihood, since penalties suit some models better."""
    specs = [replace(x, method=x.method or Full.name).spec(trials.sample, jobs) for x in models]
    _require_likelihoods(specs)
    # Each model's formulas may split the cells, and all models must see the same ones.
    for spec in specs:
        trials, _ = preparation.prepare(trials, spec, by_trial=False)
    with_conflict = None
    if any(spec.table.has_congruency for spec in specs):
        with_conflict = with_congruency(trials, specs[0].congruency).sample
    forms = []
    for spec in progress(specs, len(specs), "Comparing models"):
        own, spec = preparation.prepare(trials, replace(spec, intervals=False), by_trial=False)
        forms.append(_fit_forms(own.sample, spec, with_conflict))
    usable = _have_estimates([rival for own_forms in forms for rival in own_forms])
    if not usable.any():
        raise InputError("too_few_to_rank", "No subject has enough trials to fit every model.")
    best_forms = [_best_first(own_forms, usable)[0] for own_forms in forms]
    return Rivals(_best_first(best_forms, usable), usable)


def _have_estimates(rivals: list[Rival]) -> Mask:
    return np.asarray(np.isfinite([rival.criteria["aic"] for rival in rivals]).all(axis=0))


def _best_first(rivals: list[Rival], cells: Mask) -> list[Rival]:
    return sorted(rivals, key=lambda rival: rival.criteria["aic"][cells].sum())


def _fit_forms(sample: Sample, spec: Spec, with_conflict: Sample | None) -> list[Rival]:
    """A model should not lose by parameters that it can do without, so it is fitted in several forms."""

    def fitted(varying: tuple[str, ...], form: Spec) -> Rival:
        return Rival(name_of(form.model), varying, sample, form, form.estimate(sample).statistics)

    forms = [fitted(*form) for form in _by_congruency(spec, with_conflict)]
    steady = {
        name: value
        for name, value in spec.table.defaults("variability").items()
        if not spec.table[name].is_time and name not in spec.parameters
    }
    if steady and not varies_with_time(spec.model):
        best = _best_first(forms, _have_estimates(forms))[0]
        forms.append(
            fitted(best.varying, replace(best.spec, parameters={**best.spec.parameters, **steady}))
        )
    return forms


def _require_likelihoods(specs: list[Spec]) -> None:
    names = [name_of(spec.model) for spec in specs]
    if len(set(names)) < len(names):
        raise InputError(
            "model_twice", "Each model must have a name of its own: {names}.", names=names
        )
    require_subjects_apart(specs[0].estimator)
    if not specs[0].estimator.uses_each_trial:
        raise InputError(
            "needs_likelihood", "Models are compared by likelihood. Leave out {--method}."
        )


def _by_congruency(spec: Spec, with_conflict: Sample | None) -> list[tuple[tuple[str, ...], Spec]]:
    """The ways to fit a model, each with the parameters that then vary with congruency."""
    if with_conflict is None or spec.table.has_congruency:
        return [((), spec)]
    conditions = with_conflict.conditions
    others = with_conflict.apart_from_congruency(conditions)
    free = tuple(name for name in spec.table.with_role("main") if name not in spec.parameters)
    forms = []
    for varying in dict.fromkeys([*(x for x in LIKELY_EFFECTS if set(x) <= set(free)), free]):
        rules = {name: conditions if name in varying else others for name in free}
        forms.append((varying, replace(spec, parameters={**spec.parameters, **rules})))
    return forms
