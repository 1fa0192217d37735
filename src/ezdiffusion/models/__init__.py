"""The models: a module for each, what they share, and how their trials are observed."""
