"""What the models of conflict tasks share."""

from ezdiffusion.models.parameters import Parameter

CONGRUENCY = Parameter(
    "congruency",
    label="congruency",
    meaning="1 on congruent trials, 0 on neutral ones and −1 on incongruent ones",
    role="design",
    default=1.0,
    limits=(-1, 1),
    bounds=(-1, 1),
)
