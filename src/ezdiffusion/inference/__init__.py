"""From estimates to findings: checks, group tests and model selection."""
