"""The full model with no penalties, under deadlines."""

from validation.deadlines import fail_if, recovery


def run():
    fail_if(recovery(["full"]))
