"""The full model with no penalties, under deadlines."""

from validation.common import fail_if
from validation.deadlines import recovery


def run():
    fail_if(recovery(["full"]))
