"""The errors that `ellm` raises on purpose."""


class InputError(ValueError):
    """A setting, file or argument is wrong. The command line exits with 2."""


class RunError(RuntimeError):
    """Something failed while running. The command line exits with 1."""
