"""Measurements of bitfinch beside its peers: `python -m benchmarks`."""
