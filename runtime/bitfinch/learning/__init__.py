"""Adapting a finished model to its user."""
