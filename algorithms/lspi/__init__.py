"""Least-squares policy iteration on logged transitions."""
