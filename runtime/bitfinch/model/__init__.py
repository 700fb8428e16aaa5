"""Models: their operations, running them, and the .finch file."""
