"""The full model under deadlines."""

from validation.deadlines import fail_if, recovery


def run():
    fail_if(recovery(["regularized", "full"]))
