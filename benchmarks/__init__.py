"""Benchmarks that compare corpusvec with other tools. Run one with `python -m benchmarks.<name> DATA`."""
