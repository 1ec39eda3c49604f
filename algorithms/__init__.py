"""Learners and estimators: thin classes that check input, own the state and call kernels."""
