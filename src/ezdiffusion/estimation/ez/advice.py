"""The names of the checks, and what to do when one fails."""

from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.estimation.estimates import Estimates

SKEW = "skew"
RISE = "skew rise"
SPEED = "error speed"
BIAS = "start bias"

# This is the advice for someone who uses plain EZ.
ADVICE = {
    SKEW: Message(
        "no_skew",
        "RTs are not skewed to the right as the model predicts. If there was a deadline, check "
        "{--deadline}. Otherwise look for responses that were timed or hurried, or for two kinds of "
        "response; no diffusion model suits such data.",
    ),
    RISE: Message(
        "skew_falls",
        "Skew falls where accuracy falls. If the conditions are meant to differ in difficulty "
        "alone, look for guessing or hurrying in the hard one, and check any {--deadline}.",
    ),
    SPEED: Message(
        "error_speed",
        "Errors are faster or slower than correct responses, so EZ's drift is too low. "
        "{--method regularized} and {--method mixed} allow for that, as do the default tests of effects.",
    ),
    BIAS: Message(
        "start_bias",
        "Errors are fast for one stimulus and slow for the other, so the start is biased. Use "
        "{--method ez2}. With {--upper}, the likelihood methods and the default tests of effects allow "
        "for it too.",
    ),
}


def advice_for(check: str, estimates: Estimates) -> Message:
    """What to do about a failed check, given the fit that is in use.

    Its code is "allowed_for" if that fit already estimates what the check found.
    """
    if check == SPEED:
        return _on_error_speed(estimates)
    if check == BIAS:
        return _on_start_bias(estimates)
    return ADVICE[check]


def _on_error_speed(estimates: Estimates) -> Message:
    table = estimates.table
    # A varying non-decision time delays errors and correct responses alike, and so cannot be a cause.
    causes = [name for name in table.with_role("variability") if not table[name].is_time]
    if not causes:
        return Message(
            "error_speed",
            "Errors are faster or slower than correct responses. Check that the model predicts this.",
        )
    if not all(name in estimates.values for name in causes):  # the method lacks them
        return ADVICE[SPEED]
    fixed = [name for name in causes if name not in estimates.estimated]
    if fixed:
        return Message(
            "error_speed",
            "Errors are faster or slower than correct responses, so drift may be too low. Confirm "
            "the findings with more variability across trials: {remedy}.",
            remedy=Setting(dict.fromkeys(fixed, "~ 1")),
        )
    return Message(
        "allowed_for",
        "Errors are faster or slower than correct responses. This fit allows for that, since it "
        "estimates variability across trials.",
    )


def _on_start_bias(estimates: Estimates) -> Message:
    finding = Message(
        "start_bias",
        "Errors are fast for one stimulus and slow for the other, so the start is biased.",
    )
    biases = estimates.table.with_role("bias")
    if not biases:
        return Message("start_bias", "{finding} This model has no bias.", finding=finding)
    if not all(name in estimates.values for name in biases):  # the method lacks them
        return ADVICE[BIAS]
    if not (estimates.toward_upper or estimates.mirrored):
        return Message(
            "start_bias",
            "{finding} Add {--upper}, so that the boundaries are the two responses.",
            finding=finding,
        )
    fixed = [name for name in biases if name not in estimates.estimated]
    if fixed:
        return Message(
            "start_bias",
            "{finding} Estimate it: {remedy}.",
            finding=finding,
            remedy=Setting(dict.fromkeys(fixed, "~ 1")),
        )
    return Message(
        "allowed_for",
        "{finding} This fit allows for that, since it estimates the start.",
        finding=finding,
    )
