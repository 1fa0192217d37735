"""The methods that maximise a likelihood."""
