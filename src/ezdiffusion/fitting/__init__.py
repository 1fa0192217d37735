"""Estimators: each turns a `Sample` and a `Spec` into `Estimates`."""
