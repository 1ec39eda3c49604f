"""Benchmarks. The classes are for asv; the scripts run as `python -m bench.NAME`."""
