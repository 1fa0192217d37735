"""What a fit assumes of the parameters on which the user is silent."""

from collections.abc import Mapping

from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.formulas import Rule
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.models.observation import OMISSIONS
from ezdiffusion.models.parameters import Parameter


def fixed_values(sample: Sample, spec: Spec, also: Mapping[str, float]) -> dict[str, float]:
    """What the user fixed, and what is fixed unless the user gave it a formula.

    The latter are the method's own assumptions, those in `also`, and what the trials cannot show.
    """
    # The engine takes the congruency from the trials, whatever value it has here.
    assumed = {
        **also,
        **spec.table.defaults("design"),
        **spec.estimator.fixed_by_default(spec.table),
    }
    if not sample.response_coded:
        assumed |= spec.table.defaults("bias")
    if sample.window.go_no_go:
        assumed |= spec.estimator.fixed_for_go_no_go(spec.table)
    # In a go/no-go task, an omission cannot be told from a decision to withhold.
    if sample.window.go_no_go or not sample.window.counts_timeouts:
        assumed[OMISSIONS.name] = 0.0
    if not sample.window.counts_timeouts and spec.parameters.get(OMISSIONS.name, 0.0) != 0.0:
        raise InputError(
            "no_timeouts",
            "{--omissions} is a share of time-outs, but none are counted in these trials. Leave it "
            "out, or see {--timeout} and {--deadline}.",
        )
    return {name: x for name, x in assumed.items() if name not in spec.rules} | spec.fixed


def conditions_for(parameter: Parameter, sample: Sample, conditions: list[str]) -> list[str]:
    """Those of the conditions with which a parameter may vary.

    A bias is set before the stimulus is seen. In a go/no-go task, the few responses to no-go stimuli
    cannot support more than a drift of their own. A conflict model explains congruency by itself.
    """
    conditions = sample.apart_from_congruency(conditions)
    if parameter.role == "bias" or (sample.window.go_no_go and not parameter.signed):
        return sample.apart_from_stimulus(conditions)
    return conditions


def rule_for(parameter: Parameter, sample: Sample, spec: Spec, conditions: list[str]) -> Rule:
    """What a free parameter varies with, when a subject's cells are fitted together."""
    rule = spec.rules.get(parameter.name, conditions if parameter.is_tested else [])
    is_ours_to_choose = parameter.name not in spec.rules or sample.window.go_no_go
    if not isinstance(rule, list):
        return rule
    if is_ours_to_choose:
        return conditions_for(parameter, sample, rule)
    return sample.apart_from_congruency(rule)
