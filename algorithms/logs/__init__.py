"""Reading and writing logs of transitions."""
