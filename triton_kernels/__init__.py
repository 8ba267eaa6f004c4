"""The hot kernels. Each has a torch reference, and twins in Triton and numba."""
