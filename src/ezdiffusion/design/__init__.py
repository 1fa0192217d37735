"""Formulas, their matrices, and which cells are fitted together."""
