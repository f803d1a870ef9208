"""The gap, the information and Theorem 1, as functions of tensors.

Nothing is imported here, so that checking a config does not load PyTorch.
"""
