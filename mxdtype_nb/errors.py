"""The error that this package raises itself."""


class InputError(ValueError):
    """A file, option or environment that cannot be used. The message names the cause."""
