"""Errors whose message is all that the user needs, so the commands print no traceback."""


class InputError(ValueError):
    """A setting, an argument or a file is wrong. The message names the cause."""


class StoreError(OSError):
    """An output folder cannot be written or read. The message says what to do."""
