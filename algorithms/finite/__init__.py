"""Finite Markov decision processes, whose exact answers are the oracle for sampled methods."""
