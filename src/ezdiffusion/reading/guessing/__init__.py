"""Guessing, from the files, the reading options that the user has left unset."""
