"""The notes that say what a fit is of."""

import numpy as np

from ezdiffusion.base.messages import Command, Message
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.reading import congruency

POINTER_TO_COMPARE = Message(
    "use_compare",
    "To test effects, use {compare}. Tests of these estimates can find one in the wrong parameter.",
    compare=Command("compare"),
)


def has_right_answer(trials: Trials) -> bool:
    return bool(trials.recipe.correct or trials.recipe.stimulus or trials.recipe.no_go)


def describe(trials: Trials, spec: Spec, estimates: Estimates, scale: float) -> list[Message]:
    notes = [
        Message(
            "method",
            "Method {method}{of_model}, at scale s = {scale:g}, in seconds, with 95% intervals.",
            method=spec.estimator.name,
            of_model="" if spec.model is Diffusion else f", for the {spec.model.label}",
            scale=scale,
        )
    ]
    fixed = [
        f"{name} = {spec.table[name].to_scale(np.fmax.reduce(values), scale):g}"
        for name, values in estimates.values.items()
        if name not in estimates.estimated
    ]
    if fixed:
        notes.append(Message("fixed", "Fixed: {values:20}.", values=fixed))
    notes += _what_is_shared(trials, spec, estimates)
    conditions = trials.sample.apart_from_congruency(trials.sample.conditions)
    has_effects = conditions and trials.sample.cells["subject"].n_unique() > 1
    if has_effects and not spec.estimator.pools_subjects:
        notes.append(POINTER_TO_COMPARE)
    if spec.binned:
        notes.append(Message("binned", "The log likelihood is that of the quantile bins."))
    if not has_right_answer(trials):
        notes.append(
            Message(
                "no_right_answer",
                "With no right answer given, '{upper}' counts as correct.",
                upper=trials.sample.responses[1],
            )
        )
    return notes


def _what_is_shared(trials: Trials, spec: Spec, estimates: Estimates) -> list[Message]:
    notes = []
    if trials.sample.window.go_no_go:
        notes.append(
            Message(
                "go_no_go_model",
                "Go and no-go stimuli each have a drift, and share the other parameters. Accuracy "
                "counts withheld trials too.",
            )
        )
    if trials.sample.congruency:
        notes.append(congruency.describe(trials.sample.congruency))
    if spec.rules:
        ties = [f"{name} {rule}" for name, rule in spec.rules.items()]
        described = {*spec.rules, *estimates.tested}
        ties += [f"{name} ~ 1" for name in estimates.estimated if name not in described]
        notes.append(
            Message(
                "tied",
                "Each subject's cells were fitted together, with {ties}.",
                ties="; ".join(ties),
            )
        )
    return notes
