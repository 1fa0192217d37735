"""From estimates to findings: group tests, model selection and reliability."""
