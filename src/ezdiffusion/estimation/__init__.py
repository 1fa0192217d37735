"""Estimators, and `fit`, which runs one."""
