"""Policy evaluation: the weights of a linear value function, from samples."""
