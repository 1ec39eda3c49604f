"""Sweeps, statistics, plots and the command line."""
