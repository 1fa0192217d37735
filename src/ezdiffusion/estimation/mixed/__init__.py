"""The mixed-effects model, which fits all subjects at once.

Each subject has *coefficients*: for each parameter a level, and an effect of each condition that
varies within subjects. Over subjects, the coefficients are multivariate normal. Their means follow
from the population's *effects*, which include those of groups and covariates.
"""
