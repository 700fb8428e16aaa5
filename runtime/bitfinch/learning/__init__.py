"""Adapting a finished model."""
