"""The rollout loop on an NVIDIA GPU. Only these modules need the `cuda` extra."""
