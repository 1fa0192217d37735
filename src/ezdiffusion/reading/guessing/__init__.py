"""Completing a recipe from the files."""
