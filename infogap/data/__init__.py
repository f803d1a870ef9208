"""Sources, splits and test-time shifts.

Nothing is imported here, so that `spec` can check a command before PyTorch has loaded.
"""
