"""The interpolator, the interval network, and their weights."""
