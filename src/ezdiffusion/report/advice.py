"""What to do about a failed check, given the method that the report uses.

The advice of `check` itself is for someone who uses EZ. It would send a user of another method to
the method that they have just used.
"""

from ezdiffusion.base.messages import Message, Option
from ezdiffusion.estimation.ez.checks import ADVICE, BIAS, SPEED
from ezdiffusion.estimation.fit import Fit


def allows_for(check: str, fit: Fit) -> bool:
    """Whether the fit estimates what a failure of this check shows to be in the data."""
    if check == SPEED:
        return bool(_estimated(fit, "variability"))
    if check == BIAS:
        return bool(_estimated(fit, "bias"))
    return False


def advice_on(check: str, fit: Fit) -> str:
    """The `Message` for a check that fails."""
    if check == SPEED:
        return _on_error_speed(fit)
    if check == BIAS:
        return _on_start_bias(fit)
    return ADVICE[check]


def _on_error_speed(fit: Fit) -> str:
    if allows_for(SPEED, fit):
        return Message(
            "variability_estimated",
            "Errors are faster or slower than correct responses, so EZ's drift is too low. This "
            "analysis does not rest on EZ, and estimates variability across trials: {labels}.",
            labels=_estimated(fit, "variability"),
        )
    estimator = fit.spec.estimator
    if estimator.uses_each_trial and not estimator.fixed_by_default(fit.spec.table):
        # The method would estimate any variability, so the user fixed it or the model has none.
        return Message(
            "variability_not_estimated",
            "Errors are faster or slower than correct responses. Confirm the findings with a model "
            "in which variability across trials is free.",
        )
    return ADVICE[SPEED]


def _on_start_bias(fit: Fit) -> str:
    if allows_for(BIAS, fit):
        return Message(
            "bias_estimated",
            "Errors are fast for one stimulus and slow for the other, so the start is biased. This "
            "analysis estimates that bias.",
        )
    fixed = [name for name in fit.spec.table.with_role("bias") if name in fit.spec.fixed]
    if fixed and fit.sample.response_coded:
        return Message(
            "bias_fixed",
            "Errors are fast for one stimulus and slow for the other, so the start is biased. "
            "Leave out {options} to estimate that bias.",
            options=[Option(name) for name in fixed],
        )
    return ADVICE[BIAS]


def _estimated(fit: Fit, role: str) -> list[str]:
    """The labels of the estimated parameters that have a role."""
    parameters = [fit.spec.table[name] for name in fit.estimates.estimated]
    return [parameter.label for parameter in parameters if parameter.role == role]
