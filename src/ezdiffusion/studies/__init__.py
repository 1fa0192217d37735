"""Simulation studies: populations, recovery, power and the designs of the two papers."""
