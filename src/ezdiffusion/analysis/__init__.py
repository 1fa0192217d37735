"""Analyses of the estimates: group tests, model selection and reliability."""
