"""Attention's kernels: the forward pass, its Hopper version, the backward pass, paged decoding."""
